"""Tidemill's own resources, as the engine sees them."""

from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, TypeVar, cast

import orjson

from tidemill.api.base import Condition, Identity, Json
from tidemill.api.dataset import DatasetStatus
from tidemill.api.kinds import RUN, WORKFLOW, Kind
from tidemill.api.limits import MAX_MANIFEST_DEPTH
from tidemill.api.names import is_ours
from tidemill.api.reasons import Reason
from tidemill.api.run import FINISHED, RunStatus
from tidemill.api.times import format_time, parse_time
from tidemill.api.workflow import WorkflowStatus, written_status
from tidemill.engine.cluster.request_order import Arrival, arrivals
from tidemill.engine.cluster.task_pages import NO_PAGES, SealedTasks, TaskStatuses
from tidemill.engine.common.status import find_condition, without

S = TypeVar("S", bound=Mapping[str, Any])
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_FREE_FORM = ("default", "kwargs", "inputs", "vars")


@dataclass(slots=True, eq=False)
class Stored(Generic[S]):
    kind: Kind
    namespace: str
    name: str
    uid: str
    first_uid: str
    """The UID from before any restore. A status that refers to the object uses this one."""
    resource_version: int
    generation: int
    created: datetime
    """The creation time from before any restore, since `every` and a run with no logical date count from it."""
    identity_stored: bool
    deleting: bool
    name_generated: bool
    labels: Mapping[str, str]
    annotations: Mapping[str, str]
    """Of labels and annotations, only Tidemill's own are kept."""
    owners: list[Json]
    spec: Json
    status: S
    """Empty until the operator first writes it."""
    request_arrivals: dict[str, Arrival]
    """For each of a run's unanswered requests."""
    refusal: Condition | None = None
    """The operator's own condition, which is kept out of `status` so that no decision depends on it."""
    sealed: SealedTasks = NO_PAGES
    """What a run's pages hold. The operator reads them before the run's first pass."""

    @classmethod
    def of(cls, kind: Kind, body: Json) -> "Stored[Any]":
        metadata = body["metadata"]
        status: Any = written_status(body)
        identity_stored = "identity" in status
        identity = status.pop("identity", metadata)
        if refusal := find_condition(status, Reason.REFUSED):
            others = [each for each in status.pop("conditions") if each is not refusal]
            status |= {"conditions": others} if others else {}
        return cls(
            refusal=refusal,
            kind=kind,
            namespace=metadata["namespace"],
            name=metadata["name"],
            uid=metadata["uid"],
            first_uid=identity["uid"],
            resource_version=int(metadata["resourceVersion"]),
            generation=metadata.get("generation", 0),
            created=parse_time(identity["creationTimestamp"]),
            identity_stored=identity_stored,
            deleting="deletionTimestamp" in metadata,
            name_generated="generateName" in metadata or "nameGenerated" in identity,
            labels=_ours(metadata.get("labels")),
            annotations=_ours(metadata.get("annotations")),
            owners=metadata.get("ownerReferences", []),
            spec=_spec_as_applied(body),
            status=status,
            request_arrivals=arrivals(body) if kind is RUN else {},
        )

    @property
    def identity(self) -> Identity:
        """The identity is stored in the status, since `kubectl replace` wipes annotations and a copy shares them."""
        identity: Identity = {"uid": self.first_uid, "creationTimestamp": format_time(self.created)}
        return identity | {"nameGenerated": True} if self.name_generated else identity

    @property
    def finished(self) -> bool:
        """Whether this run or backfill has its result."""
        return self.status.get("phase") in FINISHED

    @property
    def tasks(self) -> TaskStatuses:
        """A run's `status.tasks`, with what its pages hold."""
        unsealed = self.status.get("tasks", {})
        return ChainMap(unsealed, cast(Json, self.sealed.statuses)) if self.sealed.pages else unsealed

    @property
    def workflow_uid(self) -> str | None:
        """The UID of the Workflow which owns this run or backfill."""
        for owner in self.owners:
            if owner["kind"] == WORKFLOW.name:
                return str(owner["uid"])
        return None

    @property
    def named_by_user(self) -> bool:
        """A run or backfill with a chosen name may be in Git, and would be created and run again if deleted."""
        return not self.name_generated and "origin" not in self.spec

    def owner_reference(self) -> Json:
        return self.kind.owner_reference(self.name, self.uid)


StoredObject = Stored[Any]
StoredRun = Stored[RunStatus]
StoredDataset = Stored[DatasetStatus]
StoredWorkflow = Stored[WorkflowStatus]


def followed_text(workflow: StoredWorkflow) -> str:
    """What tells one definition of a Workflow from another."""
    # A run does not follow `suspend`, and a revision that comes back just as it is collected may be lost.
    followed = without(workflow.spec, ("suspend",))
    try:
        return orjson.dumps(followed, option=orjson.OPT_SORT_KEYS).decode()
    except orjson.JSONEncodeError:
        # A spec that is too deep to write out is invalid, and is never stored.
        return str(workflow.generation)


def _ours(entries: Mapping[str, str] | None) -> dict[str, str]:
    return {key: value for key, value in (entries or {}).items() if is_ours(key)}


def _spec_as_applied(body: Json) -> Json:
    """Put back the nulls that `kubectl apply` drops, from its annotation, or `default: null` would mean required."""
    spec, applied = body.get("spec", {}), body["metadata"].get("annotations", {}).get(_LAST_APPLIED, "")
    try:
        written = orjson.loads(applied)["spec"] if ":null" in applied else None
    except (orjson.JSONDecodeError, LookupError, TypeError):
        written = None
    restored: Json = _with_nulls(spec, written, free=False)
    return restored


def _with_nulls(stored: Any, written: Any, *, free: bool, depth: int = 0) -> Any:
    if depth > MAX_MANIFEST_DEPTH:
        return stored
    if isinstance(stored, list) and isinstance(written, list) and len(stored) == len(written):
        return [_with_nulls(*pair, free=free, depth=depth + 1) for pair in zip(stored, written, strict=True)]
    if not isinstance(stored, dict) or not isinstance(written, dict):
        return stored
    nulls = {key: None for key, value in written.items() if value is None and (free or key == "default")}
    # Beside `workflow`, `params` holds values; elsewhere it holds declarations.
    free_keys = (*_FREE_FORM, "params") if "workflow" in stored else _FREE_FORM
    restored = {
        key: _with_nulls(value, written.get(key), free=free or key in free_keys, depth=depth + 1)
        for key, value in stored.items()
    }
    # In the API server's order, or the garbage collector could not orphan the revision that holds the spec.
    return dict(sorted((nulls | restored).items())) if nulls else restored
