"""The signatures on an object: which still wait to be recorded in its `status.acts`, and which have served."""

from collections.abc import Mapping
from typing import Any

from tidemill.api import kinds
from tidemill.api.acts import Signature
from tidemill.api.names import ACT_PREFIX, SUSPENDED_ANNOTATION
from tidemill.engine.cluster.stored import Stored

CREATIONS = {kinds.RUN: "Start", kinds.BACKFILL: "Backfill"}


def unrecorded(stored: Stored[Any]) -> dict[str, Signature]:
    """By id, oldest first."""
    found = {
        id: signature
        for id, text in _texts(stored).items()
        if (signature := Signature.read(text)) and _is_due(stored, id, signature.action)
    }
    return dict(sorted(found.items(), key=lambda each: (each[1].version, each[0])))


def served(stored: Stored[Any]) -> list[str]:
    """The annotations to remove. One that stayed could be copied with the object, and would fill it in time."""
    return [ACT_PREFIX + id for id in sorted(_texts(stored).keys() - unrecorded(stored).keys())]


def unsigned(annotations: Mapping[str, str]) -> dict[str, str]:
    return {key: text for key, text in annotations.items() if not key.startswith(ACT_PREFIX)}


def suspends(spec: Mapping[str, Any], annotations: Mapping[str, str]) -> bool:
    return bool(spec.get("suspend")) or annotations.get(SUSPENDED_ANNOTATION, "false").lower() != "false"


def _texts(stored: Stored[Any]) -> dict[str, str]:
    return {key[len(ACT_PREFIX) :]: text for key, text in stored.annotations.items() if key.startswith(ACT_PREFIX)}


def _is_due(stored: Stored[Any], id: str, action: str) -> bool:
    acts = stored.status.get("acts", ())
    if action == CREATIONS.get(stored.kind):
        return not any(act["action"] in CREATIONS.values() for act in acts)
    if stored.kind is kinds.RUN:
        return id in stored.request_arrivals and stored.spec["requests"][id].get("action") == action
    if any(act.get("id") == id for act in acts):
        return False
    if stored.kind is kinds.BACKFILL:
        return action == "Cancel" and not stored.finished
    return stored.kind is kinds.WORKFLOW and action in ("Suspend", "Resume", "Deploy")
