"""The parts that every status has: conditions, and a reason with its message."""

from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from typing import Any, Literal, NamedTuple, TypeVar, cast

import orjson

from tidemill.api.base import Condition, Json, WaitingFor
from tidemill.api.reasons import CopiedReason, Reason
from tidemill.api.run import FINISHED, RunStatus
from tidemill.api.times import format_time, parse_time

MAX_INLINE_BYTES = 4096
S = TypeVar("S", bound=Mapping[str, Any])


class Cause(NamedTuple):
    """Why something waits, or how it ended."""

    reason: Reason | CopiedReason
    message: str = ""
    waiting_for: WaitingFor | None = None
    excused: bool = False
    """The wait does not count toward `startTimeout`."""


def condition(
    status: Mapping[str, Any], name: str, is_true: bool | None, reason: str, message: str, now: datetime
) -> Condition:
    """A condition that keeps the time it has in `status` unless its truth changed."""
    truth: Literal["True", "False", "Unknown"] = "Unknown" if is_true is None else "True" if is_true else "False"
    earlier = find_condition(status, name)
    is_same = earlier and earlier["status"] == truth
    since = earlier["lastTransitionTime"] if is_same else format_time(now.replace(microsecond=0))
    return {"type": name, "status": truth, "reason": reason, "message": message, "lastTransitionTime": since}


def find_condition(status: Mapping[str, Any], name: str) -> Any:
    return next((each for each in status.get("conditions") or () if each["type"] == name), None)


def ending_conditions(stored: Mapping[str, Any], status: Mapping[str, Any], now: datetime) -> list[Condition]:
    """`Succeeded` and `Finished`, for something that has a run's phases."""
    phase, finished = status["phase"], status["phase"] in FINISHED
    message = status.get("message", "") if finished else ""
    return [
        condition(stored, "Succeeded", phase == "Succeeded" if finished else None, phase, message, now),
        condition(stored, "Finished", finished, phase, "", now),
    ]


def carried(status: S, keys: Iterable[str]) -> S:
    """A new status with only these fields of the old."""
    return cast(S, {key: status[key] for key in keys if key in status})


def time_in(fields: Mapping[str, Any], key: str) -> datetime | None:
    return parse_time(fields[key]) if key in fields else None


def set_reason(status: Mapping[str, Any], cause: Cause | None) -> None:
    """Set or clear the `reason`, `message` and `waitingFor` of a status."""
    fields = cast(Json, status)
    values = (cause.reason, clip(cause.message), cause.waiting_for) if cause else (None,) * 3
    for key, value in zip(("reason", "message", "waitingFor"), values, strict=True):
        if value:
            fields[key] = value
        else:
            fields.pop(key, None)


def clip(message: str, limit: int = 2500) -> str:
    """Cut the middle of a long message. Its start names the cause, and its end is the end of the log."""
    if len(message) <= limit:
        return message
    return f"{message[: limit // 3]} … {message[limit // 3 + 3 - limit :]}"


def size_of(value: object) -> int:
    return len(orjson.dumps(value))


def stored_size(value: object) -> int:
    """The size in etcd, where the API server spells each `<`, `>` and `&` with six bytes."""
    text = orjson.dumps(value)
    return len(text) + 5 * sum(map(text.count, b"<>&"))


def without(status: S, keys: Collection[str]) -> S:
    return cast(S, {key: value for key, value in status.items() if key not in keys})


def timed_from(status: Mapping[str, Any]) -> str | None:
    """Where a run's duration counts from: its last rerun. A mark restarts a run too, but leaves its end as it was."""
    finished, restarted = status.get("finishedAt"), status.get("restartedAt")
    is_rerun = restarted and (not finished or parse_time(restarted) <= parse_time(finished))
    return restarted if is_rerun else status.get("startedAt")


def concluded_at(status: RunStatus) -> str | None:
    """When a finished run got its present result. A mark that runs nothing leaves `finishedAt` as it was."""
    finished, restarted = status.get("finishedAt"), status.get("restartedAt")
    return max(finished, restarted, key=parse_time) if finished and restarted else finished
