"""Per-caller rate limiting."""

import time


class RateLimiter:
    """A token bucket per caller, with a capacity of one second of requests."""

    def __init__(self, calls_per_second: int) -> None:
        self._calls_per_second = calls_per_second
        self._full_at: dict[str, float] = {}

    def try_acquire(self, caller: str) -> bool:
        if self._calls_per_second <= 0:
            return True
        now = time.monotonic()
        if len(self._full_at) > 10_000:
            self._full_at = {who: at for who, at in self._full_at.items() if at > now}
        full_at = max(self._full_at.get(caller, now), now) + 1 / self._calls_per_second
        if full_at > now + 1.000001:
            return False
        self._full_at[caller] = full_at
        return True
