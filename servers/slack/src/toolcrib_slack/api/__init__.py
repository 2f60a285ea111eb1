"""The Slack Web API: requests, errors, users and channels."""
