"""A namespace's objects as of one moment, and putting them back under new UIDs."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any, Literal, NamedTuple

from pydantic import ConfigDict, Field

from tidemill.api import kinds, names
from tidemill.api.base import Json, Model, ObjectName
from tidemill.api.kinds import Kind
from tidemill.api.reasons import Reason
from tidemill.api.workflow import written_status
from tidemill.engine.cluster.adoption import is_half_restored, restored_cause, revisions_named
from tidemill.engine.cluster.signatures import unsigned
from tidemill.engine.cluster.stored import Stored
from tidemill.engine.common.problems import parse
from tidemill.kube.client import Client
from tidemill.kube.errors import ApiError, KubeError
from tidemill.text import some

# In the order of a restore. Workflows come last, so one that has its status also has its runs.
_KINDS = (kinds.POOL, kinds.DATASET, kinds.REVISION, kinds.RUN, kinds.BACKFILL, kinds.WORKFLOW)
# With an old owner reference the garbage collector would delete the object. The operator adds new ones.
_PORTABLE_METADATA = ("name", "generateName", "labels", "annotations")
_IDENTITY = ("uid", "creationTimestamp")

Objects = dict[Kind, dict[str, Json]]


class InTheWay(KubeError):
    """The namespace holds objects that a restore must not overwrite."""


class Restored(NamedTuple):
    written: Counter[Kind]
    kept: list[str]
    """The Workflows and Datasets that were still there, and so are further on than the backup."""


class _Part(Model):
    """What a restore relies on. The API server checks the rest."""

    model_config = ConfigDict(extra="ignore")


class _Name(_Part):
    name: ObjectName
    labels: dict[str, str] = Field(default_factory=dict)
    annotations: dict[str, str] = Field(default_factory=dict)


class _Item(_Part):
    kind: Literal["Pool", "Dataset", "ControllerRevision", "WorkflowRun", "Backfill", "Workflow"]
    metadata: _Name
    spec: Json = Field(default_factory=dict)
    status: Json = Field(default_factory=dict)


class _Backup(_Part):
    kind: Literal["List"]
    items: list[_Item]


async def take(api: Client, namespace: str) -> Json:
    """To the operator, a restore of one moment's objects is no more than a restart."""
    found = await _snapshot(api, namespace)
    uids = _uids(found)
    found = {kind: {name: body for name, body in found[kind].items() if not _is_going(body, uids)} for kind in _KINDS}
    # Such a run has ended long ago, and with no status it would run again.
    found[kinds.RUN] = {name: body for name, body in found[kinds.RUN].items() if not is_half_restored(body)}
    found[kinds.REVISION] = _revisions_needed(found)
    items = [_with_identity(kind, body, found) for kind in _KINDS for body in found[kind].values()]
    return {"apiVersion": "v1", "kind": "List", "items": items}


async def restore(api: Client, namespace: str, backup: Any) -> Restored:
    """No operator may work meanwhile. It can be repeated after an error. Raises `Invalid` for what is no backup."""
    parse(_Backup, backup)
    wanted = {
        kind: {body["metadata"]["name"]: portable(body) for body in backup["items"] if body["kind"] == kind.name}
        for kind in _KINDS
    }
    present = await _snapshot(api, namespace)
    kept = {kind: {name for name in wanted[kind] if _has_history(present[kind].get(name))} for kind in _KINDS}
    for kind in (kinds.RUN, kinds.BACKFILL):
        # A Workflow that is still there has since finished or pruned them.
        wanted[kind] = {
            name: body
            for name, body in wanted[kind].items()
            if body.get("spec", {}).get("workflow") not in kept[kinds.WORKFLOW]
        }
    gone = {name: body for name, body in wanted[kinds.DATASET].items() if name not in kept[kinds.DATASET]}
    wanted[kinds.REVISION] = _revisions_needed(wanted | {kinds.DATASET: gone})
    _require_room(wanted, present)
    written = Counter[Kind]()
    for kind in _KINDS:
        for name in (name for name in wanted[kind] if name not in kept[kind]):
            try:
                await _put_back(api, kind, namespace, wanted[kind][name], present[kind].get(name))
            except ApiError as error:
                cure = "Leave the operator stopped, and repeat the restore"
                raise ApiError(error.code, f"cannot restore {kind.name}/{name}: {error}. {cure}") from None
            written[kind] += 1
    live = (kinds.WORKFLOW, kinds.DATASET)
    return Restored(written, [f"{kind.name}/{name}" for kind in live for name in sorted(kept[kind])])


