"""`tidemill why`: following what holds a workflow, a run or a task to its root cause.

It follows `reason` and `waitingFor`. A status's `message` is only quoted, so the engine may reword it.
"""

import shlex
from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime
from functools import partial

from tidemill.api.base import Json, WaitingFor
from tidemill.api.kinds import DATASET, POOL, RUN, WORKFLOW, Kind
from tidemill.api.reasons import Reason
from tidemill.api.run import FINISHED, RunStatus
from tidemill.api.task import Task
from tidemill.api.task_status import TaskStatus
from tidemill.api.workflow import written_status
from tidemill.client.advice import advice_for
from tidemill.client.cluster import Cluster
from tidemill.client.explanation import Explanation, no_operator, overdue, refusal, unstored
from tidemill.client.graph import Graph
from tidemill.client.hints import worker_hints
from tidemill.client.lookup import find_run, find_subject, latest_among, latest_run
from tidemill.client.presence import absent_operator
from tidemill.client.runs import finished, list_pods, list_runs, phase_of, run_graph, worker_pods
from tidemill.client.server_wait import TRANSFERRING, awaited_server
from tidemill.client.stored import is_pruned, named_run
from tidemill.client.tasks import refs_where, resolve, start_deadline, status_of
from tidemill.engine.cluster.adoption import is_half_restored
from tidemill.engine.cluster.stored import Stored
from tidemill.engine.common.status import find_condition
from tidemill.engine.task.state import TaskState, classify, is_pending
from tidemill.engine.task.table import TaskRef
from tidemill.kube.errors import ApiError

_QUOTA = Kind("ResourceQuota", "v1", "resourcequotas")
_MOST_BRANCHES, _MOST_FOLLOWED = 5, 60

Inquiry = Callable[[], Awaitable[Explanation]]


async def explain(
    cluster: Cluster, subject: str | Json, task: str | None, now: datetime, graph: Graph | None = None
) -> Explanation:
    """Explain the run of this name, or else the workflow. With a task, a workflow stands for its latest run.

    A caller that has the run's `graph` spares compiling it again.
    """
    found = await find_subject(cluster, subject) if isinstance(subject, str) else subject
    answer = await _follow(cluster, found, task, now, graph)
    answer.causes += worker_hints(found.get("status", {}), now)
    if answer.state not in FINISHED and (absent := await absent_operator(cluster, now)):
        answer.causes = [*(each for each in answer.causes if each.kind != absent.kind), absent]
    return answer


async def _follow(cluster: Cluster, found: Json, task: str | None, now: datetime, graph: Graph | None) -> Explanation:
    inquirer = _Inquirer(cluster, now)
    if found["kind"] == RUN.name:
        return await inquirer.run(found, task, graph)
    if task is None:
        return await inquirer.workflow(found)
    name = found["metadata"]["name"]
    return await inquirer.run(await latest_run(cluster, name) or await find_run(cluster, name), task)


