"""One worker as the leader knows it: what it has said, and what it has yet to be told."""

from collections.abc import Callable
from datetime import datetime

from tidemill.api.limits import MAX_ACTIVE_ATTEMPTS
from tidemill.engine.cluster.observed import Refusal
from tidemill.engine.cluster.workers import DirectWorker, ObservedGrant, ObservedWorker
from tidemill.operator.queue import Clock
from tidemill.operator.workers.link import StartOver, Terms
from tidemill.runner.worker_protocol import (
    Begun,
    Encoder,
    Fenced,
    Garbled,
    Grant,
    GrantId,
    Listed,
    Parser,
    Report,
    Result,
    Withdrawn,
)

_SENT = ObservedGrant("sent")
_OVER = ("ended", "withdrawn")
# No run gives one worker this many, so a worker that names more is broken.
_MOST_GRANTS = 4 * MAX_ACTIVE_ATTEMPTS
# That a task has begun only changes the display.
_BEGUN_PATIENCE = 0.5
# While a worker has this many tasks ahead, its results gather for one write.
_ENOUGH_AHEAD, _RESULT_PATIENCE = 16, 0.15


class Worker:
    """A `Conversation`. `wake` is told how many seconds the news can wait for a pass."""

    def __init__(self, secret: str, clock: Clock, wake: Callable[[float], None]) -> None:
        self._secret, self._clock, self._wake = secret, clock, wake
        self._facts = ObservedWorker()
        self._grants: dict[GrantId, ObservedGrant] = {}
        self._unbegun: dict[GrantId, Grant] = {}
        """Kept for sending again, since only a new greeting tells whether a grant arrived."""
        self._last_begun: GrantId | None = None
        """The reports up to the beginning of this one have all been heard."""
        self._terms = Terms(clock)
        self._encoder, self._parser = Encoder(0), Parser(secret)
        self.is_answered = False
        self._to_grant: list[GrantId] = []
        self._to_ask: list[GrantId] = []
        self._to_forget: dict[GrantId, None] = {}
        self._to_dismiss = False

    @property
    def observed(self) -> ObservedWorker:
        """A copy, since a long pass pauses while reports go on arriving."""
        return self._facts._replace(grants=dict(self._grants))

    @property
    def patience(self) -> float:
        """How many seconds its results can wait for a pass before it runs short of tasks."""
        return _RESULT_PATIENCE if len(self._unbegun) >= _ENOUGH_AHEAD else 0

    def direct(self, order: DirectWorker, now: datetime) -> None:
        for grant in order.start:
            if grant.id not in self._grants:
                self._grants[grant.id], self._unbegun[grant.id] = _SENT, grant
                self._to_grant.append(grant.id)
        for id in (*order.withdraw, *order.stop):
            known = self._grants.get(id, _SENT)
            asked = known._replace(asked="stop" if known.asked == "stop" or id in order.stop else "withdraw")
            if asked != known:
                self._grants[id] = asked
                self._unbegun.pop(id, None)
                self._to_ask.append(id)
        for id in order.forget:
            self._grants.pop(id, None)
            self._unbegun.pop(id, None)
            self._to_forget[id] = None
        if order.dismiss and not self._facts.dismissed_at:
            self._facts, self._to_dismiss = self._facts._replace(dismissed_at=now), True

    def greet(self) -> bytes:
        self._encoder, self._parser, self.is_answered = Encoder(self._terms.begin()), Parser(self._secret), False
        return self._encoder.hello(self._clock())

    def take_unsent(self) -> bytes:
        encoder, said = self._encoder, list[bytes]()
        for id in self._to_ask:
            if (known := self._grants.get(id)) and known.state not in _OVER:
                said.append(encoder.stop(id) if known.asked == "stop" else encoder.withdraw(id))
        said += (encoder.grant(self._unbegun[id]) for id in self._to_grant if id in self._unbegun)
        if self._to_forget:
            said.append(encoder.forget(self._to_forget))
        if self._to_dismiss:
            said.append(encoder.dismiss())
        self._to_ask, self._to_grant, self._to_forget, self._to_dismiss = [], [], {}, False
        return b"".join(said)

    def hear(self, chunk: bytes) -> None:
        for report in self._parser.feed(chunk):
            if isinstance(report, Listed | Fenced):
                if self._terms.is_current(report.term) and isinstance(report, Listed):
                    self._listed(report)
            elif isinstance(report, Garbled):
                # Before the answer, it is about what an earlier connection left unfinished.
                if self.is_answered:
                    raise StartOver
            elif report.id in self._grants or len(self._grants) < _MOST_GRANTS:
                self._take_in(report)
                if isinstance(report, Begun) and self.is_answered:
                    self._last_begun = report.id

    def refused(self, refusal: Refusal) -> None:
        if refusal != self._facts.refusal:
            self._learn(self._facts._replace(refusal=refusal))

    def read_log(self, reports: list[Report], *, has_end: bool) -> None:
        """Take in the reports of a log's last lines. Only with the worker's end do they tell what never began."""
        has_start = False
        for report in reports:
            has_start |= isinstance(report, Listed) or (isinstance(report, Begun) and report.id == self._last_begun)
            if isinstance(report, Begun | Result | Withdrawn):
                self._take_in(report)
        self._learn(self._facts._replace(log_read=True, complete=(has_start and has_end) or self._facts.complete))

    def _listed(self, listed: Listed) -> None:
        if self.is_answered:
            # Each term is greeted once, so these are the worker's last words.
            self._learn(self._facts._replace(complete=True))
            return
        self.is_answered = True
        for id in listed.held[:_MOST_GRANTS]:
            if id not in self._to_forget:
                self._grants.setdefault(id, _SENT)
            self._unbegun.pop(id, None)
        self._to_grant = list(self._unbegun)
        self._to_ask = [id for id, known in self._grants.items() if known.asked]
        self._to_dismiss = self._facts.dismissed_at is not None
        self._learn(self._facts._replace(answered=True, refusal=None))

    def _take_in(self, report: Begun | Result | Withdrawn) -> None:
        known = self._grants.get(report.id, _SENT)
        if known.state in _OVER or report.id in self._to_forget:
            return
        if isinstance(report, Begun):
            news = known._replace(state="running", started_at=report.at)
        elif isinstance(report, Result):
            news = known._replace(state="ended", started_at=report.started_at, result=report)
        else:
            news = known._replace(state="withdrawn")
        self._unbegun.pop(report.id, None)
        if news != known:
            self._grants[report.id] = news
            self._wake(self.patience if news.state in _OVER else _BEGUN_PATIENCE)

    def _learn(self, facts: ObservedWorker) -> None:
        self._facts = facts
        self._wake(0)
