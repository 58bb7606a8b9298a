"""The objects of a cluster, for any kind. A stored body is never changed, so versions share their parts."""

from collections import defaultdict
from collections.abc import Callable
from random import Random
from typing import Any, Protocol

from tidemill.api import kinds
from tidemill.api.base import Json
from tidemill.api.kinds import Kind
from tidemill.api.reencoding import reencoded
from tidemill.kube.errors import ApiError
from tidemill.local.selector import Selector

Listener = Callable[[Json | None, Json, bool], None]
"""Is given the version before, the new one, and whether that was the last."""
Place = tuple[str, str]

_COLLECTION_DELAY = 0.05
_EVENT_LIFETIME = 3600
_SUFFIX_LETTERS = "bcdfghjklmnpqrstvwxz2456789"
_LABEL_LENGTH = 63


class Timekeeper(Protocol):
    def call_later(self, delay: float, callback: Callable[..., object], /, *args: Any) -> object: ...

    def timestamp(self, ahead: float = 0) -> str: ...


def place_of(body: Json) -> Place:
    return body["metadata"]["namespace"], body["metadata"]["name"]


def uid_of(body: Json) -> str:
    return str(body["metadata"]["uid"])


class Store:
    def __init__(self, loop: Timekeeper, random: Random) -> None:
        self._loop, self._random = loop, random
        self.version = 0
        self.history: defaultdict[Kind, dict[str, Json]] = defaultdict(dict)
        """The last version of every object there has ever been, by UID, oldest first."""
        self._objects: defaultdict[Kind, dict[Place, Json]] = defaultdict(dict)
        self._living: dict[str, tuple[Kind, Place]] = {}
        self._labelled: defaultdict[tuple[Kind, str, str], dict[Place, None]] = defaultdict(dict)
        self._dependents: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self._listeners: defaultdict[Kind, list[Listener]] = defaultdict(list)

    def subscribe(self, kind: Kind, listener: Listener) -> None:
        self._listeners[kind].append(listener)

    def unsubscribe(self, kind: Kind, listener: Listener) -> None:
        self._listeners[kind] = [each for each in self._listeners[kind] if each != listener]

    def find(self, uid: str) -> Json | None:
        if uid not in self._living:
            return None
        kind, place = self._living[uid]
        return self._objects[kind][place]

    def get(self, kind: Kind, namespace: str, name: str) -> Json:
        if body := self._objects[kind].get((namespace, name)):
            return body
        raise ApiError(404, f'{kind.plural} "{name}" not found')

    def select(self, kind: Kind, namespace: str | None, selector: Selector) -> list[Json]:
        objects = self._objects[kind]
        indexes = [self._labelled.get((kind, *label), {}) for label in selector.required_labels]
        places = sorted(min(indexes, key=len) if indexes else objects)
        return [objects[at] for at in places if namespace in (None, at[0]) and selector.matches(objects[at])]

    def create(self, kind: Kind, namespace: str, body: Json) -> Json:
        given = body["metadata"]
        name = given.get("name") or given["generateName"][:58] + "".join(self._random.choices(_SUFFIX_LETTERS, k=5))
        if (namespace, name) in self._objects[kind]:
            raise ApiError(409, f'{kind.plural} "{name}" already exists')
        labels = [*given.get("labels", {}).values(), *([name] if kind is kinds.JOB else [])]
        if any(len(value) > _LABEL_LENGTH for value in labels):
            raise ApiError(422, f'{kind.name} "{name}" is invalid: a label must be no more than 63 characters')
        uid = f"{self._random.getrandbits(128):032x}"
        metadata = given | {
            "name": name,
            "namespace": namespace,
            "uid": uid,
            "generation": 1,
            "creationTimestamp": self._loop.timestamp(),
        }
        content = _as_stored(kind, {key: value for key, value in body.items() if key != "status"})
        self._living[uid] = kind, (namespace, name)
        if kind is kinds.EVENT:
            self._loop.call_later(_EVENT_LIFETIME, self.remove, uid)
        return self._commit(kind, None, content | {"apiVersion": kind.api_version, "kind": kind.name}, metadata)

    def update(self, kind: Kind, old: Json, new: Json, *, status: bool = False) -> Json:
        """Replace `old`, which is the current version: only its status, or all but its status."""
        before, after = old["metadata"], new["metadata"]
        if after.get("resourceVersion", before["resourceVersion"]) != before["resourceVersion"]:
            raise _conflict(kind, old, "the object has been modified")
        if after.get("uid", before["uid"]) != before["uid"]:
            raise _conflict(kind, old, "Precondition failed: UID")
        new = _as_stored(kind, new)
        rest, holder = (old, new) if status else (new, old)
        body = {key: value for key, value in rest.items() if key != "status"}
        if "status" in holder:
            body["status"] = holder["status"]
        kept = ("name", "namespace", "uid", "resourceVersion", "generation", "creationTimestamp")
        metadata = body["metadata"] = body["metadata"] | {key: before[key] for key in kept}
        if body == old:
            return old
        if not status and body.get("spec") != old.get("spec"):
            metadata["generation"] += 1
        return self._commit(kind, old, body, metadata)

    def set_status(self, kind: Kind, current: Json, status: Json) -> Json:
        return self._commit(kind, current, current | {"status": status}, current["metadata"])

    def delete(self, kind: Kind, body: Json, preconditions: Json | None = None) -> Json:
        """A pod that a kubelet is looking after is only marked, and that kubelet removes it."""
        metadata = body["metadata"]
        if any(metadata[key] != value for key, value in (preconditions or {}).items()):
            raise _conflict(kind, body, "Precondition failed")
        ended = body.get("status", {}).get("phase") in ("Succeeded", "Failed")
        if kind is not kinds.POD or ended or "nodeName" not in body["spec"]:
            self.remove(metadata["uid"])
        elif "deletionTimestamp" not in metadata:
            grace = body["spec"].get("terminationGracePeriodSeconds", 30)
            mark = {"deletionTimestamp": self._loop.timestamp(grace), "deletionGracePeriodSeconds": grace}
            return self._commit(kind, body, body, metadata | mark)
        return body

    def remove(self, uid: str) -> None:
        if body := self.find(uid):
            kind, _ = self._living.pop(uid)
            self._commit(kind, body, body, body["metadata"], deleted=True)
            for dependent in self._dependents.pop(uid, ()):
                self._loop.call_later(_COLLECTION_DELAY, self._collect, dependent)

    def _commit(self, kind: Kind, old: Json | None, body: Json, metadata: Json, *, deleted: bool = False) -> Json:
        self.version += 1
        body = body | {"metadata": metadata | {"resourceVersion": str(self.version)}}
        place, before = place_of(body), old["metadata"] if old else {}
        self.history[kind][metadata["uid"]] = self._objects[kind][place] = body
        if deleted:
            del self._objects[kind][place]
        self._index_labels(kind, place, before.get("labels", {}), {} if deleted else metadata.get("labels", {}))
        if metadata.get("ownerReferences") != before.get("ownerReferences"):
            self._index_owners(metadata)
        for listener in self._listeners[kind]:
            listener(old, body, deleted)
        return body

    def _index_labels(self, kind: Kind, place: Place, old: dict[str, str], new: dict[str, str]) -> None:
        if old != new:
            for key, value in old.items():
                del self._labelled[kind, key, value][place]
            for key, value in new.items():
                self._labelled[kind, key, value][place] = None

    def _index_owners(self, metadata: Json) -> None:
        for owner in metadata.get("ownerReferences", ()):
            if owner["uid"] in self._living:
                self._dependents[owner["uid"]][metadata["uid"]] = None
            else:
                self._loop.call_later(_COLLECTION_DELAY, self._collect, metadata["uid"])

    def _collect(self, uid: str) -> None:
        body = self.find(uid)
        owners = body["metadata"].get("ownerReferences") if body else None
        if body and owners and not any(owner["uid"] in self._living for owner in owners):
            self.delete(self._living[uid][0], body)


def _as_stored(kind: Kind, body: Json) -> Json:
    """Kubernetes' own kinds have no free-form numbers, and a ControllerRevision keeps its `data` as it came."""
    return reencoded(body) if kind.api_version == kinds.WORKFLOW.api_version else body


def _conflict(kind: Kind, body: Json, cause: str) -> ApiError:
    return ApiError(409, f'Operation cannot be fulfilled on {kind.plural} "{body["metadata"]["name"]}": {cause}')
