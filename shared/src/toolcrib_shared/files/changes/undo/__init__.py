"""Undo records, their reversal, and the trash."""
