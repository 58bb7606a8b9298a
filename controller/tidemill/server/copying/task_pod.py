"""A pod with Tidemill's labels, reduced to what storing its attempt needs."""

import zlib
from dataclasses import dataclass, replace

import orjson

from tidemill.api import names
from tidemill.api.base import Json
from tidemill.api.times import format_time
from tidemill.engine.cluster.observed import Pod, pod_of
from tidemill.engine.cluster.pod_secrets import has_secrets
from tidemill.engine.jobs.manifest import check_of
from tidemill.engine.jobs.worker_job import worker_name
from tidemill.engine.jobs.worker_pod import secret_of
from tidemill.protocol import AIRFLOW_VARIABLE
from tidemill.store.records import AttemptRecord


@dataclass(frozen=True, slots=True)
class TaskPod:
    observed: Pod
    namespace: str
    version: int
    run_label: str
    task_label: str
    map_index: int | None
    attempt: int
    job: str
    container: str | None
    """Whose log is the attempt's: the main container once it has run, or an init container that failed."""
    packed: bytes
    """The main container's image, command and environment. Thousands of pods may wait, so it is compressed."""
    is_airflow: bool = False
    """The pods of such an attempt add to one log, where a sensor's check replaces that of the last."""
    is_gone: bool = False
    worker_secret: str | None = None
    """Only a worker's pod has one. Its `attempt` is then the worker's number."""

    @classmethod
    def of(cls, body: Json) -> "TaskPod | None":
        """None for a pod that cannot be an attempt's."""
        metadata, spec = body["metadata"], body["spec"]
        labels, owners = metadata.get("labels", {}), metadata.get("ownerReferences", ())
        job = next((each["name"] for each in owners if each.get("controller") and each["kind"] == "Job"), None)
        main = next((each for each in spec["containers"] if each["name"] == names.MAIN_CONTAINER), None)
        attempt, index = labels.get(names.ATTEMPT_LABEL, ""), labels.get(names.INDEX_LABEL)
        secret = secret_of(spec) if names.WORKER_LABEL in labels else None
        attempt = labels[names.WORKER_LABEL] if secret else attempt
        if not (job and main and attempt.isdecimal() and (index is None or index.isdecimal())):
            return None
        kept = ("image",) if secret else ("image", "command", "args", "env")
        observed, told = pod_of(body), {key: main[key] for key in kept if key in main}
        return cls(
            observed=observed,
            namespace=metadata["namespace"],
            version=int(metadata["resourceVersion"]),
            run_label=labels.get(names.RUN_LABEL, ""),
            task_label=labels.get(names.TASK_LABEL, ""),
            map_index=None if index is None else int(index),
            attempt=int(attempt),
            job=job,
            container=_container_with_log(observed, spec, body.get("status", {})),
            packed=zlib.compress(orjson.dumps(told), 1),
            is_airflow=any(each["name"] == AIRFLOW_VARIABLE for each in main.get("env", ())),
            worker_secret=secret,
        )

    @property
    def uid(self) -> str:
        return self.observed.uid

    @property
    def has_ended(self) -> bool:
        """Whether its log can grow no more. The container of a pod that was deleted by force may still run."""
        return self.observed.ended or self.observed.exit is not None

    def after(self, earlier: "TaskPod") -> "TaskPod":
        observed = self.observed.after(earlier.observed)
        # The kubelet may drop the status of a container as it takes the pod down.
        observed = replace(observed, exit=observed.exit or earlier.observed.exit)
        return replace(self, observed=observed, container=self.container or earlier.container)

    def gone(self) -> "TaskPod":
        return replace(self, observed=self.observed.gone(), is_gone=True)

    def check_in(self, run_name: str, run_uid: str, task: str) -> int | None:
        """Which check of a sensor it is, or 0. None unless its Job is that run's, since anyone can copy labels."""
        return check_of(self.job, run_name, run_uid, task, self.attempt, self.map_index)

    def is_worker_of(self, run_name: str, run_uid: str) -> bool:
        return bool(self.worker_secret) and self.job == worker_name(run_name, run_uid, self.attempt)

    def record(self) -> AttemptRecord:
        pod, exit = self.observed, self.observed.exit
        cause = pod.failure or pod.start_obstacle
        result = "Succeeded" if exit and not (exit.code or pod.disruption) else "Failed"
        fields = {
            "pod": pod.name,
            "podUID": pod.uid,
            "jobUID": pod.job_uid,
            "node": pod.node,
            "container": self.container,
            "phase": result if self.has_ended else "Running",
            "startedAt": pod.started_at and format_time(pod.started_at),
            "finishedAt": exit and format_time(exit.at),
            "exitCode": exit.code if exit else None,
            "reason": cause.reason if cause else exit.reason if exit else None,
        }
        record: AttemptRecord = orjson.loads(zlib.decompress(self.packed))
        record.update({key: value for key, value in fields.items() if value is not None})  # type: ignore[typeddict-item]
        return record


def _container_with_log(pod: Pod, spec: Json, status: Json) -> str | None:
    statuses = {each["name"]: each for each in status.get("containerStatuses", ())}
    # Of a running container that it has lost, the kubelet keeps only a last state.
    if pod.started_at or statuses.get(names.MAIN_CONTAINER, {}).get("lastState"):
        return names.MAIN_CONTAINER
    inits = {each["name"]: each for each in spec.get("initContainers", ()) if each.get("restartPolicy") != "Always"}
    for each in status.get("initContainerStatuses", ()) if pod.ended else ():
        exit = each["state"].get("terminated", {})
        if each["name"] in inits and exit.get("exitCode") and exit.get("finishedAt"):
            # Only the main container's log is masked.
            return None if has_secrets(inits[each["name"]], spec) else str(each["name"])
    return None
