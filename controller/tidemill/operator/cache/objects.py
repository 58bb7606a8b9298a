"""What the operator knows of the cluster: small records, fed by the watches and by the replies to its own writes."""

from collections import OrderedDict
from collections.abc import Callable, Collection, Hashable, Mapping
from typing import Generic, NamedTuple, TypeVar

from tidemill.api import kinds, names
from tidemill.api.base import Json
from tidemill.api.kinds import Kind
from tidemill.engine.cluster import observed
from tidemill.engine.cluster.adoption import is_half_restored
from tidemill.engine.cluster.checks import Contention
from tidemill.engine.cluster.event_pages import Page
from tidemill.engine.cluster.stored import Stored, StoredObject
from tidemill.engine.jobs.manifest import NAME_SHAPE
from tidemill.operator.cache.jobs import JobIndex
from tidemill.operator.cache.unstored import Unstored
from tidemill.operator.queue import Key

RESOURCES = (kinds.WORKFLOW, kinds.RUN, kinds.DATASET, kinds.POOL, kinds.BACKFILL)
WATCHED = (*RESOURCES, kinds.JOB, kinds.POD, kinds.EVENT, kinds.REVISION)
_HARMLESS_WARNINGS = ("MissingClusterDNS", "DNSConfigForming")
_DELETIONS_REMEMBERED = 10_000

V = TypeVar("V")


class _Entry(NamedTuple):
    resource_version: int
    namespace: str


class _Index(Generic[V]):
    """Values by UID, each in one group."""

    def __init__(self) -> None:
        self._groups: dict[Hashable, dict[str, V]] = {}
        self._group_of: dict[str, Hashable] = {}

    def get(self, group: Hashable) -> Mapping[str, V]:
        return self._groups.get(group, {})

    def put(self, group: Hashable, uid: str, value: V) -> None:
        if self._group_of.get(uid, group) != group:
            self.remove(uid)
        self._group_of[uid], self._groups.setdefault(group, {})[uid] = group, value

    def remove(self, uid: str) -> Hashable:
        """Returns the group that the UID was in, or None."""
        if (group := self._group_of.pop(uid, None)) is not None:
            del self._groups[group][uid]
            if not self._groups[group]:
                del self._groups[group]
        return group


def key_of(stored: StoredObject) -> Key:
    return Key(stored.kind, stored.namespace, stored.name)


def family_of(child: StoredObject) -> Key:
    return Key(child.kind, child.namespace, child.spec["workflow"])


def pages_topic(namespace: str, label_value: str) -> Hashable:
    """A Dataset's pages go by label and not by owner, since a page that comes from a restore has none."""
    return names.DATASET_LABEL, namespace, label_value


def spec_changed(old: StoredObject | None, new: StoredObject | None) -> bool:
    return not old or not new or (old.generation, old.spec) != (new.generation, new.spec)


