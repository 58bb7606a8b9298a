"""Putting back the nulls that a plain `kubectl apply` drops, where they mean something."""

from typing import Any

import orjson

from tidemill.api.base import Json
from tidemill.api.limits import MAX_MANIFEST_DEPTH

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_FREE_FORM = ("default", "kwargs", "inputs", "vars")


def spec_as_applied(body: Json) -> Json:
    """Without this, `default: null` would make a parameter required. kubectl keeps the file in an annotation."""
    spec, applied = body.get("spec", {}), body["metadata"].get("annotations", {}).get(_LAST_APPLIED, "")
    try:
        written = orjson.loads(applied)["spec"] if ":null" in applied else None
    except (orjson.JSONDecodeError, LookupError, TypeError):
        written = None
    restored: Json = _restore(spec, written, free=False)
    return restored


def _restore(stored: Any, written: Any, *, free: bool, depth: int = 0) -> Any:
    if depth > MAX_MANIFEST_DEPTH:
        return stored
    if isinstance(stored, list) and isinstance(written, list) and len(stored) == len(written):
        return [_restore(*pair, free=free, depth=depth + 1) for pair in zip(stored, written, strict=True)]
    if not isinstance(stored, dict) or not isinstance(written, dict):
        return stored
    nulls = {key: None for key, value in written.items() if value is None and (free or key == "default")}
    # Beside `workflow`, `params` holds values; elsewhere it holds declarations.
    free_keys = (*_FREE_FORM, "params") if "workflow" in stored else _FREE_FORM
    restored = {
        key: _restore(value, written.get(key), free=free or key in free_keys, depth=depth + 1)
        for key, value in stored.items()
    }
    # In the API server's order, or the garbage collector could not orphan the revision that holds the spec.
    return dict(sorted((nulls | restored).items())) if nulls else restored
