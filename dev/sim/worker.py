"""A worker that speaks the protocol of `runner/worker/`, and runs no process."""

from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from dev.sim.attach import Stdio
from dev.sim.container import Behaviour, Cause, Container, TaskJob
from tidemill.api import names
from tidemill.api.limits import MAX_OUTPUT_BYTES
from tidemill.engine.jobs.manifest import job_name
from tidemill.engine.jobs.worker_pod import ABANDONED_SECONDS
from tidemill.runner.worker_protocol import PREFIX, SECRET_VARIABLE, GrantId

if TYPE_CHECKING:
    from asyncio import TimerHandle

    from dev.sim.kubelet import Kubelet

_LEAST_TASK_SECONDS, _PART_BYTES = 0.002, 600
# The end of the log that a node has not written to its disk when it goes down: one task, and the start of the next.
_UNWRITTEN_LINES = 9
_OF_A_GRANT = ("open", "t", "n", "r", "w", "close")


@dataclass
class _Task:
    id: GrantId
    timeout: int
    env: dict[str, str]
    reports: list[str]
    """What the worker repeats of it until it is told to forget it."""


@dataclass
class _Running:
    task: _Task
    container: Container
    behaviour: Behaviour
    started: int
    timers: list["TimerHandle"]
    stopped: str = ""


