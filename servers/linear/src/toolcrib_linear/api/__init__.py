"""The Linear GraphQL API: requests, errors and queries."""
