"""A checker's pod: the real schedule, with conditions that a story decides."""

from collections.abc import Callable
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

from dev.sim.attach import Stdio
from dev.sim.container import Cause, TaskJob
from tidemill.api.base import Json
from tidemill.pod.checker.schedule import Schedule
from tidemill.runner.checker_protocol import Answer

if TYPE_CHECKING:
    from dev.sim.kubelet import Kubelet


class SharedCheck(NamedTuple):
    """One check that a checker has made."""

    at: datetime
    settings: Json
    checker: TaskJob
    checker_started: datetime


class Reply(NamedTuple):
    answer: Answer | None = Answer("yes", "true")
    """None kills the checker for its memory."""
    duration: float = 0.01


class SimulatedChecker:
    def __init__(self, kubelet: "Kubelet", job: TaskJob, exit: Callable[..., None]) -> None:
        self._kubelet, self._job, self._exit, self._started = kubelet, job, exit, kubelet.loop.now()
        self.log = bytearray()
        self._schedule = Schedule(kubelet.loop, lambda line: self.stdio.write(line), self._begin, lambda: self._end(0))
        self.stdio: Stdio = Stdio(self._schedule.hear)

    def terminate(self, cause: Cause) -> None:
        self._end(143)

    def vanish(self, cause: Cause, code: int) -> None:
        self._schedule.stop()
        self.stdio.close()

    def lose_log(self) -> None:
        """The operator never reads it."""

    def _begin(self, condition: str, settings: Json, done: Callable[[Answer], None]) -> None:
        check = SharedCheck(self._kubelet.loop.now(), settings, self._job, self._started)
        self._kubelet.shared_checks.append(check)
        answer, duration = self._kubelet.reply(check)
        if answer:
            self._kubelet.loop.call_later(duration, done, answer)
        else:
            self._kubelet.loop.call_later(duration, self._end, 137)

    def _end(self, code: int) -> None:
        if not self.stdio.closed:
            self.vanish("delete", code)
            self._exit(code, out_of_memory=code == 137)
