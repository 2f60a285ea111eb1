"""An open repository: its layout, config and path validation."""
