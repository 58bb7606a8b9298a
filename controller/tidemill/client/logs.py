"""The logs of a run's attempts."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, closing
from functools import partial
from typing import NamedTuple

from tidemill.api import names
from tidemill.api.base import Json
from tidemill.api.kinds import RUN
from tidemill.api.notify import CALLBACK_PREFIX
from tidemill.api.run import FINISHED, RunStatus
from tidemill.api.task_status import TaskStatus
from tidemill.client.attempt_log import AttemptLog, Gap, NoLog
from tidemill.client.attempts import stored_attempts
from tidemill.client.cluster import Cluster
from tidemill.client.graph import Graph
from tidemill.client.runs import finished, list_pods, run_graph
from tidemill.client.tasks import describe_status, resolve, status_of
from tidemill.client.watch import follow as follow_object
from tidemill.client.worker_attempt_log import WorkerAttemptLog
from tidemill.client.worker_logs import KeptLog, WorkerLogs
from tidemill.engine.cluster.stored import Stored
from tidemill.engine.jobs.manifest import JobKey, check_of
from tidemill.engine.task.table import TaskRef
from tidemill.store.records import StoredAttempt


class Heading(NamedTuple):
    """The log pieces that follow a heading belong to its attempt."""

    task: str
    attempt: int
    check: int = 0
    alone: bool = False
    """No other task's log was asked for."""
    callback: str = ""
    """Which Airflow callback it is, if `task` is the ID of one."""


class Absent(NamedTuple):
    """There is no log to show."""

    why: str
    lost: bool = False
    """There may have been one."""


class Waiting(NamedTuple):
    """No more of the log comes until this wait is over."""

    why: str


Piece = Heading | Absent | Waiting | Gap | bytes


async def read_logs(
    cluster: Cluster,
    run: Json,
    task: str | None = None,
    *,
    attempt: int | None = None,
    follow: bool = False,
    tail: int | None = None,
    every_attempt: bool = False,
) -> AsyncGenerator[Piece]:
    """The log of a task, group or instance, or of every task and then every Airflow callback that has had a pod.

    With no `attempt`, a task's is that of its latest.
    `follow` waits for pods and goes on until the tasks have ended, through all their retries unless `attempt` is given.
    `tail` starts each log that many lines before its end.
    """
    async with aclosing(follow_object(cluster, RUN, run)) as changes:
        with closing(_Reader(cluster, run, changes, follow, attempt, tail, every_attempt)) as reader:
            async for piece in reader.read(task):
                yield piece


