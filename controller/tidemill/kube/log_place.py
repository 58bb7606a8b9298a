"""How far a container's log has been read, so that another request goes on from the very next byte.

The kubelet puts a timestamp before each line. Those of stdout and stderr are not in order, and may repeat. So a place
is the first line with the latest timestamp, a number of lines from there, and a number of bytes into the last.
"""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import pairwise

from tidemill.protocol import OUTPUT_LINE, OUTPUT_LINE_LENGTH

ROTATED = "the kubelet rotated the log before all of it had been read"
_SECOND = 10**9
_STAMPED_LINE = re.compile(rb"\n([-0-9]{10}T[:0-9]{8}[-+.:0-9Z]{1,16}) ")
_STAMP_PARTS = re.compile(rb"(.{19})(?:\.([0-9]+))?(.*)")
# The kubelet reports a failure in the body of its answer, as a last line with no timestamp and no newline.
_LONGEST_COMPLAINT = 2000
# A request goes back this far, since it leaves out every line with an earlier time, wherever that is in the log.
_OVERLAP_SECONDS = 30
# The kubelet rotates a log at most every 10 s, so a whole file spans at least this.
_SHORTEST_FILE = 9 * _SECOND
_HUGE_LINE = 1 << 20
# containerd still empties its buffer into the old file as it begins the new, so their times overlap by up to this.
FILES_OVERLAP = 2 * _SECOND
_MOST_PASSED_BYTES = 8 << 20

_MARKER = OUTPUT_LINE.encode()
_ENCODED = rb"%s[A-Za-z0-9+/=]{0,%d}" % (_MARKER, OUTPUT_LINE_LENGTH)
_OUTPUT = re.compile(_ENCODED + rb"\n")
_BEGUN_OUTPUT = re.compile(rb"(?:%s)\Z" % b"|".join([_ENCODED, *(_MARKER[:end] for end in range(1, len(_MARKER)))]))

_Split = tuple[bytes, list[bytes], list[bytes]]
"""The rest of the current line, and the timestamps and texts of later ones. Only the last keeps its newline."""


