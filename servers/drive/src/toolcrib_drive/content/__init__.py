"""Reading file content: downloads, Google Docs, and the part that a call or link selects."""
