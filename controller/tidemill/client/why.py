"""Following what holds a workflow, a run or a task to its root."""

import shlex
from collections.abc import Awaitable, Callable, Iterator, Sequence
from datetime import datetime
from functools import partial

from tidemill.api.base import Json, WaitingFor
from tidemill.api.kinds import DATASET, POOL, RUN, WORKFLOW, Kind
from tidemill.api.reasons import Reason
from tidemill.api.run import FINISHED, RunStatus
from tidemill.api.task import Task
from tidemill.api.task_status import TaskStatus
from tidemill.client.cluster import Cluster
from tidemill.client.explanation import Explanation, no_operator, overdue
from tidemill.client.graph import Graph
from tidemill.client.presence import absent_operator
from tidemill.client.runs import find_run, find_subject, finished, list_pods, list_runs, run_graph
from tidemill.client.units import Ref, resolve
from tidemill.engine.cluster.stored import Stored
from tidemill.engine.common.status import find_condition
from tidemill.engine.jobs.attempt import ACTIVE
from tidemill.engine.run.requests import unanswered
from tidemill.engine.task import for_each
from tidemill.kube.errors import ApiError

_QUOTA = Kind("ResourceQuota", "v1", "resourcequotas")
_MOST_BRANCHES, _MOST_FOLLOWED = 5, 60

Inquiry = Callable[[], Awaitable[Explanation]]


async def explain(cluster: Cluster, name: str, task: str | None, now: datetime) -> Explanation:
    """Of the run of this name, or else the workflow. With a task, a workflow stands for its latest run."""
    cause = await _follow(cluster, name, task, now)
    if cause.state not in FINISHED and (absent := await absent_operator(cluster, now)):
        cause.causes = [*(each for each in cause.causes if each.kind != absent.kind), absent]
    return cause


async def _follow(cluster: Cluster, name: str, task: str | None, now: datetime) -> Explanation:
    found, inquirer = await find_subject(cluster, name), _Inquirer(cluster, now)
    if task is None:
        return await (inquirer.run(found) if found["kind"] == RUN.name else inquirer.workflow(found))
    if found["kind"] != RUN.name:
        name = found["metadata"]["name"]
        found = (await list_runs(cluster, name) or [await find_run(cluster, name)])[-1]
    return await inquirer.run(found, task)


