"""What the engine tells the pod about its attempt, and what the pod tells the engine."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import Any, Tuple

from tidemill.protocol import AIRFLOW_VARIABLE, CLOCK_LEAD_VARIABLE

# The logical date, and the start and end of the data interval.
Dates = Tuple[datetime, datetime, datetime]


class Unsupported(RuntimeError):
    """The task asks for something that only Airflow's own database or scheduler has."""

    def __init__(self, what: str) -> None:
        super().__init__(f"{what} needs Airflow's own database, and Tidemill runs tasks without one")


class CannotLoad(Exception):
    """The DAG file does not import, or lacks the DAG or the task."""


class Attempt:
    def __init__(self) -> None:
        self.settings: dict[str, Any] = json.loads(os.environ[AIRFLOW_VARIABLE])
        given = self.settings.get
        self.dag_id: str = self.settings["dag"]
        self.task_id: str = given("task") or self.settings["render"][0]
        self.file = _in_code(self.settings["file"])
        self.dags_folder = _in_code(given("dagsFolder") or os.path.dirname(self.file))
        self.plugins_folder = given("pluginsFolder") and _in_code(self.settings["pluginsFolder"])
        self.map_index: int = given("mapIndex", -1)
        self.map_count: int | None = given("mapCount")
        self.try_number: int = given("tryNumber", 1)
        self.max_tries: int = self.try_number - 1 + given("retriesLeft", 0)
        self.check: int = given("check", 0)
        self.callback: dict[str, Any] = given("callback") or {}
        self.run_type: str = given("runType", "manual")
        self.run_id = os.environ["TIDEMILL_RUN_ID"]
        self.logical_date, self.interval_start, self.interval_end = (
            parse_time(os.environ[f"TIDEMILL_{name}"]) for name in ("LOGICAL_DATE", "INTERVAL_START", "INTERVAL_END")
        )
        params = json.loads(os.environ.get("TIDEMILL_PARAMS", "{}"))
        self.conf = {name: params[name] for name in given("conf", ())}
        self.started_at = on_pod_clock(self.callback.get("startedAt") or given("startedAt")) or now()
        self.run_started_at = on_pod_clock(given("runStartedAt")) or self.started_at
        self.waiting_since = on_pod_clock(given("waitingSince"))

    @property
    def may_retry(self) -> bool:
        return self.try_number <= self.max_tries

    def dates(self, timetable: Any) -> Dates:
        dates = (self.logical_date, self.interval_start, self.interval_end)
        return airflows_dates(dates, timetable, is_manual=self.run_type == "manual")


@dataclass
class Result:
    """How this pod leaves the attempt: Succeeded, Skipped, Failed or Waiting."""

    outcome: str
    message: str = ""
    final: bool = False
    until: datetime | None = None
    state: dict[str, Any] | None = None
    repeatable: bool = False
    """The next pod only checks, so one that is evicted can be repeated within the attempt."""
    on_kill: bool = False
    """The trigger has an `on_kill`, for which the engine sends a pod if the wait is given up."""

    def text(self, attempt: Attempt, output: str) -> str:
        """What the pod writes to $TIDEMILL_OUTPUT."""
        if self.outcome == "Succeeded":
            return output
        fields: dict[str, Any] = {"outcome": self.outcome, "message": self.message}
        if self.until:
            fields.update(until=(self.until + clock_lead()).isoformat(), state=self.state, repeatable=self.repeatable)
            fields["onKill"] = self.on_kill
        elif output != "{}":
            fields["output"] = output
        if self.final:
            fields["final"] = True
        return str(attempt.settings["resultPrefix"]) + json.dumps(fields)


def airflows_dates(dates: Dates, timetable: Any, is_manual: bool = False) -> Dates:
    """A trigger timetable's interval has a length of its own, and does not begin at the previous tick."""
    if not any(kind.__name__.endswith("TriggerTimetable") for kind in type(timetable).__mro__):
        return dates
    tick = dates[0]
    # Airflow 3's SDK has the length as a field, and Airflow 2 only as a result.
    if hasattr(timetable, "infer_manual_data_interval"):
        start = timetable.infer_manual_data_interval(run_after=tick).start
    else:
        start = tick - getattr(timetable, "timetables", [timetable])[0].interval
    return tick if is_manual else start, start, tick


def now() -> datetime:
    return datetime.now(timezone.utc)


def parse_time(text: str) -> datetime:
    return datetime.fromisoformat(text.replace("Z", "+00:00")).astimezone(timezone.utc)


def clock_lead() -> timedelta:
    """How far the engine's clock is ahead, since `tidemill test` skips waits."""
    return timedelta(seconds=float(os.environ.get(CLOCK_LEAD_VARIABLE, 0)))


def on_pod_clock(engine_time: str | None) -> datetime | None:
    return parse_time(engine_time) - clock_lead() if engine_time else None


def _in_code(path: str) -> str:
    return os.path.abspath(os.path.join(os.environ.get("TIDEMILL_CODE", ""), path))
