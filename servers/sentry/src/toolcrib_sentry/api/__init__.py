"""Clients for the Sentry and GlitchTip web APIs."""
