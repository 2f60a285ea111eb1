"""Staging and committing, with their checks."""
