"""The Jobs of the shared checkers of one identity: when to start one, replace it, or do without."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from tidemill.api import names
from tidemill.api.base import Json
from tidemill.api.limits import CHECKER_LIFE, FRESH_CHECKER, MAX_CHECK_SECONDS, MAX_CHECKERS
from tidemill.api.reasons import Reason
from tidemill.api.task import Task
from tidemill.api.times import format_duration
from tidemill.engine.cluster.checks import CheckerName, Contention
from tidemill.engine.cluster.decision import Effects
from tidemill.engine.cluster.observed import ObservedAttempt, Pod, Refusal
from tidemill.engine.cluster.pod_secrets import entries
from tidemill.engine.cluster.view import Installation
from tidemill.engine.common.status import without
from tidemill.engine.jobs.check_command import check_connection
from tidemill.engine.jobs.manifest import JobKey, helper_manifest
from tidemill.engine.template import Context, Launch
from tidemill.protocol import HELPER

# Long enough for the next sensor of a chain to find the checker.
_LINGER = timedelta(seconds=10)
_PATIENCE, _PATIENCE_WITH_OBSTACLE = timedelta(minutes=2), timedelta(seconds=15)
# If something deletes each Job as it comes, that must not cause a storm.
_BETWEEN_CREATES = timedelta(seconds=5)
_FIRST_PAUSE, _LONGEST_PAUSE = timedelta(minutes=1), timedelta(minutes=30)
_GIVES_WAY = timedelta(minutes=5)
# With no operator, Kubernetes ends the Job once it can have been neither replaced nor busy with a last check.
_LONGEST_LIFE = CHECKER_LIFE + _PATIENCE + timedelta(seconds=MAX_CHECK_SECONDS)


class ObservedChecker(NamedTuple):
    name: CheckerName
    seen: ObservedAttempt
    known_since: datetime
    """When this leader first saw it."""
    has_answered: bool = False
    refusal: Refusal | None = None
    is_retired: bool = False

    @property
    def pod(self) -> Pod | None:
        return self.seen.pods[0] if self.seen.pods else None


class Fallback(NamedTuple):
    """For a while, each check gets a Job of its own."""

    cause: str
    until: datetime
    failures: int
    """In a row. Each doubles the while."""


class Demand(NamedTuple):
    pod: Json | None
    """The pod template, if any sensor waits."""
    newest_check: datetime | None
    idle_since: datetime
    """If none does."""
    unserved_since: datetime | None
    """Since when sensors have waited and no checker has answered."""
    last_create: datetime | None
    create_refused: str
    has_room: bool
    """Whether the namespace may have this identity's checker beside the others."""


@dataclass
class CheckerPlan:
    fallback: Fallback | None
    create: bool = False
    keep: list[ObservedChecker] = field(default_factory=list)
    """The Jobs of all others are deleted."""
    serving: ObservedChecker | None = None
    """The one that is given the checks. Those that are older retire."""


def checker_pod(key: JobKey, task: Task, context: Context, installation: Installation) -> Json:
    """The pod template of the sensor's check, less all that tells of the sensor. Raises `TemplateError`."""
    assert task.wait
    secret_ref = {"name": name} if (name := check_connection(task.wait)) else None
    # A check of objects puts its connection's keys into the environment, where other conditions would obey them too.
    apart = {"TIDEMILL_CONDITION": "object"} if secret_ref and task.wait.condition == "object" else {}
    job = helper_manifest(key, task, Launch([*HELPER, "checker"], [], apart), secret_ref, context, installation)
    metadata, spec = job["spec"]["template"]["metadata"], job["spec"]["template"]["spec"]
    containers = [
        each | {"stdin": True} if each["name"] == names.MAIN_CONTAINER else each for each in spec["containers"]
    ]
    labels = without(metadata["labels"], tuple(key.labels()))
    return {"metadata": metadata | {"labels": labels}, "spec": spec | {"containers": containers}}


def checker_job(namespace: str, name: CheckerName, pod: Json) -> Json:
    # The operator watches only what has the workflow's label, and a checker belongs to no workflow.
    labels = pod["metadata"]["labels"] | {names.WORKFLOW_LABEL: "", names.CHECKER_LABEL: name.identity}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": str(name), "namespace": namespace, "labels": labels},
        "spec": {
            "backoffLimit": 0,
            "activeDeadlineSeconds": int(_LONGEST_LIFE.total_seconds()),
            "ttlSecondsAfterFinished": 60,
            "template": {"metadata": pod["metadata"] | {"labels": labels}, "spec": pod["spec"]},
        },
    }


def is_fresh_for(checker: CheckerName, pod: Json, check_began: datetime) -> bool:
    """A pod reads its Secrets' variables once, and a sensor that begins after an edit expects to see the edit."""
    return check_began <= checker.created + FRESH_CHECKER or not any(
        entries(container, "envFrom") or any(each.get("valueFrom") for each in entries(container, "env"))
        for container in entries(pod["spec"], "containers")
    )