class _Inquirer:
    """Builds the tree of explanations for one question, and remembers what it has already followed."""

    def __init__(self, cluster: Cluster, now: datetime) -> None:
        self._cluster, self._now = cluster, now
        self._followed: set[tuple[str, ...]] = set()
        self._advised: set[tuple[str, str]] = set()
        self._all_runs: list[Json] | None = None

    async def workflow(self, workflow: Json, *, about_past: bool = False, dated: str = "") -> Explanation:
        name, status = workflow["metadata"]["name"], written_status(workflow)
        ready = find_condition(status, "Ready") or {}
        state = "NotReady" if ready.get("status") == "False" else "Held" if "reason" in status else "Ready"
        answer = Explanation(
            "workflow", name, state if status else "", status.get("reason", ""), status.get("message", "")
        )
        if not self._is_new("workflow", name, dated):
            answer.message = answer.message or "see above"
            return answer
        if status.get("observedGeneration") != workflow["metadata"]["generation"]:
            unseen = no_operator(f"it has not seen the workflow{' since its last edit' if status else ''}")
            answer.causes = refusal(status) or [unseen]
            return answer
        if answer.reason == Reason.RESTORED:
            answer.cure = f"tidemill resume {name}"
        elif answer.reason == Reason.WAITING_FOR_DATASETS:
            answer.causes = await self._awaited(status.get("waitingFor", {}))
        elif not answer.reason and "nextRunAt" in status:
            answer.message = f"its next run is due at {status['nextRunAt']}"
            answer.causes = overdue(status["nextRunAt"], "a run was due", self._now)
        elif not answer.reason and "schedule" in status:
            answer.message = f"no further run is due by its schedule ({status['schedule']})"
        elif not answer.reason:
            answer.message = "it has no schedule, so it runs only on request"
            answer.cure = f"tidemill run {name}{dated}"
        self._advise(answer, name=name)
        runs = await list_runs(self._cluster, name)
        latest = await latest_among(self._cluster, name, workflow, runs)
        blocking = [run for run in runs if not finished(run)] or [
            run for run in filter(None, [latest]) if about_past or run["status"]["phase"] != "Succeeded"
        ]
        if any(not finished(run) for run in blocking) and not answer.reason:
            answer.cure = ""
        answer.causes += await self._branches([partial(self.run, run) for run in blocking], "runs")
        answer.causes += [*refusal(status), *unstored(status)]
        return answer

    async def run(self, run: Json, task: str | None = None, graph: Graph | None = None) -> Explanation:
        name, status = run["metadata"]["name"], run.get("status", {})
        answer = Explanation(
            "run", name, status.get("phase", "Queued"), status.get("reason", ""), status.get("message", "")
        )
        if is_half_restored(run):
            answer.message, answer.cure = (
                "the server has begun to bring it back from the store",
                f"tidemill rerun {name}",
            )
            return answer
        if not status or (refusal(status) and "phase" not in status):
            answer.causes = refusal(status) or [no_operator("it has not seen the run")]
            return answer
        if task is None and not self._is_new("run", name):
            answer.message = answer.message or "see above"
            return answer
        graph = graph or await run_graph(self._cluster, run)
        refs = resolve(task, graph, status) if task is not None else _blocking(graph, status)
        if answer.state == "Queued":
            answer.causes = await self._before_start(run, answer.reason)
        else:
            answer.causes = await self._tasks(run, graph, refs)
        if answer.reason == Reason.TASK_FAILED:
            answer.message, answer.cure = "", f"tidemill rerun {name}"
        self._advise(answer, run=name, name=run["spec"]["workflow"])
        if refused := refusal(status):
            answer.causes += refused
        elif (
            "stopping" not in status and not is_pruned(run) and (requests := list(Stored.of(RUN, run).request_arrivals))
        ):
            answer.causes.append(no_operator(f"it has not answered the request {requests[0]}"))
        return answer

    async def _before_start(self, run: Json, reason: str) -> list[Explanation]:
        name = run["spec"]["workflow"]
        if reason == Reason.MAX_ACTIVE_RUNS:
            holders = [each for each in await list_runs(self._cluster, name) if phase_of(each) == "Running"]
            return await self._branches([partial(self.run, each) for each in holders], "runs")
        return overdue(run["status"]["logicalDate"], "it was due", self._now) if reason == Reason.FUTURE_DATE else []

    async def _tasks(self, run: Json, graph: Graph, refs: Sequence[TaskRef]) -> list[Explanation]:
        inquiries = [partial(self._task, run, graph, ref) for ref in refs]
        return await self._branches(inquiries, "tasks", f"tidemill status {run['metadata']['name']}")

    async def _task(self, run: Json, graph: Graph, ref: TaskRef) -> Explanation:
        status, name = run["status"], run["metadata"]["name"]
        task, task_status = graph.task(ref.task), status_of(ref, status)
        answer = Explanation(
            "task",
            str(ref),
            task_status.get("phase", "Pending"),
            task_status.get("reason", ""),
            task_status.get("message", ""),
        )
        if not self._is_new("task", name, str(ref)):
            return answer
        if "instances" in task_status and (instances := list(refs_where(_is_blocking, ref.task, task_status))):
            fate = "failed" if answer.state == "Failed" else "failed or are unfinished"
            answer.message = f"{len(instances):,} of its {task_status['count']:,} items {fate}"
            answer.causes = await self._tasks(run, graph, instances)
        elif _follows_upstream(task_status):
            answer.message = answer.message or "it waits for the tasks before it"
            answer.causes = await self._tasks(run, graph, _roots(graph, status, ref))
        elif answer.reason == Reason.MAX_ACTIVE_TASKS:
            answer.causes = await self._tasks(run, graph, _executing(status))
        elif answer.reason == Reason.WORKERS_BUSY:
            granted = (each for each in _executing(status) if "worker" in status_of(each, status))
            running_first = sorted(granted, key=lambda each: status_of(each, status)["phase"] != "Running")
            answer.causes = await self._tasks(run, graph, running_first)
        elif answer.reason == Reason.PARALLELISM:
            holders = refs_where(_has_a_place, ref.task, status["tasks"][ref.task])
            answer.causes = await self._tasks(run, graph, list(holders))
        else:
            answer.causes = await self._outside(run, task, ref, task_status)
        if _log_tells(task, task_status):
            answer.cure = f"tidemill logs {name} {ref if ref.map_index is None else repr(str(ref))}"
        if "instances" not in task_status:
            self._advise(answer, run=name, task=str(ref), name=ref.task)
        if answer.advice and (deadline := start_deadline(task, task_status)):
            answer.advice += f" The attempt fails unless it has started by {deadline}."
        if classify(task_status) is TaskState.DEFERRED:
            answer.message = f"{answer.message or 'not yet'}; it holds no pod until {task_status['nextCheckAt']}"
        if answer.state == "Running" and not answer.message and "startedAt" in task_status:
            answer.message = f"since {task_status['startedAt']}"
        return answer

    async def _outside(self, run: Json, task: Task | None, ref: TaskRef, status: TaskStatus) -> list[Explanation]:
        """What a task that has been reached waits for, outside its run."""
        reason, awaited = status.get("reason"), status.get("waitingFor") or _implied(task, status)
        if causes := await self._awaited(awaited, ref.task if reason == Reason.DEPENDS_ON_PAST else None):
            return causes
        if "until" in awaited:
            return overdue(awaited["until"], "its wait ended", self._now)
        if _is_executing(status) and (not reason or reason in TRANSFERRING):
            return await self._in_pod(run, ref, status)
        return overdue(status.get("retryAt") or status.get("nextCheckAt"), "its next try was due", self._now)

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

    async def _in_pod(self, run: Json, ref: TaskRef, status: TaskStatus) -> list[Explanation]:
        try:
            if "worker" in status:
                pods = await worker_pods(self._cluster, run, status["worker"]) if "startedAt" in status else []
            else:
                pods = await list_pods(self._cluster, run, ref, status.get("attempt"))
        except ApiError:
            return []
        containers = pods[-1]["status"].get("containerStatuses", ()) if pods else ()
        ends = [each["state"].get("terminated", {}).get("finishedAt") for each in containers]
        if ends and all(ends):
            return overdue(max(ends), "the task's pod ended", self._now)
        return await awaited_server(self._cluster, pods[-1], status) if pods else []

    async def _pool(self, name: str) -> Explanation:
        pool = await self._find(POOL, name) or {}
        used, slots = pool.get("status", {}).get("used", 0), pool.get("spec", {}).get("slots", 0)
        answer = Explanation("pool", name, "Full", Reason.POOL_FULL, f"{used} of {slots} slots are in use")
        if not self._is_new("pool", name):
            return answer
        if self._all_runs is None:
            self._all_runs = await list_runs(self._cluster)
        holders = [
            partial(self._holder, run, name)
            for run in self._all_runs
            if any(use["pool"] == name and not use["waiting"] for use in run.get("status", {}).get("pools", ()))
        ]
        answer.causes = await self._branches(holders, "runs")
        if not holders:
            answer.message += "; pods of a deleted run hold them, or other tasks are ahead in the line"
        return answer

    async def _holder(self, run: Json, pool: str) -> Explanation:
        graph = await run_graph(self._cluster, run)
        refs = [ref for ref in _executing(run["status"]) if (task := graph.task(ref.task)) and task.pool == pool]
        slots = sum(use["slots"] for use in run["status"]["pools"] if use["pool"] == pool and not use["waiting"])
        tasks = await self._tasks(run, graph, refs)
        return Explanation("run", run["metadata"]["name"], phase_of(run), "HoldsSlots", f"holds {slots}", causes=tasks)

    async def _dataset(self, name: str, dated: str) -> Explanation:
        status = (await self._find(DATASET, name) or {}).get("status", {})
        last = f"its last event came at {status['updatedAt']}" if "updatedAt" in status else "it has had no event"
        answer = Explanation("dataset", name, "Awaited", "NoNewEvent", last)
        if not status.get("producers"):
            answer.message += ", and no workflow has it as an outlet"
            answer.cure = f"tidemill emit {name}{dated}"
        elif self._is_new("dataset", name, dated):
            answer.causes = await self._branches(
                [partial(self._producer, each, dated) for each in status["producers"]], "workflows"
            )
        return answer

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
        """An object that the user may not read ends only its own branch of the explanation."""
        try:
            return await (named_run(self._cluster, name) if kind is RUN else self._cluster.find(kind, name))
        except ApiError as error:
            if error.code != 403:
                raise
            return None

    def _advise(self, answer: Explanation, **names: str) -> None:
        """Each reason gets its advice once, unless the cure says the same."""
        if (answer.kind, answer.reason) not in self._advised:
            self._advised.add((answer.kind, answer.reason))
            advice = advice_for(answer.kind, answer.reason, **names)
            answer.advice = "" if answer.cure and answer.cure in advice else advice

    def _is_new(self, *subject: str) -> bool:
        """Each subject is followed once, since workflows may wait for each other."""
        new = subject not in self._followed and len(self._followed) < _MOST_FOLLOWED
        self._followed.add(subject)
        return new


