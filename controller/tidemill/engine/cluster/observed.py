"""Jobs and Pods, reduced to the few facts that decide an attempt."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from tidemill.api.base import Json, WaitingFor
from tidemill.api.limits import MAX_TERMINATION_MESSAGE_BYTES
from tidemill.api.names import MAIN_CONTAINER, POOL_ANNOTATION
from tidemill.api.reasons import Reason
from tidemill.api.times import parse_time
from tidemill.engine.cluster.checks import CheckerName, checkers_owner
from tidemill.engine.cluster.pod_secrets import reportable, reportable_start_error, without_values
from tidemill.engine.common.status import Cause, find_condition
from tidemill.protocol import DOWNLOAD_CONTAINER, EXIT_CODE_ANNOTATION, UPLOAD_CONTAINER, is_supervised
from tidemill.runner.transfer import TRANSFER_FAILED

# A pod is stopped by giving it this deadline, which unlike a deletion keeps its log.
STOP_DEADLINE = 1
_DELETED = "the pod was deleted"
_MESSAGE_BYTES_PER_POD = 12 * 1024
_ORDINARY_WAITS = ("ContainerCreating", "PodInitializing")
# The API server names the ResourceQuota that refused an object only in its message.
_QUOTA_NAME = re.compile(r"(?:exceeded|failed) quota: ([-a-z0-9.]+)")
# How runc and crun word what is wrong with a pod's own command, directory, user, mounts or limits.
_POD_AT_FAULT = re.compile(
    r"""exec: \\*"|executable file|exec format error|argument list too long|chdir|unable to (find|setup) (user|group)"""
    r"|(not|is) a directory|error mounting .*(read-only file system|inside /proc)"
    r"|memory limit too low|unable to set memory limit|environment variable|setenv",
    re.IGNORECASE | re.DOTALL,
)


class Claim(NamedTuple):
    """The pool slots that a Job and its pod say they use."""

    namespace: str
    pool: str
    slots: int


class Exit(NamedTuple):
    code: int
    reason: str
    message: str
    at: datetime
    cut: bool
    """The message filled all the room that the kubelet gives it."""


@dataclass(frozen=True, slots=True)
class Pod:
    name: str
    uid: str
    job_uid: str
    created: str
    node: str | None = None
    started_at: datetime | None = None
    exit: Exit | None = None
    exited_unprompted: bool = False
    """The main container ended by itself, beyond doubt."""
    containers_running: bool = False
    ended: bool = False
    claim: Claim | None = None
    vanished: bool = False
    """The pod was removed without a last status, and may have been on a node, so what it did is unknown."""
    end_missed: bool = False
    """The pod vanished with no sign of being taken down, so it may have ended well during a gap in the watch."""
    supervised: bool = False
    """The pod's command never exits 0 when it is killed."""
    has_memory_limit: bool = False
    stopping: bool = False
    overdue_at: datetime | None = None
    """When the operator gives up on the deadline that it asked for."""
    grace: timedelta = timedelta()
    start_obstacle: Cause | None = None
    failure: Cause | None = None
    disruption: str | None = None
    runtime_fault: str | None = None
    """What the node or its runtime did to the main container, or to an init container."""
    uploading: Cause | None = None
    """The main container exited 0, which is the pod's `exit` only once another has uploaded its files."""
    untold_exit_code: int | None = None
    """The main container's, which that other container may have yet to hear."""
    tell_again_at: datetime | None = None

    @property
    def live(self) -> bool:
        """Whether the pod runs something, or still may."""
        return not self.ended and (self.exit is None or self.containers_running)

    @property
    def deleted(self) -> bool:
        """Whether a plain deletion cut it short, as when its Job is suspended."""
        return self.disruption == _DELETED

    def after(self, earlier: "Pod") -> "Pod":
        """Keep what only an earlier status showed: a pod that is taken down loses its history."""
        started_at, overdue_at = self.started_at or earlier.started_at, self.overdue_at or earlier.overdue_at
        pod = replace(self, job_uid=earlier.job_uid, started_at=started_at, overdue_at=overdue_at)
        if earlier.exited_unprompted or (earlier.ended and earlier.exit):
            return replace(
                pod,
                runtime_fault=earlier.runtime_fault,
                exit=earlier.exit,
                exited_unprompted=earlier.exited_unprompted,
                disruption=earlier.disruption,
            )
        return replace(pod, disruption=pod.disruption or earlier.disruption) if earlier.stopping else pod

    def gone(self) -> "Pod":
        cause = self.disruption if self.ended or self.exited_unprompted else self.disruption or _DELETED
        return replace(
            self,
            ended=True,
            vanished=not self.ended and not (self.stopping and not self.node),
            end_missed=not (self.ended or self.stopping or self.disruption),
            containers_running=False,
            stopping=True,
            disruption=cause,
        )


