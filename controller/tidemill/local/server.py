"""The API server's paths and verbs, over the store."""

import itertools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import orjson

from tidemill.api import kinds
from tidemill.api.base import Json
from tidemill.api.kinds import Kind
from tidemill.api.limits import MAX_OBJECT_BYTES
from tidemill.kube.errors import ApiError
from tidemill.local.patches import json_patch, merge_patch
from tidemill.local.selector import Selector
from tidemill.local.store import Store, uid_of

KINDS = {each.plural: each for each in vars(kinds).values() if isinstance(each, Kind)}
_VERBS = {"GET": "get", "POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}


class Call(NamedTuple):
    verb: str
    kind: Kind
    namespace: str = ""
    name: str = ""
    subresource: str = ""
    query: Mapping[str, str] = {}
    body: Any = None

    @classmethod
    def of(cls, method: str, path: str, query: Mapping[str, str] | None, body: Any) -> "Call":
        _, namespaced, rest = path.partition("/namespaces/")
        steps = rest.split("/") if namespaced else ["", path.rpartition("/")[2]]
        namespace, plural, name, subresource = (*steps, "", "")[:4]
        kind = KINDS[plural]
        assert kind.path(namespace, name, subresource) == path, f"the API server has no path {path}"
        verb = "list" if method == "GET" and not name else _VERBS[method]
        return cls(verb, kind, namespace, name, subresource, dict(query or {}), body)

    @property
    def resource(self) -> str:
        return f"{self.kind.plural}/{self.subresource}" if self.subresource else self.kind.plural

    @property
    def writes(self) -> bool:
        return self.verb not in ("get", "list")


class Server:
    def __init__(self, store: Store, log_of: Callable[[str], bytes]) -> None:
        self._store, self._log_of = store, log_of
        self._snapshots: dict[str, tuple[int, list[Json]]] = {}
        self._tokens = itertools.count(1)
        self.admission: list[Callable[[Call], None]] = []
        """Each sees every call first, and may raise an `ApiError`."""
        self.user: Json = {"username": "you", "groups": []}
        """Who every caller is said to be."""

    def answer(self, call: Call) -> bytes:
        for admit in self.admission:
            admit(call)
        if call.kind is kinds.SELF_REVIEW:
            return orjson.dumps({"status": {"userInfo": self.user}})
        if call.subresource == "log":
            return self._log(call)
        return orjson.dumps(self._list(call) if call.verb == "list" else self._single(call))

    def _single(self, call: Call) -> Json:
        store, kind, body = self._store, call.kind, call.body
        if call.verb == "create":
            return store.create(kind, call.namespace, _within_limit(body))
        old = store.get(kind, call.namespace, call.name)
        if call.verb == "get":
            return old
        if call.verb == "delete":
            return store.delete(kind, old, (body or {}).get("preconditions"))
        if call.verb == "patch":
            body = json_patch(old, body) if isinstance(body, list) else merge_patch(old, body)
        return store.update(kind, old, _within_limit(body), status=call.subresource == "status")

    def _list(self, call: Call) -> Json:
        if token := call.query.get("continue"):
            if token not in self._snapshots:
                raise ApiError(410, "the continue token is too old")
            version, items = self._snapshots.pop(token)
        else:
            selector = Selector(call.query.get("labelSelector", ""), call.query.get("fieldSelector", ""))
            version, items = self._store.version, self._store.select(call.kind, call.namespace or None, selector)
        metadata, limit = {"resourceVersion": str(version)}, int(call.query.get("limit", 0)) or len(items)
        if len(items) > limit:
            metadata["continue"] = str(next(self._tokens))
            self._snapshots[metadata["continue"]] = version, items[limit:]
        return {"metadata": metadata, "items": items[:limit]}

    def _log(self, call: Call) -> bytes:
        log = self._log_of(uid_of(self._store.get(call.kind, call.namespace, call.name)))
        if "tailLines" in call.query:
            lines = log.splitlines(keepends=True)
            log = b"".join(lines[max(len(lines) - int(call.query["tailLines"]), 0) :])
        return log[: int(call.query.get("limitBytes", len(log)))]


def _within_limit(body: Json) -> Json:
    if len(orjson.dumps(body)) > MAX_OBJECT_BYTES:
        raise ApiError(500, "etcdserver: request is too large")
    return body
