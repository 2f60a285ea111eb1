"""Generation of the files of a new server project."""