@dataclass(frozen=True, slots=True)
class Job:
    name: str
    uid: str
    owner_uid: str
    namespace: str = ""
    created: str = ""
    claim: Claim | None = None
    result: Literal["Complete", "Failed"] | None = None
    result_message: str = ""
    suspended: bool = False
    gone: bool = False
    had_pod: bool = False
    """Also true of a Job that was deleted during a gap in the watch, since it may have had one."""


class Refusal(NamedTuple):
    """The API server's answer when it would not create something."""

    code: int
    message: str
    at: datetime

    @property
    def retry_at(self) -> datetime:
        return self.at + timedelta(seconds=10)


class ObservedAttempt(NamedTuple):
    """All that is known of one attempt."""

    job: Job | None = None
    pods: Sequence[Pod] = ()
    """Oldest first. Kubernetes can, rarely, give a Job a second one."""
    warning: Cause | None = None
    """The newest warning Event about the pod, or about the Job while it has none."""
    refusal: Refusal | None = None
    verified: bool = False
    """A live read has confirmed that what is missing here is missing in the cluster."""
    killed: bool = False
    """That read found the trace of a container that was killed."""
    evictions_read: bool = False
    """The Events of its pod were read live after the pod had ended."""
    log: bytes | Refusal | None = None
    """The end of the pod's log, if it was asked for."""
    was_read: bool = False
    """The Job was read live, if only to find that its pod may be yet to come."""


def current_pod(pods: Sequence[Pod]) -> Pod:
    """A Job's first pod, unless that was deleted and the Job has made another."""
    return next((pod for pod in pods if not pod.deleted), pods[-1])


def controller_uid(metadata: Json) -> str:
    return next((owner["uid"] for owner in metadata.get("ownerReferences", ()) if owner.get("controller")), "")


def owner_of_job(metadata: Json) -> str:
    checker = CheckerName.parse(metadata["name"])
    return controller_uid(metadata) or (checkers_owner(metadata["namespace"], checker.identity) if checker else "")


def _claim_of(metadata: Json) -> Claim | None:
    pool, _, slots = metadata.get("annotations", {}).get(POOL_ANNOTATION, "").partition("/")
    return Claim(metadata["namespace"], pool, int(slots)) if slots.isdecimal() and len(slots) < 8 else None


def job_of(body: Json) -> Job:
    metadata, status = body["metadata"], body.get("status", {})
    true = {each["type"]: each for each in status.get("conditions") or () if each["status"] == "True"}
    failed = true.get("Failed") or true.get("FailureTarget")
    return Job(
        name=metadata["name"],
        uid=metadata["uid"],
        owner_uid=owner_of_job(metadata),
        namespace=metadata["namespace"],
        created=metadata["creationTimestamp"],
        claim=_claim_of(metadata),
        result="Failed" if failed else "Complete" if "Complete" in true else None,
        result_message=failed.get("message", "") if failed else "",
        suspended=body["spec"].get("suspend", False),
        gone="deletionTimestamp" in metadata,
        had_pod=any(status.get(count) for count in ("active", "terminating", "succeeded", "failed")),
    )


