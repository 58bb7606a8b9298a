"""What a story lets a container do, and what it then did."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from tidemill.api import names
from tidemill.api.base import Json
from tidemill.engine.cluster.observed import controller_uid

Disruption = Literal["drain", "delete", "pressure", "silent", "reboot"]
"""The Eviction API; a plain deletion; the kubelet's eviction; one that only Events tell of; a node's restart."""
Cause = Disruption | Literal["deadline"]


@dataclass(frozen=True, slots=True)
class Behaviour:
    """What a pod does. Times are in seconds."""

    exit_code: int = 0
    duration: float = 0
    output: str = ""
    """The termination message."""
    log: str = ""
    out_of_memory: bool = False
    start_delay: float = 0.49
    """From the binding until the container starts."""
    waiting: str = "ContainerCreating"
    """The reason that it shows meanwhile."""
    start_error: str = ""
    """What the runtime says, if it cannot start the container."""
    stop_delay: float = 0.1
    """How long it takes to obey SIGTERM."""
    past_stopping: bool = False
    """Its work is done by the time of any stop, as in an Airflow callback, and so it exits as it would have."""
    stop_code: int = 143
    disruption: Disruption | None = None
    disrupted_after: float = 0
    """From the binding."""


@dataclass(frozen=True, slots=True)
class TaskJob:
    """A Job, with the facts that tests ask of it."""

    body: Json
    name: str
    owner_uid: str
    workflow: str
    run: str
    task: str
    attempt: int
    worker: str = ""
    """For an attempt on a worker: the name of that worker's Job. The rest is what its own Job would have had."""

    @classmethod
    def of(cls, body: Json) -> "TaskJob":
        metadata = body["metadata"]
        labels = metadata.get("labels", {})
        workflow, run, task = (labels.get(key, "") for key in (names.WORKFLOW_LABEL, names.RUN_LABEL, names.TASK_LABEL))
        attempt = int(labels.get(names.ATTEMPT_LABEL, 0))
        return cls(body, metadata["name"], controller_uid(metadata), workflow, run, task, attempt)

    @property
    def env(self) -> dict[str, str]:
        main = self.body["spec"]["template"]["spec"]["containers"][0]
        return {each["name"]: each["value"] for each in main.get("env", ()) if "value" in each}


@dataclass(slots=True)
class Container:
    """What really happened, whatever the operator made of it."""

    job: TaskJob
    started: datetime
    ended: datetime | None = None
    exit_code: int | None = None
    killed: Cause | None = None
    stop_asked: datetime | None = None
    """When its pod was deleted or given a deadline, even if that came too late to kill it."""
    removed_unseen: bool = False
    """Its pod is gone and no watch told of that, so there may have been no way to learn how it ended."""

    @property
    def succeeded(self) -> bool:
        return self.exit_code == 0 and not self.killed
