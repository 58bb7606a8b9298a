"""What the operator and a checker say to each other: lines of JSON, to its stdin and from its stderr.

Times travel as seconds from now, so the two clocks need not agree.
"""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

PREFIX = b"tidemill-checker: "
LONGEST_REPORT = 16 * 1024
_DURATION = re.compile(r"[0-9.]+ ?[n\N{MICRO SIGN}m]?s\b")


class Cadence(NamedTuple):
    """When a condition is checked. The times are fixed beforehand, so a slow check does not move the later ones."""

    due: float
    pauses: Sequence[float]
    """Those that follow the check that is due. The last one repeats."""

    def after(self, moment: float) -> "Cadence":
        """From the first check that is due later than the moment."""
        due, pauses = self
        while due <= moment and len(pauses) > 1:
            due, pauses = due + pauses[0], pauses[1:]
        if due <= moment:
            due += ((moment - due) // pauses[0] + 1) * pauses[0]
        return Cadence(due, pauses)

    def moved(self, seconds: float) -> "Cadence":
        return Cadence(self.due + seconds, self.pauses)


class Answer(NamedTuple):
    kind: Literal["yes", "not yet", "error"]
    """An `error` is for a Job of the sensor's own to confirm. So is a yes with a large output."""
    text: str
    """The output, or what is missing."""
    listing: str = ""
    is_last: bool = False
    """The check began after the sensor's timeout."""

    @property
    def ends_checks(self) -> bool:
        return self.is_last or self.kind != "not yet"

    def repeats(self, earlier: "Answer | None") -> bool:
        """Neither how long a refusal took nor when a listing was made is news."""
        return earlier is not None and _gist(self) == _gist(earlier)


def _gist(answer: Answer) -> object:
    return answer.kind, _DURATION.sub("", answer.text), answer.listing.partition(" ")[0], answer.is_last


def request(term: int, verb: Literal["hello", "keep", "add", "drop", "retire"], *arguments: Any) -> bytes:
    """The first newline ends a line that an earlier connection left unfinished.

    - `hello`: obey only this term from now on, unless a higher one was seen. The report `term` names the highest.
    - `keep IDS`: drop all other checks.
    - `add ID CONDITION SETTINGS CADENCE IS_NEW DEADLINE TIMEOUT`: a new check is made in its turn, and its cadence
      counts from then. For an id that the checker has, it only repeats the last answer.
    - `drop ID`.
    - `retire`: begin no more checks, and exit when those under way have answered.
    """
    return b"\n" * (verb == "hello") + json.dumps([term, verb, *arguments]).encode() + b"\n"


def report(kind: Literal["term", "answer", "garbled"], *arguments: Any) -> bytes:
    """`term TERM`, `answer ID ANSWER CADENCE`, or `garbled` for a line that could not be read."""
    return b"\n" + PREFIX + json.dumps([kind, *arguments]).encode() + b"\n"


class Term(NamedTuple):
    number: int


class Answered(NamedTuple):
    id: str
    answer: Answer
    cadence: Cadence


class Garbled(NamedTuple):
    """A request was damaged, so the checker may lack a check."""


class Parser:
    """Finds the reports in a checker's stderr, in bounded memory. A pod's template may put any code there."""

    def __init__(self) -> None:
        self._rest = b""

    def feed(self, chunk: bytes) -> Iterator[Term | Answered | Garbled]:
        *lines, rest = (self._rest + chunk).split(b"\n")
        self._rest = rest[: LONGEST_REPORT + 1]
        for line in lines:
            if line.startswith(PREFIX) and len(line) <= LONGEST_REPORT and (found := _read(line)) is not None:
                yield found


def _read(line: bytes) -> Term | Answered | Garbled | None:
    try:
        words = json.loads(line.removeprefix(PREFIX))
    except (ValueError, RecursionError):
        return None
    match words:
        case ["term", int(number)]:
            return Term(number)
        case ["garbled"]:
            return Garbled()
        case ["answer", str(id), ["yes" | "not yet" | "error" as kind, str(text), str(listing), bool(last)], cadence]:
            match cadence:
                case [due, [_, *_] as pauses] if _is_seconds(due) and all(_is_seconds(p) and p >= 1 for p in pauses):
                    return Answered(id, Answer(kind, _text(text), _text(listing), last), Cadence(due, pauses))
    return None


def _is_seconds(value: object) -> bool:
    return isinstance(value, int | float) and abs(value) < 1e12


def _text(text: str) -> str:
    """A lone surrogate, as from a file's name that is not UTF-8, could not be stored."""
    return text.encode(errors="replace").decode()
