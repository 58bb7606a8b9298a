"""Which of a checker's checks runs when, and which answers are reported. The simulation runs this code too."""

import asyncio
import json
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from tidemill.api.limits import MAX_CHECK_SECONDS, MAX_CHECKS_AT_ONCE, MAX_SLOW_CHECKS_AT_ONCE
from tidemill.pod.outcome import STOPPED
from tidemill.runner.checker_protocol import Answer, Cadence, report

Begin = Callable[[str, dict[str, Any], Callable[[Answer], None]], None]
"""Starts to check a condition with its settings, and later gives the answer to the callback, in the loop."""

_SLOW_SECONDS = 5
# The operator knows a check's time only to within a delay. So at a handover it is rather made twice than not at all.
_OVERLAP = 0.5
# Sensors that begin together would otherwise be checked in one burst for ever after.
_LONGEST_SPACING, _LONGEST_SPREAD = 0.05, 30


@dataclass(eq=False)
class _Check:
    id: str
    condition: str
    settings: dict[str, Any]
    cadence: Cadence
    deadline: float
    timeout: float | None
    answer: Answer | None = None
    is_slow: bool = False
    timer: asyncio.TimerHandle | None = None


@dataclass(eq=False)
class _Run:
    check: _Check
    began: float
    is_last: bool


class Schedule:
    def __init__(
        self, loop: asyncio.AbstractEventLoop, say: Callable[[bytes], object], begin: Begin, end: Callable[[], object]
    ) -> None:
        self._loop, self._say, self._begin, self._end = loop, say, begin, end
        self._term, self._unread, self._is_retired = 0, bytearray(), False
        self._checks: dict[str, _Check] = {}
        self._new, self._due, self._due_and_slow = deque[_Check](), deque[_Check](), deque[_Check]()
        self._spacing: asyncio.TimerHandle | None = None
        self._running: dict[_Run, asyncio.TimerHandle] = {}

    def hear(self, chunk: bytes) -> None:
        self._unread += chunk
        if b"\n" not in chunk:
            return
        *lines, self._unread = self._unread.split(b"\n")
        for line in filter(None, lines):
            try:
                term, *words = json.loads(line)
                self._obey(term, words)
            except (ValueError, TypeError):
                self._say(report("garbled"))
        self._start_due()

    def stop(self) -> None:
        """Leave no timer behind."""
        for id in list(self._checks):
            self._drop(id)
        while self._running:
            self._running.popitem()[1].cancel()

    def _obey(self, term: int, words: list[Any]) -> None:
        match words:
            case ["hello"]:
                self._term = max(self._term, term)
                self._say(report("term", self._term))
            case _ if term != self._term:
                pass
            case ["keep", ids]:
                for id in self._checks.keys() - set(ids):
                    self._drop(id)
            case ["add", id, *_] if id in self._checks:
                self._report(self._checks[id])
            case ["add", id, condition, settings, cadence, is_new, deadline, timeout]:
                now = self._loop.time()
                check = _Check(id, condition, settings, Cadence(*cadence).moved(now), now + deadline, timeout)
                self._checks[id] = check
                if is_new:
                    self._new.append(check)
                else:
                    self._await_turn(check)
            case ["drop", id]:
                self._drop(id)
            case ["retire"]:
                self._loop.call_later(_OVERLAP, self._retire)
            case _:
                raise ValueError(words)

    def _retire(self) -> None:
        self._is_retired = True
        self._start_due()

    def _drop(self, id: str) -> None:
        if (check := self._checks.pop(id, None)) and check.timer:
            check.timer.cancel()

    def _is_wanted(self, check: _Check) -> bool:
        return self._checks.get(check.id) is check

    def _await_turn(self, check: _Check) -> None:
        is_last = check.deadline <= check.cadence.due
        check.timer = self._loop.call_at(min(check.cadence.due, check.deadline), self._fall_due, check, is_last)

    def _fall_due(self, check: _Check, is_last: bool) -> None:
        if is_last:
            # A timer may ring a hair early.
            check.deadline = min(check.deadline, self._loop.time())
        (self._due_and_slow if check.is_slow else self._due).append(check)
        self._start_due()

    def _start_due(self) -> None:
        if self._is_retired:
            # Those that are due already are this checker's to make, as its successor counts from a later moment.
            self._new.clear()
            for check in self._checks.values():
                if check.timer:
                    check.timer.cancel()
        self._admit_new()
        # Checks that were slow the last time leave room, so that a server which hangs delays no check of another.
        for line, most in ((self._due, MAX_CHECKS_AT_ONCE), (self._due_and_slow, MAX_SLOW_CHECKS_AT_ONCE)):
            while line and len(self._running) < most:
                if self._is_wanted(check := line.popleft()):
                    self._start(check)
        if self._is_retired and not self._running:
            self._end()

    def _admit_new(self) -> None:
        while self._new and not self._spacing:
            if self._is_wanted(check := self._new.popleft()):
                check.cadence = check.cadence._replace(due=self._loop.time())
                self._due.append(check)
                spread = min(check.cadence.pauses[0], _LONGEST_SPREAD) / len(self._checks)
                self._spacing = self._loop.call_later(min(spread, _LONGEST_SPACING), self._spaced)

    def _spaced(self) -> None:
        self._spacing = None
        self._start_due()

    def _start(self, check: _Check) -> None:
        now = self._loop.time()
        run = _Run(check, now, is_last=now >= check.deadline)
        limit, overrun = float(MAX_CHECK_SECONDS), Answer("not yet", STOPPED)
        if check.timeout and check.timeout < limit:
            limit, overrun = check.timeout, Answer("error", "the check took longer than the task's timeout")
        self._running[run] = self._loop.call_later(limit, self._finish, run, overrun)
        self._begin(check.condition, check.settings, partial(self._finish, run))

    def _finish(self, run: _Run, answer: Answer) -> None:
        if run not in self._running:
            return
        self._running.pop(run).cancel()
        check, now, answer = run.check, self._loop.time(), answer._replace(is_last=run.is_last)
        if self._is_wanted(check):
            check.is_slow, check.cadence = now - run.began > _SLOW_SECONDS, check.cadence.after(now)
            if answer.listing:
                check.settings = check.settings | {"listing": answer.listing}
            if not answer.repeats(check.answer):
                check.answer = answer
                self._report(check)
            if not answer.ends_checks:
                self._await_turn(check)
        self._start_due()

    def _report(self, check: _Check) -> None:
        if check.answer:
            self._say(report("answer", check.id, check.answer, check.cadence.moved(-self._loop.time())))
