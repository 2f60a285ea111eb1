"""The audit log, crash reports and traces."""
