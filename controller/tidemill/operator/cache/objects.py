"""What the operator knows of the cluster: small records, fed by the watches and by the replies to its own writes."""

from collections import OrderedDict
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from tidemill.api import kinds
from tidemill.api.base import Json
from tidemill.api.kinds import Kind
from tidemill.engine.cluster import observed
from tidemill.engine.cluster.stored import Stored
from tidemill.engine.jobs.manifest import NAME_SHAPE
from tidemill.operator.cache.jobs import JobIndex
from tidemill.operator.cache.pages import PageIndex, Topic
from tidemill.operator.queue import Key

RESOURCES = (kinds.WORKFLOW, kinds.RUN, kinds.DATASET, kinds.POOL, kinds.BACKFILL)
WATCHED = (*RESOURCES, kinds.JOB, kinds.POD, kinds.EVENT, kinds.REVISION)
_HARMLESS_WARNINGS = ("MissingClusterDNS", "DNSConfigForming")
_DELETIONS_REMEMBERED = 10_000

Record = Stored[Any]


class _Entry(NamedTuple):
    version: int
    namespace: str


def key_of(stored: Record) -> Key:
    return Key(stored.kind, stored.namespace, stored.name)


def family_of(child: Record) -> Key:
    return Key(child.kind, child.namespace, child.spec["workflow"])


class Cache:
    """It never moves backwards: an older version, or anything about an object already deleted, is ignored."""

    def __init__(
        self,
        on_resource: Callable[[Record | None, Record | None], None],
        on_job: Callable[[str], None],
        on_page: Callable[[Topic], None] = lambda _: None,
    ) -> None:
        self._on_resource, self._on_job, self._on_page = on_resource, on_job, on_page
        self._entries: dict[Kind, dict[str, _Entry]] = {kind: {} for kind in WATCHED}
        self._deleted: OrderedDict[str, None] = OrderedDict()
        self._named: dict[Key, Record] = {}
        self._children: dict[Key, dict[str, Record]] = {}
        self._revisions: dict[str, dict[str, str]] = {}
        self._revision_owners: dict[str, str] = {}
        self.by_uid: dict[str, Record] = {}
        self.jobs = JobIndex()
        self.pages = PageIndex()

    def get(self, key: Key) -> Record | None:
        return self._named.get(key)

    def children(self, kind: Kind, namespace: str, workflow: str) -> list[Record]:
        """A workflow's runs or backfills."""
        return list(self._children.get(Key(kind, namespace, workflow), {}).values())

    def revisions_of(self, owner_uid: str) -> dict[str, str]:
        """Their names, by UID."""
        return self._revisions.get(owner_uid, {})

    def _is_news(self, kind: Kind, body: Json) -> bool:
        uid, version = body["metadata"]["uid"], int(body["metadata"]["resourceVersion"])
        known = self._entries[kind].get(uid)
        return uid not in self._deleted and (known.version < version if known else _concerns_us(kind, body))

    def put(self, kind: Kind, body: Json) -> None:
        if not self._is_news(kind, body):
            return
        metadata = body["metadata"]
        uid, version = metadata["uid"], int(metadata["resourceVersion"])
        self._entries[kind][uid] = _Entry(version, metadata["namespace"])
        match kind:
            case kinds.JOB:
                self._job_changed(self.jobs.put_job(observed.job_of(body)))
            case kinds.POD:
                if not self.jobs.is_final(uid):
                    self._job_changed(self.jobs.put_pod(observed.pod_of(body)))
            case kinds.EVENT:
                self._job_changed(self.jobs.put_warning(uid, body["involvedObject"]["uid"], observed.warning_of(body)))
            case kinds.REVISION:
                if uid in self._revision_owners:
                    _discard(self._revisions, self._revision_owners[uid], uid)
                owner = self._revision_owners[uid] = observed.controller_uid(metadata)
                self._revisions.setdefault(owner, {})[uid] = metadata["name"]
                if topic := self.pages.put(body):
                    self._on_page(topic)
            case _:
                self._put_resource(Stored.of(kind, body))

    def delete(self, kind: Kind, uid: str, *, unseen: bool = False) -> None:
        """`unseen` says that the object may have changed between the last news of it and its deletion."""
        known = self._entries[kind].pop(uid, None)
        if known or kind is not kinds.EVENT:
            self._deleted[uid] = None
            if len(self._deleted) > _DELETIONS_REMEMBERED:
                self._deleted.popitem(last=False)
        if not known:
            return
        match kind:
            case kinds.JOB:
                self._job_changed(self.jobs.delete_job(uid, unseen=unseen))
            case kinds.POD:
                self._job_changed(self.jobs.delete_pod(uid))
            case kinds.EVENT:
                self.jobs.delete_warning(uid)
            case kinds.REVISION:
                _discard(self._revisions, self._revision_owners.pop(uid), uid)
                if topic := self.pages.delete(uid):
                    self._on_page(topic)
            case _:
                self._delete_resource(uid)

    def sweep(self, kind: Kind, namespace: str | None, listed: Collection[str], version: int) -> None:
        """Drop what a complete list lacks, since nobody reports deletions during a gap in a watch."""
        for uid, entry in list(self._entries[kind].items()):
            if uid not in listed and entry.version <= version and namespace in (None, entry.namespace):
                self.delete(kind, uid, unseen=True)

    def _job_changed(self, job_uid: str | None) -> None:
        if job_uid:
            self._on_job(job_uid)

    def _put_resource(self, new: Record) -> None:
        key = key_of(new)
        old = self._named.get(key)
        if old and old.uid != new.uid:
            # The name was deleted and taken again, and the news may come in either order.
            if old.version > new.version:
                self.delete(new.kind, new.uid)
                return
            self.delete(old.kind, old.uid)
            old = None
        if old and old.spec == new.spec and old.generation == new.generation:
            # From here on, an unchanged spec is the same object.
            new.spec = old.spec
        if old:
            # The first version that had a request tells most about when it was made.
            earlier = old.request_arrivals
            new.request_arrivals = {name: earlier.get(name, now) for name, now in new.request_arrivals.items()}
        self._named[key] = self.by_uid[new.uid] = new
        if "workflow" in new.spec:
            self._children.setdefault(family_of(new), {})[new.name] = new
        self._on_resource(old, new)

    def _delete_resource(self, uid: str) -> None:
        if old := self.by_uid.pop(uid, None):
            del self._named[key_of(old)]
            if "workflow" in old.spec:
                _discard(self._children, family_of(old), old.name)
            self._on_resource(old, None)


def _concerns_us(kind: Kind, body: Json) -> bool:
    if kind in (kinds.JOB, kinds.POD):
        # Anyone can copy labels. Ours have an owner.
        return bool(observed.controller_uid(body["metadata"]))
    if kind is not kinds.EVENT:
        return True
    if body.get("reason") in _HARMLESS_WARNINGS:
        return False
    subject = body["involvedObject"]
    return (
        subject.get("kind") in ("Job", "Pod") and "uid" in subject and bool(NAME_SHAPE.search(subject.get("name", "")))
    )


def _discard(index: dict[Any, dict[str, Any]], group: object, member: str) -> None:
    del index[group][member]
    if not index[group]:
        del index[group]
