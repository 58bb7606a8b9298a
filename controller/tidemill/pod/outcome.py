"""The ways in which a check does not say yes."""

CONNECT_SECONDS = 10


class NotYet(Exception):
    """Checking again may help. The text says what is missing."""

    def __init__(self, why: str, listing: str = "") -> None:
        super().__init__(why)
        self.listing = listing
        """What the next check needs to know of this one."""


class Failure(Exception):
    """Checking again will not help. The text gives the cause."""
