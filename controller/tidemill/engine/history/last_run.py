"""Which run tells how a workflow is doing: that of the newest data, whenever it ran."""

from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache

from tidemill.api.times import format_time, parse_time
from tidemill.api.workflow import LastRun, WorkflowStatus
from tidemill.engine.cluster.stored import StoredRun

_RESULTS = ("Succeeded", "Failed")


def note_last_run(status: WorkflowStatus, runs: Sequence[StoredRun]) -> None:
    """Bring `lastResult`, `lastSuccessAt` and `lastRun` up to date. They outlive the runs that they name."""
    entries = [_entry(run) for run in runs if _started_or_failed(run)]
    shown = status.pop("lastRun", None)
    gone = [shown] if shown and shown["name"] not in {entry["name"] for entry in entries} else []
    # A status from before `lastResult` may be all that is left of a run.
    for entry in sorted((each for each in (*gone, *entries) if each["phase"] in _RESULTS), key=_ended):
        if "lastResult" not in status or _order(entry) >= _order(status["lastResult"]):
            status["lastResult"] = entry
            if entry["phase"] == "Succeeded" and (ended := entry.get("finishedAt")):
                status["lastSuccessAt"] = max(ended, status.get("lastSuccessAt", ended), key=parse_time)
    telling = [entry for entry in entries if entry["phase"] in ("Queued", "Running")]
    if "lastResult" in status:
        telling.append(status["lastResult"])
    cancelled = [entry for entry in (*gone, *entries) if entry["phase"] == "Cancelled"]
    if telling or cancelled:
        status["lastRun"] = max(telling or cancelled, key=lambda each: (_through(each), each["phase"] not in _RESULTS))


def _started_or_failed(run: StoredRun) -> bool:
    return "logicalDate" in run.status and ("startedAt" in run.status or run.status["phase"] == "Failed")


def _entry(run: StoredRun) -> LastRun:
    status = run.status
    started = status.get("startedAt") or status["finishedAt"]
    entry: LastRun = {
        "name": run.name,
        "phase": status["phase"],
        "logicalDate": status["logicalDate"],
        "startedAt": started,
        "dataThrough": _data_through(status["logicalDate"], status["intervalEnd"], started),
    }
    if "finishedAt" in status:
        entry["finishedAt"] = status["finishedAt"]
    return entry


@lru_cache(maxsize=1024)
def _data_through(logical_date: str, interval_end: str, started: str) -> str:
    """Last night's run is dated the day before, yet has newer data than a manual run of yesterday noon."""
    return format_time(min(max(parse_time(logical_date), parse_time(interval_end)), parse_time(started)))


def _through(entry: LastRun) -> datetime:
    return parse_time(entry.get("dataThrough", entry["logicalDate"]))


def _ended(entry: LastRun) -> datetime:
    return parse_time(entry.get("finishedAt", entry["startedAt"]))


def _order(entry: LastRun) -> tuple[datetime, datetime]:
    return _through(entry), _ended(entry)