async def _snapshot(api: Client, namespace: str) -> Objects:
    version = await api.version(kinds.WORKFLOW, namespace)
    return {
        kind: {body["metadata"]["name"]: body async for body in api.list(kind, namespace, version=version)}
        for kind in _KINDS
    }


def _uids(objects: Objects) -> set[str]:
    """Those of the objects that are not being deleted."""
    everything = (body["metadata"] for bodies in objects.values() for body in bodies.values())
    return {metadata["uid"] for metadata in everything if "deletionTimestamp" not in metadata}


def _is_going(body: Json, uids: Collection[str]) -> bool:
    owners = (
        owner for owner in body["metadata"].get("ownerReferences", ()) if owner["apiVersion"] == names.API_VERSION
    )
    return any(each["uid"] not in uids for each in (body["metadata"], *owners))


def _revisions_needed(objects: Objects) -> dict[str, Json]:
    named = {name for run in objects[kinds.RUN].values() for name in revisions_named(run.get("status", {}))}
    datasets = set(map(names.label_value, objects[kinds.DATASET]))
    return {
        name: body
        for name, body in objects[kinds.REVISION].items()
        if name in named or body["metadata"].get("labels", {}).get(names.DATASET_LABEL) in datasets
    }


def portable(body: Json) -> Json:
    """The object as it can be created again, with its identity in its status."""
    metadata = body["metadata"]
    if written_status(body) and body.get("kind") != kinds.POOL.name and metadata.keys() >= {*_IDENTITY}:
        # For what kubectl printed of a status that has no identity yet.
        body = body | {"status": {"identity": {key: metadata[key] for key in _IDENTITY}} | body["status"]}
    if "annotations" in metadata:
        # Only its signer may write a signature. What the operator had recorded is in the status.
        metadata = metadata | {"annotations": unsigned(metadata["annotations"])}
    return body | {"metadata": {key: metadata[key] for key in _PORTABLE_METADATA if key in metadata}}


def _with_identity(kind: Kind, body: Json, found: Objects) -> Json:
    item = {"apiVersion": kind.api_version, "kind": kind.name} | portable(body)
    if kind in (kinds.POOL, kinds.REVISION):
        return item
    stored = Stored.of(kind, body)
    workflow = found[kinds.WORKFLOW].get(stored.spec.get("workflow", ""))
    # An object that the operator has yet to see gets a status too, or it would be held as having lost its own.
    if stored.status or not restored_cause(stored, Stored.of(kinds.WORKFLOW, workflow) if workflow else None):
        item["status"] = {**stored.status, "identity": stored.identity}
    return item


def _has_history(body: Json | None) -> bool:
    return body is not None and bool(written_status(body)) and body["status"].get("reason") != Reason.RESTORED


def _first_uid(body: Json) -> str | None:
    uid: str | None = body.get("status", {}).get("identity", body["metadata"]).get("uid")
    return uid


def _require_room(wanted: Objects, present: Objects) -> None:
    def refuse(found: Iterable[tuple[Kind, str]], trouble: str) -> None:
        if listed := [f"{kind.name}/{name}" for kind, name in found]:
            raise InTheWay(f"nothing was restored, because {trouble}: {some(listed)}")

    both = [(kind, name) for kind in _KINDS for name in wanted[kind] if name in present[kind]]
    uids = _uids(present)
    refuse(
        ((kind, name) for kind, name in both if _is_going(present[kind][name], uids)),
        "these are still being deleted; try again when they are gone",
    )
    refuse(
        (
            (kind, name)
            for kind, name in both
            if kind is not kinds.POOL
            and _has_history(present[kind][name])
            and _first_uid(present[kind][name]) != _first_uid(wanted[kind][name])
        ),
        "other objects have taken these names and have a history of their own; delete them first",
    )


async def _put_back(api: Client, kind: Kind, namespace: str, item: Json, there: Json | None) -> None:
    """One that is there keeps its spec, which a GitOps tool may just have applied."""
    name, annotations = item["metadata"]["name"], item["metadata"].get("annotations", {})
    if there is None:
        there = await api.create(kind, namespace, {key: value for key, value in item.items() if key != "status"})
    elif ours := {key: value for key, value in annotations.items() if names.is_ours(key)}:
        there = await api.merge(kind, namespace, name, {"metadata": {"annotations": ours}})
    if "status" in item:
        await api.write_status(kind, namespace, name, int(there["metadata"]["resourceVersion"]), item["status"])
