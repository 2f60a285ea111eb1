"""Authentication, requests and models for the Drive API."""