class Place:
    def __init__(self, saved: str = "") -> None:
        """`saved` is what `str` gave for an earlier place. Without it, the place is the start of the log."""
        stamp, lines, offset, last = saved.split(" ") if saved else ("", "0", "0", "")
        self._last_stamp = last.encode()
        self._stamp, self._lines, self._offset = stamp.encode(), int(lines), int(offset)
        self.newest = _moment(self._stamp) if stamp else 0
        """The latest time of any line so far, in nanoseconds."""
        self.first = 0
        """The time of the first line that this object was given."""
        self.was_rotated = False
        """The request began after the place, which the kubelet no longer has."""
        self.pause_ended = 0
        """When the last block has a pause as long as a whole file, the time of the line after it."""
        self.gap = ""
        """Why some of the log may be missing."""
        self.read_at = 0.0
        """When the last new bytes came, in seconds, if that is known."""
        self._held, self._is_muted = b"", False
        self.rewind()

    def __str__(self) -> str:
        return f"{self._stamp.decode()} {self._lines} {self._offset - len(self._held)} {self._last_stamp.decode()}"

    @property
    def since_time(self) -> str | None:
        if not self._stamp:
            return None
        return f"{datetime.fromtimestamp(self.newest // _SECOND - _OVERLAP_SECONDS, UTC):%Y-%m-%dT%H:%M:%SZ}"

    @property
    def is_found(self) -> bool:
        return not self._lines_to_skip

    @property
    def is_in_huge_line(self) -> bool:
        """A file may begin within such a line. Its rest then looks like a new line, however much of it was read."""
        return self._offset >= _HUGE_LINE

    @property
    def complaint(self) -> str:
        """What the kubelet said in place of the log, once a request has ended."""
        return "" if self._line_start[1:2].isdigit() else self._line_start[1:].decode(errors="replace")

    def rewind(self) -> None:
        """Call it before each request, which repeats some of what has been read."""
        self._lines_to_skip, self._bytes_to_skip, self.was_rotated = self._lines, self._offset, False
        self.passed = bytearray()
        """The request so far, while that may be either a repeat or the start of a new file."""
        self._is_repeat = False
        self._line_start = b"\n"
        """Between lines: a newline, and as much of the next line as has come without a timestamp."""

    def take(self, block: bytes) -> bytes:
        """What is new in the next block of a request, without timestamps and the lines that carry an output."""
        self.pause_ended = 0
        rest_of_line, stamps, lines = self._split(block)
        if self._lines_to_skip:
            self._keep_in_doubt(block)
            rest_of_line, stamps, lines = self._find(stamps, lines)
        skipped = min(self._bytes_to_skip, len(rest_of_line))
        self._bytes_to_skip -= skipped
        self._offset += len(rest_of_line) - skipped
        if stamps:
            self._advance(stamps, len(lines[-1]))
        text = rest_of_line[skipped:] + b"\n".join(lines)
        if self._is_muted:
            _, newline, text = text.partition(b"\n")
            self._is_muted = not newline
        return self._without_output(text)

    def rest(self) -> bytes:
        """The last bytes of a log that has ended, which were held back as they might have begun an output's line."""
        held, self._held = self._held, b""
        return held

    def _split(self, block: bytes) -> _Split:
        data, was_between_lines = self._line_start + block, bool(self._line_start)
        last = data.rfind(b"\n")
        if last >= 0 and len(data) - last < _LONGEST_COMPLAINT and not _STAMPED_LINE.match(data, last):
            data, self._line_start = data[: last + 1], data[last:]
        else:
            self._line_start = b""
        parts = _STAMPED_LINE.split(data)
        rest_of_line = parts[0] + b"\n" if len(parts) > 1 else parts[0]
        return rest_of_line[was_between_lines:], parts[1::2], parts[2::2]

    def _keep_in_doubt(self, block: bytes) -> None:
        if not self._is_repeat:
            self.passed += block
            is_older = b" " in self.passed[:64] and time_of(bytes(self.passed[:64])) < self.newest - FILES_OVERLAP
            if is_older or len(self.passed) > _MOST_PASSED_BYTES:
                self._is_repeat, self.passed = True, bytearray()

    def _find(self, stamps: list[bytes], lines: list[bytes]) -> _Split:
        start = 0
        if self._lines_to_skip == self._lines:
            if self._stamp in stamps:
                start, self._is_repeat, self.passed = stamps.index(self._stamp), True, bytearray()
            elif stamps and _moment(_latest(stamps)) > self.newest:
                return self._begin_file(stamps, lines)
            else:
                return b"", [], []
        end = start + self._lines_to_skip
        self._lines_to_skip = max(end - len(stamps), 0)
        if self._lines_to_skip:
            return b"", [], []
        return _from_line(end - 1, stamps, lines)

    def _begin_file(self, stamps: list[bytes], lines: list[bytes]) -> _Split:
        """The request has come to later lines without the one that has the latest timestamp, so that was rotated."""
        self._lines_to_skip, start = 0, 0
        if self.passed:
            self._line_start, passed, self.passed = b"\n", bytes(self.passed), bytearray()
            _, stamps, lines = self._split(passed)
        else:
            start = next(at for at, stamp in enumerate(stamps) if _moment(stamp) > self.newest)
        if self._last_stamp in stamps:
            return _from_line(stamps.index(self._last_stamp), stamps, lines)
        self.was_rotated = True
        if self.is_in_huge_line and not 0 < self.read_at * _SECOND < _moment(stamps[start]):
            self._is_muted, self.gap = True, ROTATED
        return b"", stamps[start:], lines[start:]

    def _advance(self, stamps: list[bytes], offset: int) -> None:
        self.first = self.first or _moment(stamps[0])
        before, latest = self.newest or self.first, _latest(stamps)
        if (moment := _moment(latest)) - before >= _SHORTEST_FILE:
            steps = pairwise([before, *map(_moment, stamps)])
            self.pause_ended = next((end for start, end in steps if end - start >= _SHORTEST_FILE), 0)
        if moment > self.newest:
            self._stamp, self.newest, self._lines = latest, moment, -stamps.index(latest)
        self._lines, self._offset, self._bytes_to_skip = self._lines + len(stamps), offset, 0
        self._last_stamp = stamps[-1]

    def _without_output(self, text: bytes) -> bytes:
        text = self._held + text
        earliest = max(text.rfind(b"\n") + 1, len(text) - len(_MARKER) - OUTPUT_LINE_LENGTH)
        begun = _BEGUN_OUTPUT.search(text, earliest)
        self._held = begun[0] if begun else b""
        return _OUTPUT.sub(b"", text[: len(text) - len(self._held)])


def time_of(line: bytes) -> int:
    """In nanoseconds, or 0 if the line has no timestamp."""
    stamped = _STAMPED_LINE.match(b"\n" + line)
    return _moment(stamped[1]) if stamped else 0


def line_starts(text: bytes) -> Iterator[tuple[int, int]]:
    """The index and the time of each line that follows a newline."""
    return ((stamped.start() + 1, _moment(stamped[1])) for stamped in _STAMPED_LINE.finditer(text))


def _from_line(at: int, stamps: list[bytes], lines: list[bytes]) -> _Split:
    return lines[at] + b"\n" * (at + 1 < len(lines)), stamps[at + 1 :], lines[at + 1 :]


def _latest(stamps: list[bytes]) -> bytes:
    # The greatest text is the latest time, unless the node's time zone has just changed its offset.
    return max(max(stamps), stamps[-1], key=_moment)


def _moment(stamp: bytes) -> int:
    parts = _STAMP_PARTS.fullmatch(stamp)
    assert parts
    second = datetime.fromisoformat((parts[1] + parts[3]).decode())
    return int(second.timestamp()) * _SECOND + int((parts[2] or b"").ljust(9, b"0"))
