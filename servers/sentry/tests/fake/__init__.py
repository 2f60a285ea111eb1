"""Fake Sentry and GlitchTip servers on loopback.

with FakeSentry() as sentry, connect(SERVER, env=sentry.env) as host:
    sentry.store.add_event(samples.build_error_event())
"""

from .glitchtip import FakeGlitchTip, ReplayService
from .sentry import FakeSentry
from .service import DROP_CONNECTION, TOKEN, Response

__all__ = ["DROP_CONNECTION", "TOKEN", "FakeGlitchTip", "FakeSentry", "ReplayService", "Response"]
