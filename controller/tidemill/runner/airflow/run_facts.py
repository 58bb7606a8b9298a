"""The rest of the run in Airflow's words: the states of its tasks, its dataset events, and the success before it."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from tidemill.runner.airflow import server
from tidemill.runner.airflow.attempt import Attempt, airflows_dates, parse_time

# The entry of an output that holds the `extra` of each outlet's event, by URI.
EXTRAS = "$extras"
FINISHED = {"Succeeded", "Failed", "Skipped", "UpstreamFailed", "Cancelled"}
_STATES = {
    "Succeeded": "success",
    "Failed": "failed",
    "Cancelled": "failed",
    "Skipped": "skipped",
    "UpstreamFailed": "upstream_failed",
    "Queued": "scheduled",
    "Starting": "queued",
    "Running": "running",
    "Waiting": "up_for_reschedule",
    "Retrying": "up_for_retry",
}


class Instance(NamedTuple):
    task_id: str
    map_index: int
    state: str | None
    try_number: int
    start_date: datetime | None
    end_date: datetime | None


class Event(NamedTuple):
    asset: Any
    extra: Mapping[str, Any]
    timestamp: datetime


class PreviousSuccess(NamedTuple):
    logical_date: datetime | None
    data_interval_start: datetime | None
    data_interval_end: datetime | None
    start_date: datetime | None
    end_date: datetime | None


class LostExtra(Mapping):  # type: ignore[type-arg]
    """Stands for an `extra` that was too large for its event, which must not pass for an empty one."""

    def __getitem__(self, key: Any = None) -> Any:
        raise RuntimeError("The event has lost its extra, since the producer's XComs and extras were over 1 KiB in all")

    def __iter__(self) -> Iterator[str]:
        yield self[None]

    def __len__(self) -> int:
        return len(self[None])


def instances() -> list[Instance]:
    return [
        Instance(
            each["task"],
            -1 if each["index"] is None else each["index"],
            _STATES.get(each["phase"]),
            each.get("attempt") or 0,
            *_times(each, "startedAt", "finishedAt"),
        )
        for each in server.run()["tasks"]
    ]


def events(attempt: Attempt, assets: Iterable[Any]) -> list[Event]:
    """Those that started the run, each with the DAG's own asset."""
    if attempt.run_type != "dataset_triggered":
        return []
    known, found = list(assets), []
    for event in server.run()["events"]:
        if asset := next((each for each in known if _is_named(each, event["dataset"])), None):
            found.append(Event(asset, _extra_of(event, asset.uri), parse_time(event["time"])))
        else:
            print(f"tidemill: the DAG defines no asset for the dataset {event['dataset']}, so its event is left out")
    return found


def _is_named(asset: Any, dataset: str) -> bool:
    """A Dataset has its asset's name in lower case and with dashes, or else ends with a digest of that name."""
    name = getattr(asset, "name", None) or asset.uri
    digest = hashlib.blake2b(name.encode(), digest_size=5).hexdigest()
    return dataset == re.sub("[-_.]", "-", name.lower()) or dataset.endswith(f"-{digest}")


def previous_success(attempt: Attempt, timetable: Any) -> PreviousSuccess | None:
    if not (run := attempt.settings.get("previousSuccess")):
        return None
    logical, start, end = (parse_time(run[name]) for name in ("logicalDate", "intervalStart", "intervalEnd"))
    return PreviousSuccess(*airflows_dates((logical, start, end), timetable), *_times(run, "startedAt", "finishedAt"))


def _extra_of(event: dict[str, Any], uri: str) -> Mapping[str, Any]:
    if event.get("outputTooLarge"):
        return LostExtra()
    output = json.loads(event["outputText"]) if event.get("outputText", "").startswith("{") else event.get("output")
    return dict(output.get(EXTRAS, {}).get(uri, {})) if isinstance(output, dict) else {}


def _times(fields: dict[str, Any], *names: str) -> list[datetime | None]:
    return [parse_time(fields[name]) if fields.get(name) else None for name in names]
