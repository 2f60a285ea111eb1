"""A fake Linear workspace on loopback."""

from .service import API_KEY, FakeLinear

__all__ = ["API_KEY", "FakeLinear"]
