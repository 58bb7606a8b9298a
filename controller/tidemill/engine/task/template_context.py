"""What a run gives its tasks: the names that templates read, and the variables that containers get."""

from collections import ChainMap
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from functools import cache, cached_property
from typing import Any, cast

from tidemill.api.airflow import AirflowDag
from tidemill.api.base import Json
from tidemill.api.dataset import DatasetEvent
from tidemill.api.limits import MAX_EVENT_OUTPUT_BYTES, MAX_JOB_STEPS, MAX_OBJECT_BYTES, MAX_RECURRING_STEPS
from tidemill.api.notify import Callback
from tidemill.api.run import RunStatus
from tidemill.api.task_status import TaskStatus
from tidemill.api.times import parse_time
from tidemill.engine import template
from tidemill.engine.cluster.stored import StoredRun
from tidemill.engine.cluster.view import NO_INSTALLATION, Installation
from tidemill.engine.common import metering, written
from tidemill.engine.common.status import size_of, without
from tidemill.engine.common.value_fields import output_in
from tidemill.engine.dataset.event_dates import date_of
from tidemill.engine.history.results import interval_in
from tidemill.engine.jobs.airflow_pod import attempt_settings, dag_settings
from tidemill.engine.jobs.manifest import JobKey, task_job
from tidemill.engine.jobs.transfers import files_path
from tidemill.engine.plan import params
from tidemill.engine.plan.plan import Plan
from tidemill.engine.task.table import TaskInstance
from tidemill.engine.task.values import Values
from tidemill.protocol import AIRFLOW_VARIABLE

_STEPS_PER_JOB = 300


class Lazy(Mapping[str, Any]):
    """A map whose values are worked out only when a template reads them."""

    def __init__(self, keys: Collection[str], value: Callable[[str], Any]) -> None:
        self._keys, self._value = keys, value

    def __getitem__(self, key: str) -> Any:
        if key not in self._keys:
            raise KeyError(key)
        return self._value(key)

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)


class _WithoutOutput(dict[str, Any]):
    """An event whose output was too large for it. That must not pass for an event that had none."""

    def __getitem__(self, key: str) -> Any:
        if key == "output":
            raise template.TemplateError(
                f"The output of {self['source']} is over the limit of {MAX_EVENT_OUTPUT_BYTES:,} bytes for a dataset"
                " event. Have that task write the data to a file, and output its name."
            )
        return super().__getitem__(key)

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key == "output" else super().get(key, default)


@contextmanager
def task_budget() -> Iterator[None]:
    """One limit for all the templates, inputs included, that go into a Job or a decision."""
    try:
        with metering.meter().limited(MAX_JOB_STEPS):
            yield
    except metering.Exhausted:
        raise template.TemplateError(
            f"The task's templates take more than {MAX_JOB_STEPS:,} steps in all. Do the heavy work in the task itself."
        ) from None


@contextmanager
def waiting_budget() -> Iterator[None]:
    """One limit for the templates that are rendered again in every pass, for as long as their tasks wait."""
    try:
        with metering.meter().recurring():
            yield
    except metering.Exhausted:
        raise template.TemplateError(
            f"The templates of the run's waiting tasks take more than {MAX_RECURRING_STEPS:,} steps in all."
            " Work the value out in an earlier task."
        ) from None


