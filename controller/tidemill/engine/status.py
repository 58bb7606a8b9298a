"""The parts that every status has: conditions, and a reason with its message."""

from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from typing import Any, Literal, NamedTuple, TypeVar, cast

import orjson

from tidemill.api.base import Condition, Json
from tidemill.api.run import FINISHED, RunStatus
from tidemill.api.times import stamp, unstamp

MAX_INLINE_BYTES = 4096
S = TypeVar("S", bound=Mapping[str, Any])


class Hold(NamedTuple):
    """Why something waits, or how it ended."""

    reason: str
    message: str
    excused: bool = False
    """The wait does not count toward `startTimeout`."""


def condition(
    status: Mapping[str, Any], name: str, holds: bool | None, reason: str, message: str, now: datetime
) -> Condition:
    """A condition that keeps the time it has in `status` unless its truth changed."""
    truth: Literal["True", "False", "Unknown"] = "Unknown" if holds is None else "True" if holds else "False"
    earlier = find_condition(status, name)
    since = (
        earlier["lastTransitionTime"] if earlier and earlier["status"] == truth else stamp(now.replace(microsecond=0))
    )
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


def show(status: Mapping[str, Any], hold: Hold | None) -> None:
    """Set or clear a status' `reason` and `message`."""
    fields = cast(Json, status)
    fields.pop("reason", None)
    fields.pop("message", None)
    if hold and hold.reason:
        fields["reason"] = hold.reason
    if hold and hold.message:
        fields["message"] = clip(hold.message)


def clip(message: str, limit: int = 2500) -> str:
    """Keep the start, which names the cause, and the end, which is the end of the log."""
    if len(message) <= limit:
        return message
    return f"{message[: limit // 3]} … {message[limit // 3 + 3 - limit :]}"


def size_of(value: object) -> int:
    return len(orjson.dumps(value))


def without(status: S, keys: Collection[str]) -> S:
    return cast(S, {key: value for key, value in status.items() if key not in keys})


def concluded_at(status: RunStatus) -> str | None:
    """When a finished run got its present result. A mark that runs nothing leaves `finishedAt` as it was."""
    finished = status.get("finishedAt")
    return finished and max(finished, status.get("restartedAt", finished), key=unstamp)
