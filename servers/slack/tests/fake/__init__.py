"""A fake Slack workspace on loopback."""

from .service import BOT_TOKEN, USER_TOKEN, FakeSlack

__all__ = ["BOT_TOKEN", "USER_TOKEN", "FakeSlack"]
