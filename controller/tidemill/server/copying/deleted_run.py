"""How a run that was deleted before it ended is stored."""

from datetime import datetime

from tidemill.api.base import Json
from tidemill.api.reasons import Reason
from tidemill.api.run import FINISHED, RunStatus
from tidemill.api.times import format_time
from tidemill.engine.common.status import Cause, ending_conditions, set_reason, without
from tidemill.engine.task import for_each

_UNDER_WAY = ("pools", "stopping", "previouslyFinishedAt")
_END_UNKNOWN = "it was deleted while the server was not watching, so how it ended is not known"


def as_ended(run: Json, now: datetime, *, is_last_state: bool) -> Json:
    """No operator will end it, and it must not read as running for good."""
    if run["status"].get("phase") in FINISHED:
        return run
    status: RunStatus = without(run["status"], _UNDER_WAY)
    status["phase"], status["finishedAt"] = "Cancelled", format_time(now)
    set_reason(status, Cause(Reason.CANCELLED, "it was deleted before it ended" if is_last_state else _END_UNKNOWN))
    status["conditions"] = ending_conditions(run["status"], status, now)
    status["tasks"] = {
        name: task if task["phase"] in FINISHED else for_each.cancelled(task, Cause(Reason.CANCELLED))
        for name, task in status.get("tasks", {}).items()
    }
    return run | {"metadata": {"deletionTimestamp": format_time(now)} | run["metadata"], "status": status}