def _implied(task: Task | None, status: TaskStatus) -> WaitingFor:
    """What a task waits for by its other fields. A status near its size limit has dropped `waitingFor`."""
    if "childRun" in status:
        return {"kind": "WorkflowRun", "names": [status["childRun"]]}
    if status.get("reason") == Reason.POOL_FULL and task and task.pool:
        return {"kind": "Pool", "names": [task.pool]}
    return {}


def _log_tells(task: Task | None, status: TaskStatus) -> bool:
    """Whether the pod's log says more than the status: the command failed, or a `poke` sensor is still checking."""
    if status.get("reason") == Reason.NOT_YET and task and task.wait:
        return task.wait.mode == "poke" and "startedAt" in status
    has_raised = status.get("reason") == Reason.AIRFLOW_EXCEPTION
    return status.get("phase") in ("Failed", "Retrying") and ("exitCode" in status or has_raised)


def _full_quota(quota: Json) -> Explanation:
    used, hard = (quota.get("status", {}).get(field, {}) for field in ("used", "hard"))
    usage = ", ".join(f"{resource} {used.get(resource, 0)} of {limit}" for resource, limit in hard.items())
    cure = "wait for other pods to end, or raise the quota"
    return Explanation("quota", quota["metadata"]["name"], "Full", "Quota", usage, cure)


