"""Read and rewrite the files of a vault that are not Markdown."""
