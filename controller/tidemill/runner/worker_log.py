"""Cuts a worker's log into those of its attempts, along the marks that `worker/task.sh` prints around each."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from tidemill.runner.worker_protocol import LONGEST_LINE, PREFIX, GrantId, time_of

# More than the kubelet keeps of a log by default.
_MOST_UNCLAIMED_BYTES = 16 << 20


class Ending(NamedTuple):
    code: int
    at: datetime
    out_of_memory: bool


@dataclass
class Section:
    """What one stretch of the worker's log holds of one attempt's."""

    id: GrantId
    started_at: datetime
    offset: int = 0
    """How many bytes of the attempt's log came before."""
    text: bytearray = field(default_factory=bytearray)
    lacks_start: bool = False
    ending: Ending | None = None
    lacks_end: bool = False
    """Another attempt has begun, so the mark of this one's end was rotated away."""


class Cutter:
    def __init__(self, secret: str, saved: str = "") -> None:
        """`saved` is what `str` gave for a cutter that had read up to where this one begins."""
        self._prefix = f"{PREFIX}{secret} ".encode()
        self._line = re.compile(re.escape(self._prefix) + rb"([ -~]{1,%d}) \.\n" % LONGEST_LINE)
        held, self._ended, self._is_in_line, self._open = json.loads(saved or '["", "", false, null]')
        self._held: bytes = held.encode("latin-1")
        self._unclaimed = bytearray()

    def __str__(self) -> str:
        return json.dumps([self._held.decode("latin-1"), self._ended, self._is_in_line, self._open])

    def feed(self, block: bytes, *, is_last: bool = False, promptly: bool = False) -> list[Section]:
        """The attempt that is under way has a section even if the block adds nothing to it.

        A mark begins with a newline, so a block's last one is kept back. `promptly` gives it, if it ends a line.
        """
        data = self._held + block
        end = len(data) if is_last else self._start_of_unfinished(data)
        sections = [Section(GrantId.parse(self._open[0]), time_of(self._open[1]), self._open[2])] if self._open else []
        for at, piece in enumerate(self._line.split(data[:end])):
            if at % 2:
                with suppress(ValueError, OverflowError, OSError):
                    self._follow_mark(piece.decode().split(" "), sections)
            elif self._open:
                sections[-1].text += piece
            else:
                self._unclaimed += piece
                del self._unclaimed[:-_MOST_UNCLAIMED_BYTES]
        self._held = data[end:]
        if self._open:
            text = sections[-1].text
            ends_line = bool(text[-2:-1].strip(b"\n")) if len(text) > 1 else self._is_in_line
            if not is_last and text.endswith(b"\n") and not (promptly and ends_line):
                self._held = bytes([text.pop()]) + self._held
            self._open[2] = sections[-1].offset + len(text)
            self._is_in_line = not text.endswith(b"\n") if text else self._is_in_line
        return sections

    def _start_of_unfinished(self, data: bytes) -> int:
        """Where a mark or a report may have begun that the next block ends."""
        first = max(data.rfind(b"\n") + 1, len(data) - 2 * LONGEST_LINE)
        if (whole := data.rfind(self._prefix, first)) >= 0:
            return whole
        starts = range(max(first, len(data) - len(self._prefix)), len(data))
        return next((at for at in starts if self._prefix.startswith(data[at:])), len(data))

    def _follow_mark(self, words: list[str], sections: list[Section]) -> None:
        match words:
            case ["log", id, start]:
                self._unclaimed.clear()
                self._begin(id, start, sections, lacks_start=False)
            # On stderr, so it may come just after the task's end.
            case ["running", id, start] if id not in (self._ended, self._open and self._open[0]):
                self._begin(id, start, sections, lacks_start=True)
            case ["end", id, code, start, end, _, kills]:
                ending = Ending(int(code), time_of(end), kills != "0")
                if not self._open or self._open[0] != id:
                    self._begin(id, start, sections, lacks_start=True)
                if sections[-1].text.endswith(b"\n"):
                    sections[-1].text.pop()
                sections[-1].ending, self._ended, self._open = ending, id, None

    def _begin(self, id: str, start: str, sections: list[Section], *, lacks_start: bool) -> None:
        section = Section(GrantId.parse(id), time_of(start), 0, self._unclaimed, lacks_start)
        if self._open:
            sections[-1].lacks_end = True
        sections.append(section)
        self._open, self._unclaimed, self._is_in_line = [id, start, 0], bytearray(), False
