"""One checker's pod as the leader knows it: the checks that it is to have, and what it has yet to be told."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from tidemill.engine.cluster.checks import ObservedCheck, StartCheck
from tidemill.engine.cluster.observed import Refusal
from tidemill.operator.queue import Clock, Key
from tidemill.operator.workers.link import StartOver, Terms
from tidemill.runner.checker_protocol import Answer, Answered, Cadence, Parser, Term, request


@dataclass(slots=True, eq=False)
class Check:
    order: StartCheck
    run: Key
    began: datetime
    observed: ObservedCheck
    cadence: Cadence | None = None
    """In Unix time. None until a checker has chosen it, and again once checks may have been missed."""


class Checker:
    """A `Conversation`."""

    def __init__(self, clock: Clock, on_answer: Callable[[Check, Answer], None], on_change: Callable[[], None]) -> None:
        self._clock, self._on_answer, self._on_change = clock, on_answer, on_change
        self._terms, self._parser = Terms(clock), Parser()
        self._checks: dict[str, Check] = {}
        self._changed: dict[str, None] = {}
        self._to_keep = self._to_retire = False
        self.known_since = clock()
        self.is_answered = self.has_answered = self.is_retired = False
        self.refusal: Refusal | None = None

    def give(self, check: Check) -> None:
        self._checks[check.order.id], self._changed[check.order.id] = check, None

    def drop(self, id: str) -> None:
        if self._checks.pop(id, None):
            self._changed[id] = None

    def retire(self) -> None:
        if not self.is_retired:
            self.is_retired = self._to_retire = True

    def greet(self) -> bytes:
        self._parser, self.is_answered = Parser(), False
        return request(self._terms.begin(), "hello")

    def take_unsent(self) -> bytes:
        term = self._terms.current
        said = [request(term, "keep", list(self._checks))] if self._to_keep else []
        said += (
            self._add(self._checks[id]) if id in self._checks else request(term, "drop", id) for id in self._changed
        )
        if self._to_retire:
            said.append(request(term, "retire"))
        self._changed, self._to_keep, self._to_retire = {}, False, False
        return b"".join(said)

    def hear(self, chunk: bytes) -> None:
        for report in self._parser.feed(chunk):
            if isinstance(report, Term):
                if self._terms.is_current(report.number):
                    # A second answer is to another leader's greeting, and that one may have chosen this very term.
                    if self.is_answered:
                        raise StartOver
                    self._greeted()
            elif isinstance(report, Answered):
                if check := self._checks.get(report.id):
                    if not self.is_retired:
                        check.cadence = report.cadence.moved(self._clock().timestamp())
                    self._on_answer(check, report.answer)
            # Before the answer, a garbled line is what an earlier connection left unfinished.
            elif self.is_answered:
                raise StartOver

    def refused(self, refusal: Refusal) -> None:
        if refusal != self.refusal:
            self.refusal = refusal
            self._on_change()

    def _greeted(self) -> None:
        self.is_answered, self.has_answered, self.refusal = True, True, None
        self._changed, self._to_keep, self._to_retire = dict.fromkeys(self._checks), True, self.is_retired
        self._on_change()

    def _add(self, check: Check) -> bytes:
        order, answer, now = check.order, check.observed.answer, self._clock()
        settings = order.settings | ({"listing": answer.listing} if answer and answer.listing else {})
        cadence = check.cadence.moved(-now.timestamp()) if check.cadence else Cadence(0, order.pauses)
        timing = cadence, check.cadence is None, (order.deadline - now).total_seconds(), order.timeout
        return request(self._terms.current, "add", order.id, order.condition, settings, *timing)