class _Reader:
    def __init__(
        self,
        cluster: Cluster,
        run: Json,
        changes: AsyncGenerator[Json],
        follow: bool,
        attempt: int | None,
        tail: int | None,
        every_attempt: bool,
    ) -> None:
        self._every_attempt = every_attempt
        self._cluster, self._run, self._changes, self._follow, self._only = cluster, run, changes, follow, attempt
        self._tail, self._at_first, self._graph, self._alone = tail, self._status, Graph({}), False
        self._pods: dict[tuple[str | None, ...], Json] = {}
        """Pods' metadata by their Job's name, and the newest pod's by task label, map index and attempt."""
        self._stored: dict[tuple[TaskRef, int], StoredAttempt] = {}
        self._workers = WorkerLogs(cluster)

    def close(self) -> None:
        self._workers.close()

    async def read(self, task: str | None) -> AsyncGenerator[Piece]:
        if self._follow and "revision" not in self._status and not finished(self._run):
            yield Waiting("waiting for the run to start")
            await self._until(lambda: "revision" in self._status)
        self._graph = await run_graph(self._cluster, self._run)
        refs = (
            [TaskRef(name) for name in self._graph.tasks] if task is None else resolve(task, self._graph, self._status)
        )
        self._alone = task == str(refs[0]) and not self._is_mapped(refs[0]) if refs else False
        if self._alone and not self._has_pod(refs[0]):
            yield Absent(self._podless(refs[0]))
            return
        shown = False
        async for piece in self._instance(refs[0]) if self._alone else self._several(refs):
            shown = True
            yield piece
        if task is None:
            async for piece in self._callbacks():
                shown = True
                yield piece
        if not shown and task:
            wanted = f"an attempt {self._only}" if self._only else "a pod"
            yield Absent(
                f"nothing in {task} has had {wanted}; {refs[0]} is {describe_status(self._task_status(refs[0]))}"
            )
        elif not shown:
            yield Absent(f"no task has had a pod: {self._status.get('message') or 'the run has started none'}")

    async def _several(self, refs: list[TaskRef]) -> AsyncGenerator[Piece]:
        await self._find()
        refs = [ref for ref in refs if self._has_pod(ref)]
        while refs:
            await self._until(lambda: self._next_to_follow(refs) is not None)
            ref = (self._follow and self._next_to_follow(refs)) or refs[0]
            at = refs.index(ref)
            refs[at : at + 1] = (
                TaskRef(ref.task, map_index) for map_index in range(self._task_status(ref).get("count", 0))
            )
            if self._attempts(ref) >= (self._only or 1):
                async for piece in self._instance(ref):
                    yield piece

    async def _callbacks(self) -> AsyncGenerator[Piece]:
        """The status forgets the oldest of many callbacks, and those are known only by their IDs."""
        titles = {each["id"]: each["title"] for each in self._status.get("notifications", ()) if "callback" in each}
        if not titles:
            return
        await self._find()
        pods = {
            (TaskRef(str(key[0]), int(key[1]) if key[1] else None), int(key[2] or 0)): pod
            for key, pod in self._pods.items()
            if len(key) == 3 and key[0] in titles
        }
        for ref, attempt in self._stored | pods:
            if ref.task.startswith(CALLBACK_PREFIX) and ref.task not in self._graph.tasks:
                yield Heading(str(ref), attempt, callback=titles.get(ref.task, ""))
                found = pods.get((ref, attempt)), self._stored.get((ref, attempt))
                log = AttemptLog(self._cluster, self._run, ref, attempt, *found)
                async with aclosing(self._pieces(log, follow=False)) as pieces:
                    async for piece in pieces:
                        yield piece

    def _next_to_follow(self, refs: list[TaskRef]) -> TaskRef | None:
        """The first that has begun. An instance lets an earlier one go first, if nothing holds that one's pod up."""
        about_to_begin = set()
        for ref in refs:
            status = self._task_status(ref)
            if self._begun(ref, 1):
                if ref.task not in about_to_begin:
                    return ref
            elif status.get("phase") == "Starting" and "reason" not in status:
                about_to_begin.add(ref.task)
        return None

    async def _instance(self, ref: TaskRef) -> AsyncGenerator[Piece]:
        attempt = self._only or (1 if self._every_attempt else status_of(ref, self._at_first).get("attempt", 1))
        shown = 0
        while True:
            if self._follow and not self._begun(ref, attempt):
                yield Waiting(f"waiting for attempt {attempt} of {ref} to start")
                await self._until(partial(self._begun, ref, attempt))
            if attempt > (last := self._attempts(ref)):
                status = self._task_status(ref)
                yield Absent(
                    f"the last attempt of {ref} is {last}" if last else f"{ref} has no log: {describe_status(status)}"
                )
                return
            check, is_airflow = self._check(ref, attempt), bool((task := self._graph.task(ref.task)) and task.airflow)
            if not (is_airflow and shown):
                yield Heading(str(ref), attempt, 0 if is_airflow else check, self._alone)
            for each in await self._checks_of_airflow(ref, attempt, shown) if is_airflow else [check]:
                async for piece in self._attempt(ref, attempt, each, from_store=not (is_airflow and shown)):
                    yield piece
                shown, check = each + 1, max(check, each)
            if self._every_attempt and not self._only and attempt < last:
                attempt, shown = attempt + 1, 0
                continue
            if not self._follow or (self._only and not (check or is_airflow)):
                return
            await self._until(partial(self._moved_on, ref, attempt, check))
            if self._check(ref, attempt) > check:
                continue
            if self._only or (self._task_status(ref).get("phase") in FINISHED and self._attempts(ref) == attempt):
                return
            attempt, shown = attempt + 1, 0

    async def _checks_of_airflow(self, ref: TaskRef, attempt: int, first: int) -> list[int]:
        """The pods whose logs make up an `airflow` attempt's. The store has all up to its own last one."""
        await self._find(ref, attempt)
        stored, owner = self._stored.get((ref, attempt)), (self._run["metadata"]["name"], self._run["metadata"]["uid"])
        first = first or (stored.record.get("check", 0) if stored else 0)
        jobs = (key[0] or "" for key in self._pods if len(key) == 1)
        found = {check_of(job, *owner, ref.task, attempt, ref.map_index) or 0 for job in jobs}
        # A pod that has yet to start has no log.
        is_current = self._attempts(ref) == attempt
        last = self._check(ref, attempt) - (not self._begun(ref, attempt)) if is_current else max(found, default=0)
        checks = [first, *sorted(each for each in found if first < each <= last)]
        return checks[-1:] if self._tail else checks

    async def _attempt(self, ref: TaskRef, attempt: int, check: int, *, from_store: bool) -> AsyncGenerator[Piece]:
        label, task = names.label_value(ref.task), self._graph.task(ref.task)
        key: tuple[str | None, ...] = label, None if ref.map_index is None else str(ref.map_index), str(attempt)
        if check or (task and task.airflow):
            # The next check may already have a pod.
            key = (JobKey(Stored.of(RUN, self._run), ref.task, attempt, ref.map_index, check).name,)
        stored = self._stored.get((ref, attempt))
        may_be_on_worker = bool(task and task.workers and not (task.wait or check or key in self._pods))
        # One request to a worker gives the logs of thousands of attempts, where the store needs one for each.
        kept = await self._on_worker(ref, attempt) if may_be_on_worker and not self._alone else None
        is_whole = kept and "gap" not in kept.record
        if not is_whole and ((task and task.wait) or not (stored and stored.record.get("complete"))):
            await self._find(ref, attempt, pods=key not in self._pods or bool(task and task.wait))
        now = f"; the task is {describe_status(self._task_status(ref))}" if attempt == self._attempts(ref) else ""
        pod, stored = self._pods.get(key), self._stored.get((ref, attempt))
        if stored and check and (pod or self._follow) and stored.record.get("check") != check:
            stored = None
        if stored and not from_store:
            stored = None
        if task and task.wait and task.wait.may_share and now and not (pod or stored or check):
            yield Absent(f"{ref} has no log of its own, since built-in sensors share a checker{now}")
            return
        if may_be_on_worker and not is_whole:
            has_other = pod or (stored and stored.record.get("complete") and stored.size)
            kept = None if has_other else await self._on_worker(ref, attempt)
        if not (pod or stored or kept or self._begun(ref, attempt)):
            yield Absent(f"{ref} has no pod yet{now}")
            return
        about = self._cluster, self._run, ref, attempt
        log = WorkerAttemptLog(*about, kept, stored) if kept else AttemptLog(*about, pod, stored)
        # A worker may report a result a moment before the last lines are in its log.
        follow = self._follow and (bool(kept) or not self._over(ref, attempt))
        async with aclosing(self._pieces(log, follow=follow, now=now)) as pieces:
            async for piece in pieces:
                yield piece

    async def _pieces(
        self, log: AttemptLog | WorkerAttemptLog, *, follow: bool, now: str = ""
    ) -> AsyncGenerator[Piece]:
        try:
            async with aclosing(log.read(follow=follow, tail=self._tail)) as pieces:
                async for piece in pieces:
                    yield piece
        except NoLog as missing:
            yield Absent(f"{missing}{now}", lost=True)

    async def _on_worker(self, ref: TaskRef, attempt: int) -> KeptLog | None:
        if not ((kept := self._workers.kept(ref, attempt)) and kept.record["complete"]):
            number = self._task_status(ref).get("worker") if attempt == self._attempts(ref) else None
            await self._workers.look(self._run, number)
            if number and self._follow and not self._workers.kept(ref, attempt):
                await self._workers.wait_for(ref, attempt, number)
        return self._workers.kept(ref, attempt)

    async def _find(self, ref: TaskRef | None = None, attempt: int | None = None, *, pods: bool = True) -> None:
        listing = list_pods(self._cluster, self._run, ref, attempt) if pods else asyncio.sleep(0, [])
        found, stored = await asyncio.gather(listing, stored_attempts(self._cluster, self._run, ref))
        for pod in found:
            key = map(pod["metadata"]["labels"].get, (names.TASK_LABEL, names.INDEX_LABEL, names.ATTEMPT_LABEL))
            jobs = ((owner["name"],) for owner in pod["metadata"].get("ownerReferences", ()))
            self._pods |= dict.fromkeys((tuple(key), *jobs), pod["metadata"])
        for each in stored or ():
            self._stored[TaskRef(each.attempt.task, each.attempt.map_index), each.attempt.number] = each

    async def _until(self, condition: Callable[[], bool]) -> None:
        while self._follow and not finished(self._run) and not condition():
            self._run = await anext(self._changes)

    @property
    def _status(self) -> RunStatus:
        status: RunStatus = self._run.get("status", {})
        return status

    def _task_status(self, ref: TaskRef) -> TaskStatus:
        return status_of(ref, self._status)

    def _has_pod(self, ref: TaskRef) -> bool:
        task = self._graph.task(ref.task)
        return task is None or task.has_pod

    def _is_mapped(self, ref: TaskRef) -> bool:
        task = self._graph.task(ref.task)
        return ref.map_index is None and (task.is_mapped if task else "count" in self._task_status(ref))

    def _podless(self, ref: TaskRef) -> str:
        status, task = self._task_status(ref), self._graph.task(ref.task)
        if task and task.run and (child := status.get("childRun") or status.get("output")):
            return f"{ref} has no pod; it started another run: tidemill logs {child}"
        return f"{ref} has no pod, so no log; it is {describe_status(status)}"

    def _attempts(self, ref: TaskRef) -> int:
        return self._task_status(ref).get("attempt", 0)

    def _check(self, ref: TaskRef, attempt: int) -> int:
        return self._task_status(ref).get("check", 0) if self._attempts(ref) == attempt else 0

    def _begun(self, ref: TaskRef, attempt: int) -> bool:
        """Whether the attempt's container has started or never will, or a `forEach` task has its items."""
        status = self._task_status(ref)
        if status.get("phase") == "Waiting":
            started = "resume" in status or ("check" in status and ("startedAt" in status or "nextCheckAt" in status))
        else:
            started = status.get("phase") != "Starting"
        return "count" in status or (status.get("attempt") == attempt and started) or self._over(ref, attempt)

    def _over(self, ref: TaskRef, attempt: int) -> bool:
        phase, attempts = self._task_status(ref).get("phase"), self._attempts(ref)
        return phase in FINISHED or attempts > attempt or (attempts == attempt and phase == "Retrying")

    def _moved_on(self, ref: TaskRef, attempt: int, check: int) -> bool:
        return self._over(ref, attempt) or (self._check(ref, attempt) > check and self._begun(ref, attempt))
