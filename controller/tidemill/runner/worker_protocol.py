"""What the operator and the program in `worker/` say to each other.

Requests go to the worker's stdin. Its reports come on stderr, and so are in the pod's log too, among what tasks print.
Each report holds the worker's secret, which tasks are not given.
"""

import binascii
import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import zip_longest
from typing import Literal, NamedTuple

from tidemill.protocol import OUTPUT_LINE

SECRET_VARIABLE = "TIDEMILL_WORKER_SECRET"
# Before the secret, in each report and in each mark around a task's log.
PREFIX = "tidemill-worker:"
# A worker's reports are shorter than this, so that each is one write to a pipe.
LONGEST_LINE = 1024
# The termination message of a worker that cannot work in its image. Any other may be a task's.
UNFIT = re.compile(r"a worker (must|needs|cannot) .*\n")
_MOST_PARTS, _MOST_HELD = 1000, 100_000
# What the kubelet keeps of a termination message, and of the log in its place.
_MESSAGE_BYTES, _TAIL_BYTES = 4096, 2048
# The worker files the ids that it has seen under this many variables.
_BUCKETS = 256
# Bytes of another connection that come between those of a request then hold a newline, and so are noticed.
_CHARACTERS_PER_LINE = 900
_ID = re.compile(r"([-\w]+)\.([0-9]{0,9})\.([0-9]{1,9})\.([0-9]{1,9})", re.ASCII)


class GrantId(NamedTuple):
    """One attempt in one window. A worker takes an id once, so a withdrawn attempt comes again in a later window."""

    task: str
    map_index: int | None
    attempt: int
    window: int

    def __str__(self) -> str:
        return f"{self.task}.{'' if self.map_index is None else self.map_index}.{self.attempt}.{self.window}"

    @classmethod
    def parse(cls, text: str) -> "GrantId":
        """Raises `ValueError`."""
        if not (match := _ID.fullmatch(text)):
            raise ValueError(f"not the id of a grant: {text[:100]!r}")
        return cls(match[1], int(match[2]) if match[2] else None, int(match[3]), int(match[4]))


Word = tuple[str | int, ...]
"""Pieces of text. The number N stands for the value of `TIDEMILL_REFERENCE_N` in the worker's pod."""
OnFailure = Literal["log", "message", "masked", "withheld"]
"""What a failure reports: its message or else its log's end, its message, its masked message, or nothing."""


class Grant(NamedTuple):
    """One process for a worker to run. `engine/jobs/worker_pod.py` makes it from the attempt's Job."""

    id: GrantId
    variables: tuple[Word, ...]
    """Each is NAME=VALUE."""
    command: tuple[Word, ...]
    timeout: int = 0
    """In seconds, or 0 for none. The worker keeps it, from the moment that the task begins."""
    on_failure: OnFailure = "log"
    is_python: bool = False
    """The command is one of Tidemill's Python programs, which the warm process can run."""


class Encoder:
    """The requests of one connection. `hello` comes first, and all that is returned must be sent, in order.

    A grant carries only the words that differ from the last one's, since a shell reads a byte at a time.
    """

    def __init__(self, term: int) -> None:
        """`term` rises with each new leader. A worker refuses one that is no higher than it has seen."""
        self._term = term
        self._tag = ""
        self._last: tuple[Word, ...] = ()

    def hello(self, now: datetime) -> bytes:
        """Asks what the worker has. It repeats each report that it keeps, and then comes `Listed`."""
        self._last, self._tag = (), f"{zlib.crc32(f'{self._term} {now} {self._tag}'.encode()) % 16**5:05x}"
        # The newline ends a line that an earlier connection left unfinished.
        return f"\nhello {self._term} {int(now.timestamp() * 100)} {self._tag} .\n".encode()

    def grant(self, grant: Grant) -> bytes:
        """Tasks run in the order of their grants. The worker ignores an id that it has seen."""
        words = (*grant.variables, ("--",), *grant.command)
        changed = [
            line
            for number, (word, last) in enumerate(zip_longest(words, self._last[: len(words)]), 1)
            if word != last
            for line in _word_lines(number, word)
        ]
        self._last = words
        how = f"{len(words)} {grant.timeout} {grant.on_failure} {'python' if grant.is_python else 'exec'}"
        return b"".join(map(self._line, ("open", *changed, f"close {_filed(grant.id)} {len(changed)} {how}")))

    def withdraw(self, id: GrantId) -> bytes:
        """Takes a grant back unless its task has begun, even one that has yet to arrive. `Withdrawn` confirms it."""
        return self._line(f"withdraw {_filed(id)}")

    def stop(self, id: GrantId) -> bytes:
        """As `withdraw`, but a task that has begun gets TERM, and KILL after the pod's grace period."""
        return self._line(f"stop {_filed(id)}")

    def forget(self, ids: Iterable[GrantId]) -> bytes:
        """These results and withdrawals are stored, so the worker need not keep them."""
        return b"".join(self._line(f"stored {id}") for id in ids) + self._line("forget")

    def dismiss(self) -> bytes:
        """The worker finishes its task, begins no other, and exits 0."""
        return self._line("dismiss")

    def _line(self, text: str) -> bytes:
        # The tags show that the line is whole, and that both of its ends came after this connection's `hello`.
        return f"{self._tag} {text} {self._tag}\n".encode(errors="replace")


