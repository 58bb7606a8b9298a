"""Somebody who has signed in."""

from typing import NamedTuple, Protocol

AUTHENTICATED = "system:authenticated"


class Person(NamedTuple):
    """As the API server would know them."""

    name: str
    groups: tuple[str, ...]
    uid: str = ""
    extra: tuple[tuple[str, tuple[str, ...]], ...] = ()


class Proven(NamedTuple):
    person: Person
    good_until: float
    """By the wall clock. After that, `proof` must be shown again."""
    proof: str


class Refused(Exception):
    """A sign-in failed. The text says why, to the person who tried."""


class Authority(Protocol):
    """Who says that somebody is who they are."""

    spends_proofs: bool
    """Whether a proof may work only once."""

    async def confirm(self, proof: str) -> Proven:
        """Raises `Refused`."""