def pod_of(body: Json) -> Pod:
    metadata, spec, status = body["metadata"], body["spec"], body.get("status", {})
    inits, containers = status.get("initContainerStatuses", []), status.get("containerStatuses", [])
    main: Json = next((each["state"] for each in containers if each["name"] == MAIN_CONTAINER), {})
    container: Json = next((each for each in spec["containers"] if each["name"] == MAIN_CONTAINER), {})
    started = (main.get("running") or main.get("terminated") or {}).get("startedAt")
    exit = _exit_of(main.get("terminated"), len(spec["containers"]) + len(spec.get("initContainers", ())))
    # A container that never started has only the runtime's words.
    if exit and exit.reason == Reason.START_ERROR:
        exit = exit._replace(message=reportable_start_error(exit.message, container, spec))
    elif exit and exit.code:
        exit = exit._replace(message=reportable(exit.message, MAIN_CONTAINER, spec))
    upload: Json = next((each["state"] for each in containers if each["name"] == UPLOAD_CONTAINER), {})
    untold_exit_code, uploading = exit.code if exit and "running" in upload else None, None
    tell_again_at = _tell_again_at(metadata, exit) if exit and "running" in upload else None
    if exit and not exit.code and upload:
        exit, uploading = _after_upload(exit, upload, metadata["name"])
    # The kubelet may report a passed deadline a moment before the exit of the container that it killed.
    exit_follows = status.get("reason") == Reason.DEADLINE_EXCEEDED and "running" in main
    ended = status.get("phase") in ("Succeeded", "Failed") and not exit_follows
    stopping = "deletionTimestamp" in metadata or spec.get("activeDeadlineSeconds") == STOP_DEADLINE
    sandbox = find_condition(status, "PodReadyToStartContainers") or {}
    disruption = _disruption(metadata, status, exit)
    states = [*(each["state"] for each in _init_containers(spec, status)), main]
    return Pod(
        name=metadata["name"],
        uid=metadata["uid"],
        job_uid=controller_uid(metadata),
        created=metadata["creationTimestamp"],
        node=spec.get("nodeName"),
        # A container that could not be started reports the year 1970.
        started_at=parse_time(started) if started and not started.startswith("1970") else None,
        exit=exit,
        # A killed container that exits 0 looks the same, except that its sandbox is already down.
        exited_unprompted=bool(exit) and sandbox.get("status") == "True" and not stopping and not disruption,
        containers_running=any("running" in each["state"] for each in (*inits, *containers)),
        ended=ended,
        claim=_claim_of(metadata),
        supervised=is_supervised(container.get("command", [])),
        has_memory_limit="memory" in container.get("resources", {}).get("limits", {}),
        stopping=stopping,
        grace=timedelta(seconds=spec.get("terminationGracePeriodSeconds", 30)),
        start_obstacle=None if started else _start_obstacle(spec, status, metadata["name"]),
        failure=_failure(spec, status) if ended else None,
        disruption=disruption,
        runtime_fault=next(filter(None, map(_runtime_fault, states)), None),
        uploading=uploading,
        untold_exit_code=untold_exit_code,
        tell_again_at=tell_again_at,
    )


def _tell_again_at(metadata: Json, exit: Exit) -> datetime | None:
    """A kubelet can miss a changed annotation until its next sync, a minute later. The pauses grow."""
    told = metadata.get("annotations", {}).get(EXIT_CODE_ANNOTATION, "").partition(" ")[2]
    if not (told.isdecimal() and len(told) < 12):
        return None
    since_exit = int(told) - exit.at.timestamp()
    return exit.at + timedelta(seconds=since_exit + max(3, since_exit / 2))


def _after_upload(exit: Exit, upload: Json, pod: str) -> tuple[Exit | None, Cause | None]:
    if not (ended := _exit_of(upload.get("terminated"), 1)):
        waiting = upload.get("waiting", {})
        detail = waiting.get("message") or waiting.get("reason") or _log_of(pod, UPLOAD_CONTAINER)
        return None, Cause(Reason.UPLOADING, f"the task has exited, and its files are going to the server; {detail}")
    return _explained(ended, Reason.UPLOAD_FAILED) if ended.code else exit._replace(at=max(exit.at, ended.at)), None


def _explained(exit: Exit, reason: Reason) -> Exit:
    """A transfer's container that is killed leaves no message of its own."""
    cause = (
        f"{reason} the container that moves files ended with code {exit.code} ({exit.reason})\n{exit.message}".strip()
    )
    return exit if transfer_failure(exit) else exit._replace(reason=Reason.ERROR, message=TRANSFER_FAILED + cause)


def _log_of(pod: str, container: str) -> str:
    return f"kubectl logs {pod} -c {container} tells of any delay"


def transfer_failure(exit: Exit) -> Cause | None:
    reason, _, message = exit.message.removeprefix(TRANSFER_FAILED).partition(" ")
    is_one = exit.code and exit.message.startswith(TRANSFER_FAILED)
    return (
        Cause(Reason(reason), message) if is_one and reason in (Reason.DOWNLOAD_FAILED, Reason.UPLOAD_FAILED) else None
    )