class RunContext:
    def __init__(
        self,
        run: StoredRun,
        status: RunStatus,
        plan: Plan,
        values: Values,
        installation: Installation = NO_INSTALLATION,
        is_latest: Callable[[], bool] = lambda: True,
        previous_success: Callable[[], RunStatus | None] = lambda: None,
    ) -> None:
        self._run, self._status, self._plan, self._installation = run, status, plan, installation
        self._output, self._previous_success = cache(values.output), cache(previous_success)
        late: dict[str, Callable[[], Any]] = {
            "is_latest": is_latest,
            "events": lambda: self._events,
            "vars": cache(lambda: values.variables() | (plan.spec.vars or {})),
        }
        self._late_bound = Lazy(late, lambda name: late[name]())

    def names(self, instance: TaskInstance | None, attempt: int) -> template.Context:
        own: Json = {"attempt": attempt}
        names = ChainMap(own, self._shared, cast(Json, self._dates), cast(Json, self._late_bound))
        if instance and instance.map_index is not None:
            own |= {"item": instance.item, "index": instance.map_index}
            own["tasks"] = Lazy(self._plan.tasks, lambda name: self._task(name, instance))
        inputs = (instance.task.inputs if instance else None) or {}
        # Each rendering has its own budget, so a loop that reads an input must not render it again and again.
        rendered = cache(lambda name: template.render_value(inputs[name], names))
        return names.new_child({"inputs": Lazy(inputs, rendered)})

    def manifest(
        self, instance: TaskInstance, key: JobKey, status: TaskStatus, callback: Callback | None = None
    ) -> Json:
        """The Job for one attempt, check or Airflow callback. Raises `TemplateError`."""
        with task_budget():
            attempt = status.get("attempt", 1) if callback else key.attempt
            task, names = instance.task, self.names(instance, attempt)
            variables = self._variables | {"TIDEMILL_TASK": task.name, "TIDEMILL_ATTEMPT": str(attempt)}
            if task.airflow:
                settings = dag_settings(task.airflow, self._plan.spec.airflow or AirflowDag(), key.name)
                settings |= self._of_run() | self._of_instance(instance) | attempt_settings(task, status, callback)
                variables[AIRFLOW_VARIABLE] = params.as_json(settings)
            job = task_job(key, task, status, variables, names, self._installation, self._plan)
        size = size_of(job)
        metering.charge(_STEPS_PER_JOB + size // metering.CHARACTERS_PER_STEP)
        if size > MAX_OBJECT_BYTES:
            raise template.TemplateError(
                f"The Job would be {size:,} bytes, and the limit is {MAX_OBJECT_BYTES:,}. Pass files' names instead."
            )
        return job

    def _of_run(self) -> Json:
        return {
            "runType": self._status["trigger"],
            "runStartedAt": self._status.get("startedAt"),
            "conf": list(self._run.spec.get("params") or ()),
            "previousSuccess": self._previous_success(),
        }

    def _of_instance(self, instance: TaskInstance) -> Json:
        name, index = instance.ref
        count = {} if index is None else {"mapCount": self._status["tasks"].get(name, {}).get("count", index + 1)}
        return {"mapIndex": -1 if index is None else index, **count, "files": files_path(name, index)}

    @cached_property
    def _run_dates(self) -> tuple[datetime, datetime, datetime]:
        return parse_time(self._status["logicalDate"]), *interval_in(self._status)

    @cached_property
    def _dates(self) -> Mapping[str, Any]:
        return template.date_names(*self._run_dates, self._plan.template_zone)

    @cached_property
    def _shared(self) -> Json:
        given = params.given_to(self._run.spec)
        return {
            "run_id": self._status["runId"],
            "trigger": template.CaselessName(self._status["trigger"]),
            "params": params.with_defaults(params.accepted(self._plan.spec, given), given),
            "tasks": Lazy(self._plan.tasks, self._task),
        }

    def _task(self, name: str, reader: TaskInstance | None = None) -> Mapping[str, Any]:
        stored = self._status["tasks"].get(name, {}).get("phase")
        phase = stored and template.CaselessName(stored)
        fields: dict[str, Callable[[], Any]] = {"phase": lambda: phase, "output": lambda: self._output(name)}
        if self._plan.tasks[name].files:
            fields["files"] = lambda: files_path(name, reader and self._counterpart(reader, name))
        return Lazy(fields, lambda field: fields[field]())

    def _counterpart(self, instance: TaskInstance, name: str) -> int | None:
        """The instance's own index, if its items come from that task through `dependsOnEach`."""
        source = instance.task.depends_on_each
        while source and source != name:
            source = self._plan.tasks[source].depends_on_each
        return instance.map_index if source else None

    @cached_property
    def _events(self) -> list[Json]:
        def shown(event: DatasetEvent) -> Json:
            logical = template.moment(date_of(event, self._plan.zone), self._plan.template_zone)
            time = template.moment(parse_time(event["time"]), self._plan.template_zone)
            dates = {"logicalDate": logical, "logical_date": logical, "time": time}
            fields = {"key": None, **without(event, ("outputText",)), "output": output_in(event), **dates}
            return _WithoutOutput(fields) if event.get("outputTooLarge") else fields

        return [shown(event) for event in self._run.spec.get("origin", {}).get("events", ())]

    @cached_property
    def _variables(self) -> dict[str, str]:
        logical, start, end = (each.astimezone(self._plan.template_zone) for each in self._run_dates)
        return {
            "TIDEMILL_RUN_ID": self._status["runId"],
            "TIDEMILL_DS": logical.date().isoformat(),
            "TIDEMILL_LOGICAL_DATE": logical.isoformat(),
            "TIDEMILL_INTERVAL_START": start.isoformat(),
            "TIDEMILL_INTERVAL_END": end.isoformat(),
            "TIDEMILL_PARAMS": written.dumps(self._shared["params"], separators=written.COMPACT),
        }