def _filed(id: GrantId) -> str:
    return f"{id} {zlib.crc32(str(id).encode()) % _BUCKETS}"


def _word_lines(number: int, word: Word) -> Iterator[str]:
    """`t` adds text, `n` a newline and text, and `r` a variable's value. `w` makes the sum a word."""
    for piece in word:
        if isinstance(piece, int):
            yield f"r {piece}"
            continue
        for at, line in enumerate(piece.split("\n")):
            for start in range(0, len(line) or 1, _CHARACTERS_PER_LINE):
                yield f"{'n' if at and not start else 't'} {line[start : start + _CHARACTERS_PER_LINE]}"
    yield f"w {number}"


class Listed(NamedTuple):
    """The end of a whole answer to `hello`. In the stream that holds it, a grant with no `Begun` has not begun."""

    term: int
    """That of the last `hello`. A second listing with one term is the worker's last words."""
    held: tuple[GrantId, ...]
    """The grants that the worker has and was not told to forget, whether or not they have ended."""


class Begun(NamedTuple):
    id: GrantId
    at: datetime
    """By the clock of the first operator that said `hello`."""


class Result(NamedTuple):
    id: GrantId
    code: int
    message: str
    """As a container's termination message: the output after a success, and else the last lines."""
    started_at: datetime
    finished_at: datetime
    stopped: Literal["", "timeout", "asked", "ending"] = ""
    """Why the worker signalled the task. `ending` is the pod's own TERM. A stopped task never has the code 0."""
    out_of_memory: bool = False
    """The kernel killed a process for its memory while the task ran, and the worker lived."""
    cut: bool = False
    """The message filled all the room that the kubelet would give it."""
    withheld: bool = False
    """The last lines are left out, as they may hold a Secret's value."""


class Withdrawn(NamedTuple):
    """The task has not begun, and never will on this worker."""

    id: GrantId


class Fenced(NamedTuple):
    """The worker refused a `hello`, as it has seen this term. Every attached connection gets the report."""

    term: int


class Garbled(NamedTuple):
    """A request arrived damaged, or from an earlier connection. The worker takes no other until the next `hello`."""


Report = Listed | Begun | Result | Withdrawn | Fenced | Garbled


@dataclass
class Parser:
    """Finds the reports in a worker's stderr or log, in bounded memory. A report may come more than once."""

    secret: str
    _rest: bytes = b""
    _parts: dict[str, dict[int, bytes]] = field(default_factory=dict)
    _listing: list[GrantId] | None = None

    def feed(self, chunk: bytes) -> list[Report]:
        lines, _, rest = (self._rest + chunk).rpartition(b"\n")
        self._rest = rest[-LONGEST_LINE:]
        reports = []
        # In the log, a report may follow a part of a task's line.
        for line in re.findall(re.escape(f"{PREFIX}{self.secret} ".encode()) + rb"([ -~]{1,1024}) \.$", lines, re.M):
            try:
                report = self._report(line.decode().split(" "))
            except (ValueError, OverflowError, OSError):
                continue
            if report is not None:
                reports.append(report)
        return reports

    def _report(self, words: list[str]) -> Report | None:
        match words:
            case ["begun", id, at]:
                return Begun(GrantId.parse(id), time_of(at))
            case ["part", id, number, text] if int(number) < _MOST_PARTS:
                # A new result and a repeated one may come at once, and no more.
                if id not in self._parts and len(self._parts) > 3:
                    del self._parts[next(iter(self._parts))]
                self._parts.setdefault(id, {})[int(number)] = binascii.a2b_base64(text)
            case ["result", id, code, start, end, stopped, kills, source, count]:
                why = next((each for each in _STOPS if each == stopped), _STOPS[0])
                result = Result(GrantId.parse(id), int(code), "", time_of(start), time_of(end), why, kills != "0")
                return self._with_message(result, source, int(count))
            case ["withdrawn", id]:
                return Withdrawn(GrantId.parse(id))
            case ["listing"]:
                self._listing = []
            case ["holds", id] if self._listing is not None and len(self._listing) < _MOST_HELD:
                self._listing.append(GrantId.parse(id))
            case ["listed", term] if self._listing is not None:
                held, self._listing = tuple(self._listing), None
                return Listed(int(term), held)
            case ["fenced", term]:
                return Fenced(int(term))
            case ["garbled"]:
                return Garbled()
        return None

    def _with_message(self, result: Result, source: str, count: int) -> Result | None:
        """None for a result whose first parts came before this stream began."""
        if source == "large":
            return result._replace(message=f"{OUTPUT_LINE}{count} ")
        parts = self._parts.get(str(result.id), {})
        if not all(number in parts for number in range(count)):
            return None
        data = b"".join(parts[number] for number in range(count))
        if source == "log":
            mark = re.escape(f"{PREFIX}{self.secret} log {result.id} ".encode()) + rb"[0-9]+ \.\n"
            data = re.split(mark, data)[-1][-_TAIL_BYTES:]
        cut = source == "message" and len(data) >= _MESSAGE_BYTES
        text = (data[-_MESSAGE_BYTES:] if cut else data).decode(errors="replace")
        return result._replace(message=text, cut=cut, withheld=source == "withheld")


_STOPS: tuple[Literal["", "timeout", "asked", "ending"], ...] = ("", "timeout", "asked", "ending")


def time_of(centiseconds: str | bytes) -> datetime:
    return datetime.fromtimestamp(int(centiseconds) / 100, UTC)