def _exit_of(terminated: Json | None, containers: int) -> Exit | None:
    # The kubelet invents an exit, with no time, for a container that it has lost or never started.
    if not terminated or not terminated.get("finishedAt"):
        return None
    message = terminated.get("message", "")
    cut = len(message.encode()) >= min(MAX_TERMINATION_MESSAGE_BYTES, _MESSAGE_BYTES_PER_POD // containers)
    at = parse_time(terminated["finishedAt"])
    return Exit(terminated["exitCode"], terminated.get("reason", ""), message, at, cut)


def _disruption(metadata: Json, status: Json, exit: Exit | None) -> str | None:
    """What took the pod down, unless its container had exited before."""
    if status.get("reason") not in (None, Reason.DEADLINE_EXCEEDED):
        return f"{status['reason']}: {status.get('message', '')}"
    target = find_condition(status, "DisruptionTarget")
    if target and target["status"] == "True":
        # The kubelet adds its own condition only after it has killed the container.
        by_kubelet = target.get("reason") == "TerminationByKubelet"
        if not exit or by_kubelet or parse_time(target["lastTransitionTime"]) <= exit.at:
            return str(target.get("message") or target.get("reason"))
    if "deletionTimestamp" in metadata:
        grace = timedelta(seconds=metadata.get("deletionGracePeriodSeconds", 0))
        if not exit or parse_time(metadata["deletionTimestamp"]) - grace <= exit.at:
            return _DELETED
    return None


def _init_containers(spec: Json, status: Json) -> list[Json]:
    """The statuses of the init containers that are not sidecars."""
    sidecars = {each["name"] for each in spec.get("initContainers", ()) if each.get("restartPolicy") == "Always"}
    return [each for each in status.get("initContainerStatuses", ()) if each["name"] not in sidecars]


def _failure(spec: Json, status: Json) -> Cause | None:
    if status.get("reason") == Reason.DEADLINE_EXCEEDED:
        return Cause(Reason.DEADLINE_EXCEEDED, status.get("message", ""))
    for container in _init_containers(spec, status):
        if (exit := _exit_of(container["state"].get("terminated"), 1)) and exit.code:
            if container["name"] == DOWNLOAD_CONTAINER:
                return transfer_failure(_explained(exit, Reason.DOWNLOAD_FAILED))
            message = reportable(exit.message, container["name"], spec)
            return Cause(
                Reason.INIT_CONTAINER_FAILED, f"{container['name']} exited with code {exit.code}\n{message}".strip()
            )
    return None


def _start_obstacle(spec: Json, status: Json, pod: str) -> Cause | None:
    scheduled = find_condition(status, "PodScheduled")
    if scheduled and scheduled["status"] == "False":
        message = scheduled.get("message", "")
        excused = "persistentvolumeclaim" not in message.lower()
        return Cause(scheduled.get("reason", "Unschedulable"), message, excused=excused)
    for container in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())):
        waiting = container["state"].get("waiting", {})
        if waiting.get("reason") and waiting["reason"] not in _ORDINARY_WAITS:
            return Cause(waiting["reason"], without_values(waiting.get("message", "")))
    for container in _init_containers(spec, status):
        if "running" in container["state"] and container["name"] == DOWNLOAD_CONTAINER:
            message = f"its code or files are coming from the server; {_log_of(pod, DOWNLOAD_CONTAINER)}"
            return Cause(Reason.DOWNLOADING, message, excused=True)
        if "running" in container["state"]:
            return Cause(Reason.INITIALIZING, f"the init container {container['name']} is running", excused=True)
    return None


def warning_of(event: Json) -> Cause:
    reason, message = event.get("reason", ""), without_values(event.get("message", ""))
    return Cause(reason, message, refusing_quota(message), excused=is_quota(message) or "Multi-Attach error" in message)


def refusing_quota(message: str) -> WaitingFor | None:
    return WaitingFor(kind="ResourceQuota", names=[match[1]]) if (match := _QUOTA_NAME.search(message)) else None


def is_quota(message: str) -> bool:
    return "exceeded quota" in message


def _runtime_fault(state: Json) -> str | None:
    """What the node or its runtime did to the container in this state, unless it ended by its own doing."""
    terminated = state.get("terminated") or {}
    reason, message = terminated.get("reason"), terminated.get("message", "")
    # containerd's report for a container that is gone when it comes back. A program's own 255 has the reason `Error`.
    if reason == "Unknown" and terminated["exitCode"] == 255:
        return "its node, or the node's container runtime, was restarted"
    # `tidemill test` has no runtime to blame, and gives a start time.
    never_started = (terminated.get("startedAt") or "1970").startswith("1970")
    if reason == Reason.START_ERROR and never_started and not _POD_AT_FAULT.search(message):
        return f"the container runtime could not start it: {message}"
    return None
