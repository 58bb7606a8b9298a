"""Finding literal text in stored logs, one chunk at a time."""

import asyncio
from collections.abc import AsyncGenerator, Iterable, Sequence
from contextlib import aclosing
from functools import partial

import re2

from tidemill.api.limits import MAX_MATCH_CONTEXT_BYTES
from tidemill.store.logs import Logs
from tidemill.store.objects import key_part
from tidemill.store.records import WORKER, Attempt, Match, Unsearched, gaps_in

# The other case of a character may take more bytes, but none takes more than four.
_LONGEST_CHARACTER = 4
_COLOURS = rb"(?:\x1b\[[0-9;]*[mK])*"
_MATCHES_AT_A_TIME = 1000
_WORTH_A_THREAD = 1 << 16


class Scanner:
    """Reports each matching line of one log once, also across colour codes. It holds only a chunk and its margins."""

    def __init__(self, text: str, ignore_case: bool, attempt: Attempt) -> None:
        options = re2.Options()
        options.case_sensitive = not ignore_case
        self._plain = re2.compile(re2.escape(text.encode()), options)
        self._coloured = re2.compile(_COLOURS.join(re2.escape(each.encode()) for each in text), options)
        self._pattern, self._attempt = self._plain, attempt
        self._margin = len(text) * _LONGEST_CHARACTER + MAX_MATCH_CONTEXT_BYTES
        self._held, self._at = b"", 0
        self._line, self._reported = 1, 0
        """The line in which `_at` lies, and the last one that matched."""

    def add(self, data: bytes) -> None:
        dropped = max(0, self._at - MAX_MATCH_CONTEXT_BYTES)
        self._held, self._at = self._held[dropped:] + data, self._at - dropped
        self._pattern = self._coloured if b"\x1b" in self._held else self._plain

    def matches(self, ended: bool) -> list[Match]:
        """The next few. One that starts near the end of what is held waits for the next chunk."""
        held, found = self._held, list[Match]()
        limit = len(held) if ended else len(held) - self._margin
        while self._at < limit and len(found) < _MATCHES_AT_A_TIME:
            match = self._pattern.search(held, self._at)
            if not match or match.start() >= limit:
                self._move_to(limit)
                break
            start, end = match.span()
            self._move_to(start)
            if self._line != self._reported:
                self._reported = self._line
                before = held[max(0, start - MAX_MATCH_CONTEXT_BYTES) : start].rpartition(b"\n")[2]
                rest = held[start : end + MAX_MATCH_CONTEXT_BYTES].partition(b"\n")[0]
                found.append(Match(self._attempt, self._line, (before + rest).decode(errors="replace")))
            newline = held.find(b"\n", end)
            self._move_to(len(held) if newline < 0 else newline)
        return found

    def _move_to(self, place: int) -> None:
        self._line += self._held.count(b"\n", self._at, place)
        self._at = place


async def search(
    logs: Logs, text: str, run_uids: Iterable[str], task: str | None = None, ignore_case: bool = False
) -> AsyncGenerator[tuple[int, Sequence[Match | Unsearched]]]:
    """Each step gives how many more bytes were read, and the lines found, so that a caller can stop it at any time."""
    async with aclosing(logs.heads_of(map(key_part, run_uids), task)) as heads:
        async for head in heads:
            scanner, left = Scanner(text, ignore_case, head.attempt), head.size
            async for data in logs.read_span(head, range(head.size)):
                left -= len(data)
                scanner.add(data)
                yield len(data), []
                scan = partial(scanner.matches, ended=not left)
                while found := scan() if head.size < _WORTH_A_THREAD else await asyncio.to_thread(scan):
                    yield 0, found
            if head.attempt.task != WORKER and (gaps := gaps_in(head.record)):
                yield 0, [Unsearched(head.attempt, why) for why in gaps]