class _Inquirer:
    def __init__(self, cluster: Cluster, now: datetime) -> None:
        self._cluster, self._now = cluster, now
        self._followed: set[tuple[str, ...]] = set()
        self._all_runs: list[Json] | None = None

    async def workflow(self, workflow: Json, *, about_past: bool = False, dated: str = "") -> Explanation:
        name, status = workflow["metadata"]["name"], workflow.get("status", {})
        ready = find_condition(status, "Ready") or {}
        state = "NotReady" if ready.get("status") == "False" else "Held" if "reason" in status else "Ready"
        cause = Explanation(
            "workflow", name, state if status else "", status.get("reason", ""), status.get("message", "")
        )
        if not self._is_new("workflow", name, dated):
            cause.message = cause.message or "see above"
            return cause
        if status.get("observedGeneration") != workflow["metadata"]["generation"]:
            cause.causes = [no_operator(f"it has not seen the workflow{' since its last edit' if status else ''}")]
            return cause
        if cause.reason == Reason.RESTORED:
            cause.cure = f"tidemill resume {name}"
        elif cause.reason == Reason.WAITING_FOR_DATASETS:
            cause.causes = await self._awaited(status.get("waitingFor", {}))
        elif not cause.reason and "nextRunAt" in status:
            cause.message = f"its next run is due at {status['nextRunAt']}"
            cause.causes = overdue(status["nextRunAt"], "a run was due", self._now)
        elif not cause.reason and "schedule" in status:
            cause.message = f"no further run is due by its schedule ({status['schedule']})"
        elif not cause.reason:
            cause.message = "it has no schedule, so it runs only on request"
            cause.cure = f"tidemill run {name}{dated}"
        runs = await list_runs(self._cluster, name)
        telling = [run for run in runs if not finished(run)] or [
            run for run in runs[-1:] if about_past or run["status"]["phase"] != "Succeeded"
        ]
        if any(not finished(run) for run in telling) and not cause.reason:
            cause.cure = ""
        cause.causes += await self._branches([partial(self.run, run) for run in telling], "runs")
        return cause

    async def run(self, run: Json, task: str | None = None) -> Explanation:
        name, status = run["metadata"]["name"], run.get("status", {})
        cause = Explanation(
            "run", name, status.get("phase", "Queued"), status.get("reason", ""), status.get("message", "")
        )
        if not status:
            cause.causes = [no_operator("it has not seen the run")]
            return cause
        if task is None and not self._is_new("run", name):
            cause.message = cause.message or "see above"
            return cause
        graph = await run_graph(self._cluster, run)
        refs = resolve(task, graph, status) if task is not None else _telling(graph, status)
        if cause.state == "Queued":
            cause.causes = await self._before_start(run, cause.reason)
        else:
            cause.causes = await self._tasks(run, graph, refs)
        if cause.reason == Reason.TASK_FAILED:
            cause.message, cause.cure = "", f"tidemill rerun {name}"
        if "stopping" not in status and (requests := unanswered(Stored.of(RUN, run))):
            cause.causes.append(no_operator(f"it has not answered the request {requests[0]}"))
        return cause

    async def _before_start(self, run: Json, reason: str) -> list[Explanation]:
        name = run["spec"]["workflow"]
        if reason == Reason.MAX_ACTIVE_RUNS:
            holders = [each for each in await list_runs(self._cluster, name) if _phase(each) == "Running"]
            return await self._branches([partial(self.run, each) for each in holders], "runs")
        return overdue(run["status"]["logicalDate"], "it was due", self._now) if reason == Reason.FUTURE_DATE else []

    async def _tasks(self, run: Json, graph: Graph, refs: Sequence[Ref]) -> list[Explanation]:
        inquiries = [partial(self._task, run, graph, ref) for ref in refs]
        return await self._branches(inquiries, "tasks", f"tidemill status {run['metadata']['name']}")

    async def _task(self, run: Json, graph: Graph, ref: Ref) -> Explanation:
        status, name = run["status"], run["metadata"]["name"]
        task, state = graph.task(ref.task), ref.state(status)
        cause = Explanation(
            "task", str(ref), state.get("phase", "Pending"), state.get("reason", ""), state.get("message", "")
        )
        if not self._is_new("task", name, str(ref)):
            return cause
        if ref.position is None and (instances := _telling_instances(ref.task, state)):
            fate = "failed" if cause.state == "Failed" else "failed or are unfinished"
            cause.message = f"{len(instances):,} of its {state['count']:,} items {fate}"
            cause.causes = await self._tasks(run, graph, instances)
        elif _defers(state):
            cause.message = cause.message or "it waits for the tasks before it"
            cause.causes = await self._tasks(run, graph, _roots(graph, status, ref))
        elif cause.reason == Reason.MAX_ACTIVE_TASKS:
            cause.causes = await self._tasks(run, graph, list(_active(status)))
        else:
            cause.causes = await self._outside(run, task, ref, state)
        if _log_tells(task, state):
            cause.cure = f"tidemill logs {name} {ref if ref.position is None else repr(str(ref))}"
        if cause.state == "Running" and not cause.message and "startedAt" in state:
            cause.message = f"since {state['startedAt']}"
        return cause

    async def _outside(self, run: Json, task: Task | None, ref: Ref, state: TaskStatus) -> list[Explanation]:
        """What a task that has been reached waits for, outside its run."""
        reason, awaited = state.get("reason"), state.get("waitingFor") or _implied(task, state)
        if causes := await self._awaited(awaited, ref.task if reason == Reason.DEPENDS_ON_PAST else None):
            return causes
        if "until" in awaited:
            return overdue(awaited["until"], "its wait ended", self._now)
        if state["phase"] in ACTIVE and not reason:
            return overdue(await self._pod_end(run, ref, state), "the task's pod ended", self._now)
        return overdue(state.get("retryAt") or state.get("nextCheckAt"), "its next try was due", self._now)

    async def _awaited(self, awaited: WaitingFor, task: str | None = None) -> list[Explanation]:
        """Follow a `waitingFor` to the objects that it names, and in a run to `task` if one is given."""
        # A cure needs this option if a run or an event of any other date would not end the wait.
        dated = f" --logical-date {shlex.quote(awaited['logicalDate'])}" if "logicalDate" in awaited else ""
        match awaited:
            case {"kind": "Dataset", "names": names}:
                return await self._branches([partial(self._dataset, name, dated) for name in names], "datasets")
            case {"kind": "Pool", "names": [name]}:
                return [await self._pool(name)]
            case {"kind": "Workflow", "names": [name]} if workflow := await self._find(WORKFLOW, name):
                return [await self.workflow(workflow, about_past=True, dated=dated)]
            case {"kind": "WorkflowRun", "names": [name]} if run := await self._find(RUN, name):
                return [await self.run(run, task)]
            case {"kind": "ResourceQuota", "names": [name]} if quota := await self._find(_QUOTA, name):
                return [_full_quota(quota)]
        return []

    async def _pod_end(self, run: Json, ref: Ref, state: TaskStatus) -> str | None:
        try:
            pods = await list_pods(self._cluster, run, ref, state.get("attempt"))
        except ApiError:
            return None
        containers = pods[-1]["status"].get("containerStatuses", ()) if pods else ()
        ends = [each["state"].get("terminated", {}).get("finishedAt") for each in containers]
        return max(ends) if ends and all(ends) else None

    async def _pool(self, name: str) -> Explanation:
        pool = await self._find(POOL, name) or {}
        used, slots = pool.get("status", {}).get("used", 0), pool.get("spec", {}).get("slots", 0)
        cause = Explanation("pool", name, "Full", "PoolFull", f"{used} of {slots} slots are in use")
        if not self._is_new("pool", name):
            return cause
        if self._all_runs is None:
            self._all_runs = await list_runs(self._cluster)
        holders = [
            partial(self._holder, run, name)
            for run in self._all_runs
            if any(use["pool"] == name and not use["waiting"] for use in run.get("status", {}).get("pools", ()))
        ]
        cause.causes = await self._branches(holders, "runs")
        if not holders:
            cause.message += "; pods of a deleted run hold them, or other tasks are ahead in the line"
        return cause

    async def _holder(self, run: Json, pool: str) -> Explanation:
        graph = await run_graph(self._cluster, run)
        refs = [ref for ref in _active(run["status"]) if (task := graph.task(ref.task)) and task.pool == pool]
        slots = sum(use["slots"] for use in run["status"]["pools"] if use["pool"] == pool and not use["waiting"])
        tasks = await self._tasks(run, graph, refs)
        return Explanation("run", run["metadata"]["name"], _phase(run), "HoldsSlots", f"holds {slots}", causes=tasks)

    async def _dataset(self, name: str, dated: str) -> Explanation:
        status = (await self._find(DATASET, name) or {}).get("status", {})
        last = f"its last event came at {status['updatedAt']}" if "updatedAt" in status else "it has had no event"
        cause = Explanation("dataset", name, "Awaited", "NoNewEvent", last)
        if not status.get("producers"):
            cause.message += ", and no workflow has it as an outlet"
            cause.cure = f"tidemill emit {name}{dated}"
        elif self._is_new("dataset", name, dated):
            cause.causes = await self._branches(
                [partial(self._producer, each, dated) for each in status["producers"]], "workflows"
            )
        return cause

    async def _producer(self, name: str, dated: str) -> Explanation:
        workflow = await self._find(WORKFLOW, name)
        if workflow is None:
            return Explanation("workflow", name, message="it cannot be read")
        return await self.workflow(workflow, dated=dated)

    async def _branches(self, inquiries: Sequence[Inquiry], noun: str, cure: str = "") -> list[Explanation]:
        causes = [await inquire() for inquire in inquiries[:_MOST_BRANCHES]]
        more = len(inquiries) - len(causes)
        return [*causes, Explanation("…", "", message=f"{noun} not shown: {more:,}", cure=cure)] if more else causes

    async def _find(self, kind: Kind, name: str) -> Json | None:
        """What this user may not read ends only that branch."""
        try:
            return await self._cluster.find(kind, name)
        except ApiError as error:
            if error.code != 403:
                raise
            return None

    def _is_new(self, *subject: str) -> bool:
        """Each is followed once, since things may wait for each other."""
        new = subject not in self._followed and len(self._followed) < _MOST_FOLLOWED
        self._followed.add(subject)
        return new