def _follows_upstream(status: TaskStatus) -> bool:
    """Whether a task's state follows from those of its upstream tasks."""
    return is_pending(status) or status.get("reason") in (Reason.TRIGGER_RULE, Reason.COUNTERPART)


def _blocking(graph: Graph, status: RunStatus) -> list[TaskRef]:
    """The tasks that keep a run from ending, or that failed it."""
    statuses = status.get("tasks", {})
    own = [name for name in graph.tasks if name in statuses and not _follows_upstream(statuses[name])]
    failed = [name for name in own if statuses[name]["phase"] == "Failed"]
    return [TaskRef(name) for name in (*(name for name in own if statuses[name]["phase"] not in FINISHED), *failed)]


def _is_blocking(status: TaskStatus) -> bool:
    return status["phase"] == "Failed" or status["phase"] not in FINISHED


def _executing(status: RunStatus) -> list[TaskRef]:
    """The tasks and task instances that count toward `maxActiveTasks` and hold their pool's slots."""
    statuses = status.get("tasks", {})
    return [ref for name, task_status in statuses.items() for ref in refs_where(_is_executing, name, task_status)]


def _is_executing(status: TaskStatus) -> bool:
    return classify(status) is TaskState.EXECUTING


def _has_a_place(status: TaskStatus) -> bool:
    """Whether an instance counts toward its task's `parallelism`."""
    is_idle = classify(status) in (TaskState.PENDING, TaskState.DEFERRED, TaskState.RETRYING, TaskState.FINISHED)
    return not is_idle and status.get("reason") != Reason.PARALLELISM


def _roots(graph: Graph, status: RunStatus, ref: TaskRef) -> list[TaskRef]:
    """The nearest upstream tasks of `ref` that have a cause of their own."""
    phase = status_of(ref, status).get("phase")
    blamed = {"UpstreamFailed": ("Failed", "UpstreamFailed", "Cancelled"), "Skipped": tuple(FINISHED - {"Succeeded"})}
    roots, queue, seen = list[TaskRef](), [ref], {ref}
    for current in queue:
        task = graph.task(current.task)
        for name in graph.upstream.get(current.task, ()):
            before = TaskRef(name, current.map_index if task and task.depends_on_each == name else None)
            task_status = status_of(before, status)
            is_blamed = (
                task_status.get("phase") in blamed[phase]
                if phase in blamed
                else task_status.get("phase") not in FINISHED
            )
            if before not in seen and (is_blamed or name not in graph.tasks):
                seen.add(before)
                (queue if _follows_upstream(task_status) else roots).append(before)
    return roots