class Cache:
    """The cache never moves backwards: an older resourceVersion, or news of a deleted object, is ignored."""

    def __init__(
        self,
        on_resource: Callable[[StoredObject | None, StoredObject | None], None],
        on_job: Callable[[str], None],
        on_page: Callable[[Hashable], None] = lambda _: None,
        on_contention: Callable[[str], None] = lambda _: None,
    ) -> None:
        self._on_contention = on_contention
        self._on_resource, self._on_job, self._on_page = on_resource, on_job, on_page
        self._entries: dict[Kind, dict[str, _Entry]] = {kind: {} for kind in WATCHED}
        self._deleted: OrderedDict[str, None] = OrderedDict()
        self._named: dict[Key, StoredObject] = {}
        self._children = _Index[StoredObject]()
        self._revisions = _Index[str]()
        self.by_uid: dict[str, StoredObject] = {}
        self.jobs = JobIndex()
        self.unstored = Unstored()
        self.pages = _Index[Page]()
        self.contention = _Index[Contention]()
        """By namespace."""

    def get(self, key: Key) -> StoredObject | None:
        return self._named.get(key)

    def is_current(self, stored: StoredObject) -> bool:
        return stored.uid in self.by_uid and self.by_uid[stored.uid].resource_version == stored.resource_version

    def children(self, kind: Kind, namespace: str, workflow: str) -> list[StoredObject]:
        """A workflow's runs or backfills."""
        return list(self._children.get(Key(kind, namespace, workflow)).values())

    def revisions_of(self, owner_uid: str) -> Mapping[str, str]:
        """The names of the owner's ControllerRevisions, by UID."""
        return self._revisions.get(owner_uid)

    def _is_news(self, kind: Kind, body: Json) -> bool:
        uid, resource_version = body["metadata"]["uid"], int(body["metadata"]["resourceVersion"])
        known = self._entries[kind].get(uid)
        return uid not in self._deleted and (
            known.resource_version < resource_version if known else _concerns_us(kind, body)
        )

    def put(self, kind: Kind, body: Json) -> None:
        if not self._is_news(kind, body):
            return
        metadata = body["metadata"]
        uid, resource_version = metadata["uid"], int(metadata["resourceVersion"])
        self._entries[kind][uid] = _Entry(resource_version, metadata["namespace"])
        match kind:
            case kinds.JOB:
                self._job_changed(self.jobs.put_job(observed.job_of(body)))
            case kinds.POD:
                if not self.jobs.is_final(uid):
                    self._job_changed(self.jobs.put_pod(observed.pod_of(body)))
            case kinds.EVENT:
                self._job_changed(self.jobs.put_warning(uid, body["involvedObject"]["uid"], observed.warning_of(body)))
                if contention := Contention.of(body):
                    self.contention.put(metadata["namespace"], uid, contention)
                    self._on_contention(metadata["namespace"])
            case kinds.REVISION:
                self._revisions.put(observed.controller_uid(metadata), uid, metadata["name"])
                if dataset := metadata.get("labels", {}).get(names.DATASET_LABEL):
                    self.pages.put(topic := pages_topic(metadata["namespace"], dataset), uid, Page.of(body))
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
                self.contention.remove(uid)
            case kinds.REVISION:
                self._revisions.remove(uid)
                if topic := self.pages.remove(uid):
                    self._on_page(topic)
            case _:
                self._delete_resource(uid)

    def sweep(self, kind: Kind, namespace: str | None, listed: Collection[str], resource_version: int) -> None:
        """Drop what a complete list lacks, since nobody reports deletions during a gap in a watch."""
        for uid, entry in list(self._entries[kind].items()):
            if (
                uid not in listed
                and entry.resource_version <= resource_version
                and namespace in (None, entry.namespace)
            ):
                self.delete(kind, uid, unseen=True)

    def _job_changed(self, job_uid: str | None) -> None:
        if job_uid:
            self._on_job(job_uid)

    def _put_resource(self, new: StoredObject) -> None:
        key = key_of(new)
        old = self._named.get(key)
        if old and old.uid != new.uid:
            # The name was deleted and taken again, and the news may come in either order.
            if old.resource_version > new.resource_version:
                self.delete(new.kind, new.uid)
                return
            self.delete(old.kind, old.uid)
            old = None
        if old and not spec_changed(old, new):
            # Sharing an unchanged spec saves memory, and makes each later comparison immediate.
            new.spec = old.spec
        if old:
            # The first resource_version that had a request tells most about when it was made.
            earlier = old.request_arrivals
            new.request_arrivals = {name: earlier.get(name, now) for name, now in new.request_arrivals.items()}
        self._named[key] = self.by_uid[new.uid] = new
        if "workflow" in new.spec:
            self._children.put(family_of(new), new.uid, new)
        self._on_resource(old, new)

    def _delete_resource(self, uid: str) -> None:
        if old := self.by_uid.pop(uid, None):
            del self._named[key_of(old)]
            self._children.remove(uid)
            self.unstored.record(uid)
            self._on_resource(old, None)


def _concerns_us(kind: Kind, body: Json) -> bool:
    # Anyone can copy labels. Ours have an owner, or a checker's name.
    if kind is kinds.JOB:
        return bool(observed.owner_of_job(body["metadata"]))
    if kind is kinds.POD:
        return bool(observed.controller_uid(body["metadata"]))
    if kind is not kinds.EVENT:
        return not is_half_restored(body)
    if body.get("reason") in _HARMLESS_WARNINGS:
        return False
    subject = body["involvedObject"]
    is_ours = subject.get("kind") in ("Job", "Pod") and NAME_SHAPE.search(subject.get("name", ""))
    return "uid" in subject and bool(is_ours or Contention.of(body))
