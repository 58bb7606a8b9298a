"""How the store fails."""

from typing import Literal

Cause = Literal["full", "refused", "unreachable", "format", "damaged"]


class StoreError(Exception):
    """Its text is one line for a person. A write that raised it may be repeated."""

    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(message)
        self.cause = cause
