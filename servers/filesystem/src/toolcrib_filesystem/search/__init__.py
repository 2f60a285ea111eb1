"""Finding files by name and by content, and replacing text in them."""
