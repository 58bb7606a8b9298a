"""The instances of a `forEach` task. Neighbours with the same status are stored as one range of indexes."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from tidemill.api.reasons import CopiedReason, Reason
from tidemill.api.run import FINISHED
from tidemill.api.task_status import TaskPhase, TaskStatus
from tidemill.engine.common.status import MAX_INLINE_BYTES, Cause, carried, set_reason, size_of, without
from tidemill.engine.common.value_fields import ITEMS_FIELDS, OutputFields, has_output, listed_output_fields
from tidemill.engine.jobs.verdict import in_phase
from tidemill.engine.task import trigger_rules
from tidemill.engine.task.state import is_pending

# Past 100 instances, finished ones lose their times and all but 20 their messages, so that they can share ranges.
_DETAILED_UP_TO, _MESSAGES_KEPT = 100, 20
UNFINISHED_PHASES: tuple[TaskPhase, ...] = ("Running", "Starting", "Retrying", "Waiting", "Queued")
# The task shows the first of these phases that an instance has.
_PRECEDENCE: tuple[TaskPhase, ...] = (*UNFINISHED_PHASES, "Failed", "Cancelled", "UpstreamFailed", "Succeeded")


def with_instances(status: TaskStatus) -> tuple[TaskStatus, ...]:
    """A task's own status, and then that of each range of its instances."""
    return status, *status.get("instances", {}).values()


def task_instances(status: TaskStatus) -> Iterable[tuple[Sequence[int | None], TaskStatus]]:
    """What has attempts, by map index: the instances of a task that has been expanded, or else the task itself."""
    return ranges(status) if "instances" in status else [((None,), status)]


def expansion_of(status: TaskStatus) -> TaskStatus:
    return carried(status, ("count", *ITEMS_FIELDS, "instances", "attempt"))


def cancelled(status: TaskStatus, cause: Cause | None) -> TaskStatus:
    """The status of an unfinished task, with or without instances, in a run that has ended."""
    ended = expansion_of(status) | in_phase(status, "Cancelled", cause)
    if "instances" in status:
        ended["instances"] = {
            indexes: each if each["phase"] in FINISHED else in_phase(each, "Cancelled", cause)
            for indexes, each in status["instances"].items()
        }
    return ended


def attempts_of(status: TaskStatus) -> TaskStatus:
    """What a task keeps of instances that it forgets, so that no later one inherits a Job or a child run."""
    highest = max(each.get("attempt", 0) for each in with_instances(status))
    return {"attempt": highest} if highest else {}


def ranges(status: TaskStatus) -> Iterator[tuple[range, TaskStatus]]:
    """The instances that have been reached."""
    for key, instance in status.get("instances", {}).items():
        first, _, last = key.partition("-")
        yield range(int(first), int(last or first) + 1), instance


def unpack(status: TaskStatus) -> list[TaskStatus]:
    """One status for each item. Equal ones are one object, so replace them rather than change them."""
    instances: list[TaskStatus] = [{}] * status.get("count", 0)
    for span, instance in ranges(status):
        instances[span.start : span.stop] = [instance] * len(span)
    return instances


def alike(instances: list[TaskStatus]) -> Iterator[tuple[range, TaskStatus]]:
    start = 0
    for instance, equal in groupby(instances):
        stop = start + len(list(equal))
        yield range(start, stop), instance
        start = stop


def pack(instances: list[TaskStatus]) -> dict[str, TaskStatus]:
    if len(instances) > _DETAILED_UP_TO:
        instances, messages = list(instances), Counter[str]()
        for span, instance in list(alike(instances)):
            phase = instance.get("phase")
            if phase in (*FINISHED, "Retrying") and ("finishedAt" in instance or "message" in instance):
                messages[phase] += phase in ("Failed", "Retrying")
                wordy = ("message", "waitingFor") if messages[phase] > _MESSAGES_KEPT else ()
                instances[span.start : span.stop] = [without(instance, ("startedAt", "finishedAt", *wordy))] * len(span)
    return {
        f"{span.start}-{span[-1]}" if len(span) > 1 else str(span.start): instance
        for span, instance in alike(instances)
        if instance
    }


def results_of(status: TaskStatus) -> int:
    """What downstream rules see of a task: its own result, or that of every instance."""
    results = trigger_rules.result_of(status.get("phase"))
    if "instances" in status and not is_pending(status):
        for instance in status["instances"].values():
            results |= trigger_rules.result_of(instance["phase"])
    return results


def summarise(status: TaskStatus, instances: list[TaskStatus], now: str) -> TaskStatus:
    """The task's own status, from those of its instances."""
    summary = carried(status, ("count", *ITEMS_FIELDS, "attempt", "startedAt"))
    counts: Counter[TaskPhase | None] = Counter()
    first: dict[TaskPhase | None, int] = {}
    for span, instance in alike(instances):
        reached = None if is_pending(instance) else instance["phase"]
        counts[reached] += len(span)
        first.setdefault(reached, span.start)
    finished = sum(count for phase, count in counts.items() if phase in FINISHED)
    phase: TaskPhase = next((phase for phase in _PRECEDENCE if phase in counts), "Skipped")
    cause: Cause | None = None
    if finished < len(instances) and phase in FINISHED:
        phase, cause = "Waiting", Cause(Reason.COUNTERPART, f"item {first[None]} waits for the tasks before it")
    elif not instances:
        cause = Cause(Reason.EMPTY_LIST, "the list of items is empty")
    elif phase != "Succeeded" and "reason" in (shown := instances[first[phase]]):
        others = f" (and {counts[phase] - 1} more)" if counts[phase] > 1 else ""
        message = f"item {first[phase]}{others}: {shown.get('message', shown['reason'])}"
        cause = Cause(CopiedReason(shown["reason"]), message)
    summary["phase"], summary["progress"] = phase, f"{finished}/{len(instances)}"
    set_reason(summary, cause)
    if packed := pack(instances):
        summary["instances"] = packed
    if phase == "Succeeded":
        summary = {**summary, **_small_outputs(instances)}
    summary.setdefault("startedAt", now)
    if phase in FINISHED:
        # A mark that runs nothing leaves the end as it was.
        summary["finishedAt"] = status.get("finishedAt", now)
    return summary


def _small_outputs(instances: list[TaskStatus]) -> OutputFields:
    """A copy for those who read the status. Templates read the instances."""
    if any(each.get("outputStored") for each in instances) or not any(map(has_output, instances)):
        return {}
    is_small = size_of([each.get("output") for each in instances]) <= MAX_INLINE_BYTES
    return listed_output_fields(instances) if is_small else {}
