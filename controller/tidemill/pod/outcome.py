"""The ways in which a check does not say yes."""

from tidemill.api.limits import MAX_CHECK_SECONDS

CONNECT_SECONDS = 10
STOPPED = f"the check was stopped after {MAX_CHECK_SECONDS}s with no answer"


class NotYet(Exception):
    """Checking again may help. The text says what is missing."""

    def __init__(self, why: str, listing: str = "") -> None:
        super().__init__(why)
        self.listing = listing
        """What the next check needs to know of this one."""


class Failure(Exception):
    """Checking again will not help. The text gives the cause."""
