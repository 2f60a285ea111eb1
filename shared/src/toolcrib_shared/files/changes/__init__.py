"""Changing files: locks, journaled change sets, crash recovery, undo and the trash."""
