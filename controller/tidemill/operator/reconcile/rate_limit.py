"""A rate limit for writes that nothing depends on, so that in a rush they leave the API server to those that count."""

from datetime import UTC, datetime, timedelta

_SPACING = timedelta(seconds=0.1)
_BURST = 100 * _SPACING


class RateLimit:
    def __init__(self) -> None:
        self._spent_until = datetime.min.replace(tzinfo=UTC)

    def take(self, now: datetime) -> bool:
        # The upper bound holds even if the clock is set back.
        self._spent_until = min(max(self._spent_until, now - _BURST), now)
        if granted := self._spent_until + _SPACING <= now:
            self._spent_until += _SPACING
        return granted