class SimulatedWorker:
    """Each task that it runs is a `Container` of the kubelet's, so the invariants need not know of workers."""

    def __init__(self, kubelet: "Kubelet", pod_uid: str, job: TaskJob, grace: float, exit: Callable[..., None]) -> None:
        self._kubelet, self._loop, self._pod_uid, self._job = kubelet, kubelet.loop, pod_uid, job
        self._grace, self._exit, self._secret = grace, exit, job.env[SECRET_VARIABLE]
        self.stdio, self.log = Stdio(self._hear), bytearray()
        self._rest, self._term, self._tag = b"", 0, ""
        self._words: dict[int, str] = {}
        self._word, self._lines = "", 0
        self._seen: set[GrantId] = set()
        self._held: dict[GrantId, _Task] = {}
        self._unstored: dict[GrantId, Container] = {}
        self._running: _Running | None = None
        self._exit_code: int | None = None
        self._abandonment = self._loop.call_later(ABANDONED_SECONDS, self._abandoned)

    # What the kubelet does

    def terminate(self, cause: Cause) -> None:
        self._stop("ending", cause)
        self._end(143)

    def vanish(self, cause: Cause | None, code: int) -> None:
        """It dies with no last words."""
        if running := self._running:
            for timer in running.timers:
                timer.cancel()
            running.container.ended, running.container.exit_code = self._loop.now(), code
            running.container.killed = cause
        if cause == "reboot":
            self.log[:] = b"".join(self.log.splitlines(keepends=True)[:-_UNWRITTEN_LINES])
            self.lose_log()
        self._running, self._exit_code = None, code
        self._abandonment.cancel()
        self.stdio.close()

    def lose_log(self) -> None:
        """What no operator has stored may be lost."""
        for container in self._unstored.values():
            container.removed_unseen = True

    # Requests

    def _hear(self, data: bytes) -> None:
        *lines, self._rest = (self._rest + data).split(b"\n")
        for line in lines:
            if self.stdio.closed:
                return
            match line.decode(errors="replace").split(" "):
                case [""]:
                    pass
                case ["hello", term, _, tag, "."] if term.isdecimal():
                    self._greeted(int(term), tag)
                case [first, verb, *words, last] if first == last == self._tag:
                    self._wait_for_operator()
                    (self._read_grant if verb in _OF_A_GRANT else self._obey)(verb, words)
                case _ if self._tag:
                    self._garbled()
        self._begin_next()

    def _greeted(self, term: int, tag: str) -> None:
        if term <= self._term:
            self._report(f"fenced {self._term}")
            return
        self._term, self._tag, self._words = term, tag, {}
        self._wait_for_operator()
        self._list()

    def _garbled(self) -> None:
        self._tag = ""
        self._report("garbled")

    def _read_grant(self, verb: str, words: list[str]) -> None:
        if verb == "open":
            self._word, self._lines = "", -1
        elif verb == "w":
            self._words[int(words[0])], self._word = self._word, ""
        elif verb != "close":
            self._word += "\n" * (verb == "n") + " ".join(words)
        elif int(words[2]) != self._lines:
            self._garbled()
        elif (id := GrantId.parse(words[0])) not in self._seen:
            given = [self._words[number + 1] for number in range(int(words[3]))]
            env = dict(each.split("=", 1) for each in given[: given.index("--")])
            self._seen.add(id)
            self._held[id] = _Task(id, int(words[4]), env, [])
        self._lines += 1

    def _obey(self, verb: str, words: list[str]) -> None:
        if verb == "dismiss":
            self._end(0)
        elif verb == "stored":
            self._held.pop(id := GrantId.parse(words[0]), None)
            self._unstored.pop(id, None)
        elif verb in ("withdraw", "stop"):
            id = GrantId.parse(words[0])
            if id not in self._seen:
                self._seen.add(id)
                self._held[id] = _Task(id, 0, {}, [])
            if id in self._held and not self._held[id].reports:
                self._keep(self._held[id], f"withdrawn {id}")
            elif verb == "stop" and self._running and self._running.task.id == id:
                self._stop("asked", "deadline")

    # Tasks

    def _begin_next(self) -> None:
        task = next((each for each in self._held.values() if not each.reports), None)
        if self._running or self._exit_code is not None or not task:
            return
        job = self._job_of(task)
        container, behaviour = Container(job, self._loop.now()), self._kubelet.behave(job)
        self._kubelet.containers.append(container)
        self._unstored[task.id] = container
        later, duration = self._loop.call_later, max(behaviour.duration, _LEAST_TASK_SECONDS)
        timers = [later(duration, self._run_out_of_memory if behaviour.out_of_memory else self._finish)]
        if task.timeout:
            timers.append(later(task.timeout, self._stop, "timeout", "deadline"))
        if behaviour.disruption:
            later(behaviour.disrupted_after, self._kubelet.disrupt_if_there, self._pod_uid, behaviour.disruption)
        self._running = _Running(task, container, behaviour, self._centiseconds(), timers)
        self._keep(task, f"begun {task.id} {self._running.started}")
        self._mark(f"log {task.id} {self._running.started}")
        self.log += behaviour.log.encode()

    def _job_of(self, task: _Task) -> TaskJob:
        """The Job that the attempt would have had."""
        worker, id = self._job, task.id
        name = job_name(worker.run, worker.owner_uid, id.task, id.attempt, id.map_index, 0)
        labels = {key: value for key, value in worker.body["metadata"]["labels"].items() if key != names.WORKER_LABEL}
        labels |= {names.TASK_LABEL: id.task, names.ATTEMPT_LABEL: str(id.attempt)}
        labels |= {} if id.map_index is None else {names.INDEX_LABEL: str(id.map_index)}
        spec = worker.body["spec"]["template"]["spec"]
        main = spec["containers"][0] | {"env": [{"name": key, "value": value} for key, value in task.env.items()]}
        body = {
            "metadata": worker.body["metadata"] | {"name": name, "uid": f"{self._pod_uid} {id}", "labels": labels},
            "spec": {"template": {"spec": spec | {"containers": [main]}}},
        }
        return replace(worker, body=body, name=name, task=id.task, attempt=id.attempt, worker=worker.name)

    def _stop(self, why: str, cause: Cause) -> None:
        if not (running := self._running) or running.stopped:
            return
        for timer in running.timers:
            timer.cancel()
        running.stopped, running.container.killed, running.container.stop_asked = why, cause, self._loop.now()
        running.timers = [self._loop.call_later(min(running.behaviour.stop_delay, self._grace), self._finish)]

    def _finish(self) -> None:
        running, self._running = self._running, None
        assert running
        for timer in running.timers:
            timer.cancel()
        task, behaviour = running.task, running.behaviour
        code = 143 if running.stopped else behaviour.exit_code
        running.container.ended, running.container.exit_code = self._loop.now(), code
        data = (behaviour.log if code else behaviour.output).encode()
        parts = [b64encode(data[at : at + _PART_BYTES]).decode() for at in range(0, len(data), _PART_BYTES)]
        source = f"{'log' if code else 'output'} {len(parts)}"
        if not code and len(data) > MAX_OUTPUT_BYTES:
            parts, source = [], f"large {len(data)}"
        outcome = f"{task.id} {code} {running.started} {self._centiseconds()} {running.stopped or '-'} 0"
        self._mark(f"end {outcome}")
        result = f"result {outcome} {source}"
        self._keep(task, *(f"part {task.id} {number} {part}" for number, part in enumerate(parts)), result)
        self._wait_for_operator()
        if self._exit_code is None:
            self._begin_next()
        else:
            self._end(self._exit_code)

    def _run_out_of_memory(self) -> None:
        """Under cgroup v2 the kernel kills the whole container."""
        self.vanish(None, 137)
        self._exit(137, out_of_memory=True)

    # Its end

    def _wait_for_operator(self) -> None:
        self._abandonment.cancel()
        self._abandonment = self._loop.call_later(ABANDONED_SECONDS, self._abandoned)

    def _abandoned(self) -> None:
        if not self._running:
            self._end(0)

    def _end(self, code: int) -> None:
        self._exit_code = code
        if not self._running and not self.stdio.closed:
            self._list()
            self.vanish(None, code)
            self._exit(code)

    # Reports

    def _list(self) -> None:
        kept = (report for task in self._held.values() for report in task.reports)
        self._report("listing", *kept, *(f"holds {id}" for id in self._held), f"listed {self._term}")

    def _keep(self, task: _Task, *reports: str) -> None:
        task.reports += reports
        self._report(*reports)

    def _report(self, *reports: str) -> None:
        data = "".join(f"{PREFIX}{self._secret} {report} .\n" for report in reports).encode()
        self.log += data
        self.stdio.write(data)

    def _mark(self, mark: str) -> None:
        """Readers of the log cut it into attempts along these."""
        self.log += f"\n{PREFIX}{self._secret} {mark} .\n".encode()

    def _centiseconds(self) -> int:
        return int(self._loop.now().timestamp() * 100)