def plan_checkers(
    demand: Demand,
    checkers: Sequence[ObservedChecker],
    fallback: Fallback | None,
    contention: Iterable[Contention],
    effects: Effects,
) -> CheckerPlan:
    """`checkers` are oldest first. The only effect is the time at which to look again."""
    if fallback and not effects.reached(fallback.until):
        return CheckerPlan(fallback)
    live = [each for each in checkers if not _has_ended(each)]
    if demand.pod is None:
        is_remembered = fallback and not effects.reached(fallback.until + _LONGEST_PAUSE)
        lingers = live and not effects.reached(demand.idle_since + _LINGER)
        return CheckerPlan(fallback if is_remembered else None, keep=live if lingers else [])
    if failed := _next_fallback(demand, demand.pod, checkers, fallback, contention, effects):
        effects.wake(failed.until)
        return CheckerPlan(failed)
    in_service = [each for each in live if not each.is_retired]
    serving = next((each for each in reversed(in_service) if each.has_answered), None)
    keep = [each for each in live if not serving or each.has_answered or each.name >= serving.name]
    is_needed = not in_service or (serving is in_service[-1] and _is_outdated(in_service[-1], demand, effects))
    create = is_needed and (not demand.last_create or effects.reached(demand.last_create + _BETWEEN_CREATES))
    # A checker that lasted until it was replaced shows that the failures are over.
    return CheckerPlan(None if serving and serving is not in_service[0] else fallback, create, keep, serving)


def _has_ended(checker: ObservedChecker) -> bool:
    job, pod = checker.seen.job, checker.pod
    return bool(not job or job.gone or job.result or (pod and (pod.ended or pod.exit or pod.stopping)))


def _is_outdated(checker: ObservedChecker, demand: Demand, effects: Effects) -> bool:
    is_stale = demand.pod and demand.newest_check and not is_fresh_for(checker.name, demand.pod, demand.newest_check)
    return bool(is_stale) or effects.reached(checker.name.created + CHECKER_LIFE)


def _next_fallback(
    demand: Demand,
    pod: Json,
    checkers: Sequence[ObservedChecker],
    earlier: Fallback | None,
    contention: Iterable[Contention],
    effects: Effects,
) -> Fallback | None:
    failures = earlier.failures if earlier else 0
    # The pod that cannot start may be the very one that the sensors wait for.
    has_claim = any(each.get("persistentVolumeClaim") for each in entries(pod["spec"], "volumes"))
    last = max((each for each in contention if has_claim or not each.is_for_claim), default=None)
    if last and effects.now < last.at + _GIVES_WAY:
        wanted = "a claim that only one pod or node can have" if last.is_for_claim else "the namespace's quota"
        return Fallback(f"a pod is waiting for {wanted}", min(last.at, effects.now) + _GIVES_WAY, failures)
    if any(each.has_answered and not each.is_retired and not _has_ended(each) for each in checkers):
        demand = demand._replace(unserved_since=None)
    causes = (_failure(each, effects) for each in checkers if not each.is_retired)
    if cause := next(filter(None, causes), None) or _why_none(demand, pod, effects):
        return Fallback(cause, effects.now + min(_FIRST_PAUSE * 2 ** min(failures, 10), _LONGEST_PAUSE), failures + 1)
    return None


def _why_none(demand: Demand, pod: Json, effects: Effects) -> str:
    if any(each.get("restartPolicy") != "Always" for each in entries(pod["spec"], "initContainers")):
        return "the pod has an init container, which must run before each check"
    if demand.create_refused:
        return f"the checker's Job was refused: {demand.create_refused}"
    if not demand.has_room:
        return f"the namespace has its limit of {MAX_CHECKERS} checkers, one for each pod that its sensors ask for"
    if demand.unserved_since and effects.reached(demand.unserved_since + _PATIENCE):
        return f"no checker has answered within {format_duration(_PATIENCE)}"
    return ""


def _failure(checker: ObservedChecker, effects: Effects) -> str:
    """A checker that is evicted or deleted has not failed. It is only replaced."""
    pod, refusal = checker.pod, checker.refusal
    if _has_ended(checker):
        if not pod or not pod.exit or not pod.exit.code or pod.disruption or pod.stopping or pod.runtime_fault:
            return ""
        if pod.exit.reason == Reason.OOM_KILLED or pod.exit.code == 137:
            return "the checker ran out of memory; raise resources.limits.memory in the sensors' podTemplate"
        last_line = pod.exit.message.strip().rpartition("\n")[2]
        return "" if pod.exit.code == 143 else f"the checker exited with code {pod.exit.code}: {last_line}"
    if refusal:
        patience = _PATIENCE_WITH_OBSTACLE if refusal.code == 400 else _PATIENCE
        is_final = refusal.code == 403 or effects.reached(refusal.at + patience)
        return f"the operator cannot attach to the checker: {refusal.message}" if is_final else ""
    if pod and pod.started_at:
        return ""
    obstacle = (pod and pod.start_obstacle) or checker.seen.warning
    patience = _PATIENCE_WITH_OBSTACLE if obstacle and not obstacle.excused else _PATIENCE
    if not effects.reached(checker.known_since + patience):
        return ""
    return "the checker did not start" + (f": {obstacle.reason}: {obstacle.message}" if obstacle else "")
