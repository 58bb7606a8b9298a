"""What the runner needs of either major version of Airflow."""

from __future__ import annotations

import os
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any
from urllib.parse import unquote_plus

from tidemill.runner.airflow.attempt import Attempt, CannotLoad, Result, on_pod_clock
from tidemill.runner.airflow.deferral import Deferral, Resume
from tidemill.runner.airflow.xcoms import XComs

# By the event of a callback, the state in which it finds its task.
CALLBACK_STATES = {"success": "success", "failure": "failed", "retry": "up_for_retry", "skipped": "skipped"}
_URI = re.compile(r"://\S+")


class Adapter:
    def __init__(self, attempt: Attempt, xcoms: XComs) -> None:
        self.attempt, self.xcoms = attempt, xcoms
        self.ti: Any = None
        self.task_state: dict[str, Any] = {}
        """Airflow 3's `task_state_store`."""
        self.error: BaseException | None = None

    @property
    def task(self) -> Any:
        """The operator. From its rendering on, a mapped one is replaced by that of this map index."""
        return self.ti.task

    @classmethod
    def redact(cls, text: str) -> str:
        """The text without the secrets that Airflow has seen so far. Its masker misses some in a connection's URI."""

        def decoded(uri: re.Match[str]) -> str:
            masked = cls.mask(plain := unquote_plus(uri[0]))
            return uri[0] if masked == plain else masked

        return _URI.sub(decoded, cls.mask(text))

    @staticmethod
    def mask(text: str) -> str:
        raise NotImplementedError

    def parse(self, resume: Resume | None = None) -> None:
        """Executes the DAG file, and makes the task instance. Raises `CannotLoad`."""
        raise NotImplementedError

    def render(self, task_id: str | None = None) -> tuple[Any, Any]:
        """The operator with its templates rendered, and its context."""
        raise NotImplementedError

    def execute(self, resume: Resume | None, on_start: Callable[[], None]) -> Result | Deferral:
        """Calls the operator. `on_start` sets the handler of SIGTERM, at the point where Airflow sets its own."""
        raise NotImplementedError

    def finish(self) -> None:
        """The callbacks and listeners for the state in which the task has ended."""
        raise NotImplementedError

    def context(self) -> Any:
        return self.ti.get_template_context()

    def set_state(self, state: str, end_date: datetime | None = None) -> None:
        raise NotImplementedError

    def encode(self, kwargs: dict[str, Any]) -> Any:
        raise NotImplementedError

    def decode(self, encoded: Any) -> dict[str, Any]:
        raise NotImplementedError

    def attach(self, trigger: Any) -> None:
        trigger.task_instance = self.ti

    def assets(self) -> Iterator[Any]:
        """The assets, or datasets, that the DAG defines in its schedule or as an inlet or outlet."""
        dag = self.task.dag
        waiting = [getattr(dag.timetable, name, None) for name in ("asset_condition", "dataset_condition")]
        waiting += [each for task in dag.tasks for each in (*task.inlets, *task.outlets)]
        for each in waiting:
            if hasattr(each, "uri") and hasattr(each, "extra"):
                yield each
            waiting += getattr(each, "objects", ())

    def close(self) -> None:
        """Leaves no thread behind, so that the process can fork."""

    def end_as(self, state: str) -> Result:
        """For a trigger that ends its task by itself."""
        if state == "failed":
            self.error = RuntimeError("The trigger failed the task")
        self.set_state("up_for_retry" if state == "failed" and self.attempt.may_retry else state)
        return self.result()

    def rescheduled(self, until: datetime) -> Result:
        return Result("Waiting", "the sensor's condition is not met yet", until=until, repeatable=True)

    def index_to_render(self, task: Any) -> int:
        is_mapped = hasattr(task, "partial_kwargs") or task.get_closest_mapped_task_group()
        return max(self.attempt.map_index, 0) if is_mapped else -1

    def result(self, skip_reason: str = "") -> Result:
        if self.ti.state == "success":
            return Result("Succeeded")
        if self.ti.state == "skipped":
            return Result("Skipped", skip_reason)
        is_final = self.ti.state == "failed" and self.attempt.may_retry
        return Result("Failed", self.describe(self.error), final=is_final)

    def describe(self, error: BaseException | None) -> str:
        return f"{type(error).__name__}: {error}"

    def call_back(self) -> BaseException | None:
        """Runs the callbacks of the DAG, or of a task whose own pod could not. Returns the first that one raised."""
        from airflow.exceptions import AirflowException

        callback, context = self.attempt.callback, self.context()
        event = callback["event"]
        self.set_state(CALLBACK_STATES[event], on_pod_clock(callback.get("finishedAt")))
        if callback.get("ofDag"):
            failure = "timed_out" if callback.get("reason") == "RunTimeout" else "task_failure"
            context["reason"] = failure if event == "failure" else "success"
        elif event in ("failure", "retry"):
            context["exception"] = AirflowException(callback.get("message") or callback.get("reason"))
        owner = self.task.dag if callback.get("ofDag") else self.task
        return call_each(getattr(owner, f"on_{event}_callback"), context)

    def cannot_load(self, bag: Any) -> CannotLoad:
        file, errors = self.attempt.file, [text.strip().splitlines()[-1] for text in bag.import_errors.values()]
        if self.attempt.dag_id in bag.dags:
            problem = "the DAG has no such task"
        elif errors:
            problem = f"{file} does not import: {errors[0]}"
        else:
            problem = f"{file} has no such DAG" if os.path.exists(file) else f"{file} does not exist"
        return CannotLoad(f"cannot load the task {self.attempt.task_id} of {self.attempt.dag_id}: {problem}")

    @property
    def run_state(self) -> str:
        callback = self.attempt.callback
        return CALLBACK_STATES[callback["event"]] if callback.get("ofDag") else "running"

    @property
    def run_end_date(self) -> datetime | None:
        return on_pod_clock(self.attempt.callback.get("finishedAt")) if self.run_state != "running" else None


def call_each(callbacks: Any, context: Any) -> BaseException | None:
    """As in Airflow, a callback that fails is logged, and the next one still runs."""
    errors = []
    for callback in callbacks if isinstance(callbacks, (list, tuple)) else filter(None, [callbacks]):
        try:
            callback(context)
        except Exception as error:
            print(f"A callback failed:\n{traceback.format_exc()}", end="", file=sys.stderr)
            errors.append(error)
    return errors[0] if errors else None
