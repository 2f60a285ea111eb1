"""Operations on a vault, independent of MCP."""
