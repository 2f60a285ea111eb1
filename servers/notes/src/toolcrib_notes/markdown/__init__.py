"""Parse and edit the text of one note. No module here accesses a file."""
