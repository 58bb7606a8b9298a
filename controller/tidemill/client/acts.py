"""The record of who acted, in words."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from tidemill.api.acts import Act, Action

_VERBS: dict[Action, str] = {
    "Start": "started",
    "Cancel": "cancelled",
    "Rerun": "reran{}",
    "Approve": "approved{}",
    "Reject": "rejected{}",
    "MarkSucceeded": "marked{} as succeeded",
    "MarkFailed": "marked{} as failed",
    "Backfill": "asked for the backfill",
    "Suspend": "suspended",
    "Resume": "resumed",
    "Deploy": "deployed",
}


class Told(NamedTuple):
    at: str
    who: str
    what: str
    note: str


def told(act: Act) -> Told:
    who = act.get("user", "somebody (unsigned)") + (" (unverified)" if act.get("unverified") else "")
    what = _VERBS.get(act["action"], act["action"]).format(f" {act['tasks']}" if "tasks" in act else "")
    return Told(act["at"], who, what, act.get("note", ""))


def record_of(status: Mapping[str, Any]) -> dict[str, Any]:
    """Of a run, a workflow or a backfill, as the UI shows it."""
    return {"acts": [told(act)._asdict() for act in status.get("acts", ())], "dropped": status.get("actsDropped", 0)}
