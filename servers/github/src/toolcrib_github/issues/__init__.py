"""Issues: updates, relations and transfers."""
