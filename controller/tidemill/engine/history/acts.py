"""Recording who acted in `status.acts`, which only the operator writes."""

from collections.abc import Sequence
from itertools import islice
from typing import Any, cast

from tidemill.api.acts import Act, Signature
from tidemill.api.limits import MAX_ACTS
from tidemill.api.names import digest
from tidemill.api.times import format_time
from tidemill.api.workflow import WorkflowStatus
from tidemill.engine.cluster.signatures import CREATIONS, suspends, unrecorded
from tidemill.engine.cluster.stored import followed_text
from tidemill.engine.cluster.view import Pass

FIELDS = ("acts", "actsDropped")
SWITCHES = ("Suspend", "Resume")
_ANSWERS = ("Approve", "Reject")
# A signature is known as recorded by its entry, so no pass may record more than are sure to be kept.
_PER_PASS, _NEWEST_KEPT = 8, 10


def record(this: Pass[Any], signature: Signature, id: str = "", **details: str) -> None:
    stored, status, view, effects = this
    is_creation = signature.action in CREATIONS.values()
    fields = {
        "action": signature.action,
        "at": format_time(stored.created if is_creation else effects.now),
        "user": signature.user,
        "unverified": bool(signature.user) and not view.installation.names_checked,
        "note": signature.note,
        "id": id,
        **details,
    }
    act = cast(Act, {key: value for key, value in fields.items() if value})
    acts = [act, *status.get("acts", ())] if is_creation else [*status.get("acts", ()), act]
    if len(acts) > MAX_ACTS:
        del acts[_least_needed(acts)]
        status["actsDropped"] = status.get("actsDropped", 0) + 1
    status["acts"] = acts


def record_creation(this: Pass[Any]) -> None:
    """Of a run or a backfill. A run of a backfill begins with the act that asked for the backfill."""
    stored, status, *_ = this
    if "acts" not in status and (asked := stored.spec.get("origin", {}).get("act")):
        status["acts"] = [asked]
    else:
        _record_first(this, CREATIONS[stored.kind])


def record_backfill(this: Pass[Any]) -> None:
    record_creation(this)
    _record_first(this, "Cancel")


def record_workflow(this: Pass[WorkflowStatus]) -> None:
    """A change that nobody signed gets an entry too, where an earlier name would otherwise seem to stand for it."""
    workflow, status, *_ = this
    due = unrecorded(workflow)
    may_differ = due or ("acts" in status and workflow.status.get("observedGeneration") != workflow.generation)
    definition = digest(followed_text(workflow)) if may_differ else ""
    for id, signature in islice(due.items(), _PER_PASS):
        is_current = signature.action == "Deploy" and signature.generation == workflow.generation
        record(this, signature, id, definition=definition if is_current else "")
    if len(due) > _PER_PASS:
        return
    deployed = last_act(status.get("acts", ()), "Deploy")
    if definition and deployed and deployed.get("definition") != definition:
        record(this, Signature("Deploy"), definition=definition)
    state = "Suspend" if suspends(workflow.spec, workflow.annotations) else "Resume"
    if (switched := last_act(status.get("acts", ()), *SWITCHES)) and switched["action"] != state:
        record(this, Signature(state))


def last_act(acts: Sequence[Act], *actions: str) -> Act | None:
    return next((act for act in reversed(acts) if act["action"] in actions), None)


def _record_first(this: Pass[Any], action: str) -> None:
    for id, signature in unrecorded(this.stored).items():
        if signature.action == action:
            record(this, signature, id)
            return


def _least_needed(acts: list[Act]) -> int:
    """The oldest, but a flood of other acts pushes out no answer, and nothing that explains the present state."""
    lasting = [last_act(acts, *actions) for actions in (CREATIONS.values(), ("Deploy",), SWITCHES)]
    older = [at for at, act in enumerate(acts[:-_NEWEST_KEPT]) if not any(act is each for each in lasting)]
    return min(older, key=lambda at: (acts[at]["action"] in _ANSWERS, at))
