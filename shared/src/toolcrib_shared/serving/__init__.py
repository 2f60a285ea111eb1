"""The MCP runtime. Apart from the test helpers, only this package imports the SDK."""
