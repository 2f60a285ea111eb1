"""Readers for PDFs, text documents, slides and archives. They run in the worker process."""
