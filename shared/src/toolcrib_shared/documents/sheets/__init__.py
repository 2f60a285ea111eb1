"""Readers for workbooks."""