def _implied(task: Task | None, state: TaskStatus) -> WaitingFor:
    """What a task waits for by its other fields. A status near its size limit has dropped `waitingFor`."""
    if "childRun" in state:
        return {"kind": "WorkflowRun", "names": [state["childRun"]]}
    if state.get("reason") == Reason.POOL_FULL and task and task.pool:
        return {"kind": "Pool", "names": [task.pool]}
    return {}


def _log_tells(task: Task | None, state: TaskStatus) -> bool:
    """Whether the pod's log says more than the status: the command failed, or a `poke` sensor is still checking."""
    if state.get("reason") == Reason.NOT_YET and task and task.wait:
        return task.wait.mode == "poke" and "startedAt" in state
    return state.get("phase") in ("Failed", "Retrying") and "exitCode" in state


def _full_quota(quota: Json) -> Explanation:
    used, hard = (quota.get("status", {}).get(field, {}) for field in ("used", "hard"))
    usage = ", ".join(f"{resource} {used.get(resource, 0)} of {limit}" for resource, limit in hard.items())
    cure = "wait for other pods to end, or raise the quota"
    return Explanation("quota", quota["metadata"]["name"], "Full", "Quota", usage, cure)


def _phase(run: Json) -> str:
    return str(run.get("status", {}).get("phase", "Queued"))


