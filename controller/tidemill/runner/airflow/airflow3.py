"""Airflow 3 runs the task with its own task runner, and `supervisor3.py` answers what that asks."""

from __future__ import annotations

import os
import signal
import uuid
from collections.abc import Callable
from datetime import datetime
from typing import Any

import structlog
from airflow.sdk import TaskInstanceState, serde
from airflow.sdk.execution_time import comms, task_runner
from airflow.sdk.log import mask_logs

from tidemill.runner.airflow import run_facts
from tidemill.runner.airflow.adapter import Adapter
from tidemill.runner.airflow.attempt import Attempt, Result, now
from tidemill.runner.airflow.deferral import Deferral, Resume
from tidemill.runner.airflow.supervisor3 import Supervisor
from tidemill.runner.airflow.xcoms import XComs

_LOST_EXTRA = {"$lost": True}
_log = structlog.get_logger(logger_name="task")


class Airflow3(Adapter):
    def __init__(self, attempt: Attempt, xcoms: XComs) -> None:
        super().__init__(attempt, xcoms)
        self._supervisor = Supervisor(self)
        task_runner.SUPERVISOR_COMMS = self._supervisor.comms

    @staticmethod
    def mask(text: str) -> str:
        return str(mask_logs(None, "", {"event": text})["event"])

    def close(self) -> None:
        self._supervisor.close()

    def parse(self, resume: Resume | None = None) -> None:
        details = self._startup_details(resume)
        try:
            self.ti = task_runner.parse(details, _log)
        except SystemExit:
            from airflow.dag_processing.dagbag import DagBag

            # The task runner keeps the cause to itself.
            raise self.cannot_load(DagBag(self.attempt.file, safe_mode=False)) from None
        self.xcoms.belong_to(self.task)
        self.dag_run = details.ti_context.dag_run
        dates = self.attempt.dates(self.task.dag.timetable)
        self.dag_run.logical_date, self.dag_run.data_interval_start, self.dag_run.data_interval_end = dates
        self.dag_run.consumed_asset_events = [
            self._reference(each) for each in run_facts.events(self.attempt, self.assets())
        ]

    def _startup_details(self, resume: Resume | None) -> Any:
        attempt = self.attempt
        dag_run: dict[str, Any] = {
            **dict.fromkeys(("data_interval_start", "data_interval_end", "partition_key")),
            "dag_id": attempt.dag_id,
            "run_id": attempt.run_id,
            "logical_date": attempt.logical_date,
            "run_after": attempt.logical_date if attempt.run_type == "manual" else attempt.interval_end,
            "start_date": attempt.run_started_at,
            "end_date": self.run_end_date,
            "run_type": attempt.run_type.replace("dataset", "asset"),
            "state": self.run_state,
            "conf": attempt.conf,
            "consumed_asset_events": [],
        }
        context = {
            "dag_run": {name: value for name, value in dag_run.items() if name in comms.DagRun.model_fields},
            "expanded_ti_count": attempt.map_count,
            # Only with a count does a sensor ask for its first check, which may belong to an earlier try.
            "task_reschedule_count": max(attempt.check, 1) if attempt.waiting_since else 0,
            "max_tries": attempt.max_tries,
            "should_retry": attempt.may_retry,
            **({"next_method": resume.method, "next_kwargs": self.encode(resume.kwargs)} if resume else {}),
        }
        key = [attempt.dag_id, attempt.run_id, attempt.task_id, attempt.map_index, attempt.try_number]
        ti = {
            "id": uuid.uuid5(uuid.NAMESPACE_OID, repr(key)),
            "dag_version_id": uuid.UUID(int=0),
            "dag_id": attempt.dag_id,
            "run_id": attempt.run_id,
            "task_id": attempt.task_id,
            "try_number": attempt.try_number,
            "map_index": attempt.map_index,
        }
        return comms.StartupDetails(
            ti=ti,
            dag_rel_path=os.path.relpath(attempt.file, attempt.dags_folder),
            bundle_info={"name": "dags-folder"},
            start_date=attempt.started_at,
            ti_context=context,
            sentry_integration="",
        )

    def _reference(self, event: run_facts.Event) -> Any:
        asset = event.asset
        return comms.AssetEventDagRunReference(
            **dict.fromkeys(("source_task_id", "source_dag_id", "source_run_id", "source_map_index")),
            asset={"name": asset.name, "uri": asset.uri, "extra": asset.extra},
            extra=event.extra if isinstance(event.extra, dict) else _LOST_EXTRA,
            source_aliases=[],
            timestamp=event.timestamp,
        )

    def context(self) -> Any:
        context = self.ti.get_template_context()
        for events in context["triggering_asset_events"].values():
            for event in (each for each in events if isinstance(each.extra, dict) and each.extra == _LOST_EXTRA):
                event.extra = run_facts.LostExtra()
        return context

    def render(self, task_id: str | None = None) -> tuple[Any, Any]:
        from airflow.sdk.execution_time.context import set_current_context

        task = self.task.dag.get_task(task_id or self.task.task_id)
        ti = self.ti.model_copy(update={"task": task, "task_id": task.task_id, "map_index": self.index_to_render(task)})
        ti.task = task.prepare_for_execution()
        with set_current_context(ti.get_template_context()) as context:
            ti.render_templates(context, task.dag.get_template_env())
        return ti.task, context

    def execute(self, resume: Resume | None, on_start: Callable[[], None]) -> Result | Deferral:
        set_handler = signal.signal

        def in_place_of_airflows(number: int, handler: Any) -> Any:
            """Airflow's own handler of SIGTERM lets the task go on, and leaves it to a supervisor to kill it."""
            if number != signal.SIGTERM:
                return set_handler(number, handler)
            signal.signal = set_handler
            return on_start()

        signal.signal = in_place_of_airflows  # type: ignore[assignment]
        state, message, self.error = task_runner.run(self.ti, self.context(), _log)
        if state == "deferred":
            timeout = message.trigger_timeout and message.trigger_timeout.total_seconds()
            return Deferral(
                message.classpath, message.trigger_kwargs, message.next_method, message.next_kwargs, timeout
            )
        if state == "up_for_reschedule":
            return self.rescheduled(message.reschedule_date)
        if state == "awaiting_input":
            self.error = RuntimeError("Tidemill cannot ask for this input; use a task with `approval`")
            self.set_state("failed")
        if state == "success":
            named = (each for each in message.outlet_events if "source_alias_name" not in each)
            self.xcoms.note_extras({each["dest_asset_key"]["uri"]: each["extra"] for each in named})
        return self.result()

    def describe(self, error: BaseException | None) -> str:
        detail = getattr(getattr(error, "error", None), "detail", None)
        return str(detail["message"]) if isinstance(detail, dict) and "message" in detail else super().describe(error)

    def set_state(self, state: str, end_date: datetime | None = None) -> None:
        self.ti.state, self.ti.end_date = TaskInstanceState(state), end_date or now()

    def finish(self) -> None:
        # Tidemill's notifications send the e-mails.
        fields = getattr(self.task, "partial_kwargs", vars(self.task))
        fields.update(email_on_failure=False, email_on_retry=False)
        context = self.context()
        context["exception"] = self.error
        task_runner.finalize(self.ti, self.ti.state, context, _log, self.error)

    def attach(self, trigger: Any) -> None:
        super().attach(trigger)
        # Before Airflow 3.3, a trigger that ends while its task is in any other state cancels its job.
        self.ti.state = TaskInstanceState.DEFERRED
        if getattr(self.task, "start_from_trigger", False):
            trigger.render_template_fields(self.context())

    def encode(self, kwargs: dict[str, Any]) -> Any:
        return serde.serialize(kwargs)

    def decode(self, encoded: Any) -> dict[str, Any]:
        return dict(serde.deserialize(encoded or {}))
