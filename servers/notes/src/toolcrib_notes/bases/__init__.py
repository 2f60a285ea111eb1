"""Evaluate Obsidian Bases: filters, formulas and views over the files of a vault."""