def _defers(state: TaskStatus) -> bool:
    """Its state follows from those of the tasks before it."""
    return not state or state.get("reason") in (Reason.TRIGGER_RULE, Reason.RERUN, Reason.COUNTERPART)


def _telling(graph: Graph, status: RunStatus) -> list[Ref]:
    """The tasks that keep a run from ending, or that failed it."""
    states = status.get("tasks", {})
    own = [name for name in graph.tasks if name in states and not _defers(states[name])]
    failed = [name for name in own if states[name]["phase"] == "Failed"]
    return [Ref(name) for name in (*(name for name in own if states[name]["phase"] not in FINISHED), *failed)]


def _telling_instances(task: str, state: TaskStatus) -> list[Ref]:
    """The instances that keep a task from ending, or that failed it."""
    spans = [
        span for span, each in for_each.ranges(state) if each["phase"] == "Failed" or each["phase"] not in FINISHED
    ]
    return [Ref(task, position) for position in sorted(position for span in spans for position in span)]


def _active(status: RunStatus) -> Iterator[Ref]:
    for name, state in status.get("tasks", {}).items():
        if "count" in state:
            yield from (
                Ref(name, at) for span, each in for_each.ranges(state) if each["phase"] in ACTIVE for at in span
            )
        elif state["phase"] in ACTIVE:
            yield Ref(name)


def _roots(graph: Graph, status: RunStatus, ref: Ref) -> list[Ref]:
    """The nearest tasks before this one that have a cause of their own."""
    phase = ref.state(status).get("phase")
    blamed = {"UpstreamFailed": ("Failed", "UpstreamFailed", "Cancelled"), "Skipped": tuple(FINISHED - {"Succeeded"})}
    roots, queue, seen = list[Ref](), [ref], {ref}
    for current in queue:
        task = graph.task(current.task)
        for name in graph.upstream.get(current.task, ()):
            before = Ref(name, current.position if task and task.depends_on_each == name else None)
            state = before.state(status)
            is_blamed = state.get("phase") in blamed[phase] if phase in blamed else state.get("phase") not in FINISHED
            if before not in seen and (is_blamed or name not in graph.tasks):
                seen.add(before)
                (queue if _defers(state) else roots).append(before)
    return roots
