"""How the store fails."""

from typing import Literal

Cause = Literal["full", "refused", "unreachable", "format", "damaged"]
Refusal = Literal["invalid", "forbidden", "gone", "large", "quota", "busy"]


class StoreError(Exception):
    """Its text is one line for a person. A write that raised it may be repeated."""

    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(message)
        self.cause = cause


class Refused(Exception):
    """What was asked cannot be done, though the store works. Only what was refused as `busy` is worth repeating."""

    def __init__(self, kind: Refusal, message: str) -> None:
        super().__init__(message)
        self.kind = kind
