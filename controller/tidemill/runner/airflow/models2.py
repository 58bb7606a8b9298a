"""Airflow 2's own task instance and DAG run, with the methods that would query its database answered from the run.

They are Airflow's classes and no subclasses, since a virtualenv operator pickles them for another Python.
"""

from __future__ import annotations

import base64
import inspect
import json
import socket
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import lazy_object_proxy
from airflow import settings
from airflow.models import DAG, DagRun, SkipMixin, TaskInstance, TaskReschedule, xcom
from airflow.models.renderedtifields import RenderedTaskInstanceFields
from airflow.models.xcom_arg import PlainXComArg
from airflow.secrets import BaseSecretsBackend
from airflow.secrets.metastore import MetastoreBackend
from airflow.utils.timezone import coerce_datetime
from sqlalchemy import event
from sqlalchemy.engine.result import IteratorResult, SimpleResultMetaData
from sqlalchemy.orm.attributes import set_committed_value

from tidemill.runner.airflow import run_facts, surroundings
from tidemill.runner.airflow.attempt import Unsupported
from tidemill.runner.airflow.xcoms import MISSING, RETURN_VALUE, SKIP_DECISION

# Wraps what an XCom backend gave if that is not JSON, as with pickling.
_BYTES, _TEXT = "$bytes", "$text"
_AIRFLOWS_CONTEXT = TaskInstance.get_template_context
_AIRFLOWS_SKIPS = {name: inspect.getattr_static(SkipMixin, name) for name in ("skip", "skip_all_except")}


class Pulled(Sequence):  # type: ignore[type-arg]
    """The XComs of several instances. Like Airflow's, it reads a value only when it is asked for."""

    def __init__(self, keys: Sequence[Any], value_of: Any) -> None:
        self._keys, self._value_of = keys, value_of

    def __len__(self) -> int:
        return len(self._keys)

    def __getitem__(self, at: Any) -> Any:
        return [*map(self._value_of, self._keys[at])] if isinstance(at, slice) else self._value_of(self._keys[at])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self))

    def __reduce__(self) -> Any:
        return list, (list(self),)


class Models:
    def __init__(self, airflow: Any) -> None:
        self._airflow, self._attempt, self._xcoms = airflow, airflow.attempt, airflow.xcoms
        self._dag_run: Any = None
        self._is_skipping = self._is_making_context = False
        self._patch()

    def start(self, task: Any) -> Any:
        """The task instance that this pod is for."""
        attempt = self._attempt
        logical_date, *interval = attempt.dates(task.dag.timetable)
        self._dag_run = DagRun(
            dag_id=attempt.dag_id,
            run_id=attempt.run_id,
            execution_date=coerce_datetime(logical_date),
            start_date=attempt.run_started_at,
            external_trigger=attempt.run_type == "manual",
            conf=attempt.conf,
            state=self._airflow.run_state,
            run_type=attempt.run_type,
            data_interval=tuple(map(coerce_datetime, interval)),
        )
        self._dag_run.dag, self._dag_run.end_date = task.dag, self._airflow.run_end_date
        return self.instance(task, attempt.map_index)

    def instance(self, task: Any, map_index: int) -> Any:
        attempt = self._attempt
        ti = TaskInstance(task, run_id=attempt.run_id, state="running", map_index=map_index)
        set_committed_value(ti, "dag_run", self._dag_run)
        ti.try_number, ti.max_tries = attempt.try_number, attempt.max_tries
        ti.start_date, ti.hostname = attempt.started_at, socket.gethostname()
        return ti

    def context(self, ti: Any, *_: Any, **__: Any) -> Any:
        self._is_making_context = True
        try:
            context = _AIRFLOWS_CONTEXT(ti, settings.Session(), ignore_param_exceptions=bool(self._attempt.callback))
        finally:
            self._is_making_context = False
        context["triggering_dataset_events"] = lazy_object_proxy.Proxy(self._events)
        return context

    def _events(self) -> dict[str, list[Any]]:
        found = defaultdict(list)
        for each in run_facts.events(self._attempt, self._airflow.assets()):
            uri = each.asset.uri
            found[uri].append(SimpleNamespace(dataset=each.asset, uri=uri, extra=each.extra, timestamp=each.timestamp))
        return found

    def _patch(self) -> None:
        """The replacements take Airflow's own arguments, of which they ignore the session."""
        attempt = self._attempt

        def connection(backend: Any, conn_id: str, session: Any = None) -> Any:
            text = surroundings.given(attempt, "connections", conn_id)
            return BaseSecretsBackend.deserialize_connection(backend, conn_id, text) if text else None

        MetastoreBackend.get_connection = connection
        MetastoreBackend.get_variable = lambda _, key, session=None: surroundings.given(attempt, "variables", key)
        xcom.BaseXCom.set, xcom.BaseXCom.get_one = staticmethod(self._set), staticmethod(self._get_one)
        PlainXComArg.get_task_map_length = lambda arg, *_, **__: self._xcoms.map_length(arg.operator.task_id)
        for owner, name, method in (
            (TaskInstance, "get_template_context", self.context),
            (TaskInstance, "xcom_pull", self._xcom_pull),
            (TaskInstance, "get_previous_dagrun", self._previous_dagrun),
            (TaskInstance, "get_previous_execution_date", self._previous_execution_date),
            (TaskInstance, "current_state", self._current_state),
            (DAG, "get_dagrun", self._get_dagrun),
            (DagRun, "get_task_instances", self._task_instances),
            (DagRun, "get_task_instance", self._task_instance),
        ):
            setattr(owner, name, _as_method(method))
        for name, original in _AIRFLOWS_SKIPS.items():
            is_static = isinstance(original, staticmethod)
            wrapped = self._skipping()(original.__func__ if is_static else original)
            setattr(SkipMixin, name, staticmethod(wrapped) if is_static else wrapped)
        event.listen(settings.Session, "do_orm_execute", self._answer_statement, insert=True)
        # Rendered fields are only for Airflow's UI. `@task.bash` and Cosmos's dbt operators write them as they run.
        RenderedTaskInstanceFields.write = RenderedTaskInstanceFields.delete_old_records = lambda *_, **__: None
        event.listen(settings.Session, "before_flush", _drop_rendered_fields)

    @contextmanager
    def _skipping(self) -> Iterator[None]:
        self._is_skipping = True
        try:
            yield
        finally:
            self._is_skipping = False

    def _answer_statement(self, execution: Any) -> Any:
        """Some have no public method around them, such as a skip, whose XCom tells it, and a sensor's first check."""
        if execution.is_update and self._is_skipping:
            return _rows([])
        if execution.is_delete and execution.bind_mapper is RenderedTaskInstanceFields.__mapper__:
            return _rows([])
        columns = list(execution.statement.selected_columns) if execution.is_select else []
        if len(columns) == 1 and columns[0].compare(TaskReschedule.start_date.expression):
            return _rows([self._attempt.waiting_since])
        return None

    def _set(self, key: str, value: Any, task_id: str, dag_id: str, *_: Any, **where: Any) -> None:
        run_id, map_index = where.get("run_id") or self._attempt.run_id, where.get("map_index", -1)
        self._xcoms.check_run(dag_id, run_id)
        value = list(value) if isinstance(value, Pulled) else value
        place = {"key": key, "task_id": task_id, "dag_id": dag_id, "run_id": run_id, "map_index": map_index}
        self._xcoms.push(task_id, key, _as_json(xcom.XCom.serialize_value(value=value, **place)))
        if key == SKIP_DECISION:
            self._xcoms.note_skips(value)

    def _get_one(
        self,
        execution_date: Any = None,
        key: str | None = None,
        task_id: str | None = None,
        dag_id: str | None = None,
        include_prior_dates: bool = False,
        session: Any = None,
        *,
        run_id: str | None = None,
        map_index: int | None = None,
    ) -> Any:
        is_own_date = execution_date in (None, self._dag_run.execution_date)
        self._xcoms.check_run(dag_id, run_id if is_own_date else str(execution_date), include_prior_dates)
        value = self._xcom_pull(self._airflow.ti, task_id, None, key, map_indexes=map_index)
        return value[-1] if isinstance(value, Pulled) else value

    def _xcom_pull(
        self,
        ti: Any,
        task_ids: str | Iterable[str] | None = None,
        dag_id: str | None = None,
        key: str | None = RETURN_VALUE,
        include_prior_dates: bool = False,
        session: Any = None,
        *,
        map_indexes: int | Iterable[int] | None = None,
        default: Any = None,
    ) -> Any:
        self._xcoms.check_run(dag_id or ti.dag_id, ti.run_id, include_prior_dates)
        if isinstance(task_ids, str) or task_ids is None:
            tasks: Iterable[str] = self._latest_first() if task_ids is None else [task_ids]
            if map_indexes is None or isinstance(map_indexes, int):
                for task in tasks:
                    name = key or self._xcoms.latest_key(task)
                    if found := self._indexes(task, name, map_indexes):
                        if map_indexes is None and found[0] >= 0:
                            return Pulled(found, lambda index: self._value(task, name, index))  # noqa: B023
                        return self._value(task, name, found[0])
                return default
            task_ids = sorted(tasks)
        wanted = list(map_indexes) if isinstance(map_indexes, Iterable) else map_indexes
        names = {task: key or self._xcoms.latest_key(task) for task in task_ids}
        places = [(task, name, index) for task, name in names.items() for index in self._indexes(task, name, wanted)]
        return Pulled(places, lambda place: self._value(*place))

    def _latest_first(self) -> Iterator[str]:
        """A pull that names no task finds the latest XCom of its key in the run."""
        yield self._attempt.task_id
        if "render" not in self._attempt.settings:
            ended = [each for each in run_facts.instances() if each.end_date]
            # Times are whole seconds, and a task can end in the same second as the one before it.
            order = {task.task_id: at for at, task in enumerate(self._dag_run.dag.topological_sort())}
            ended.sort(key=lambda each: (each.end_date, order.get(each.task_id, 0)))
            yield from dict.fromkeys(each.task_id for each in reversed(ended))

    def _indexes(self, task: str, key: str, wanted: int | list[int] | None) -> Sequence[int]:
        if wanted is None:
            return self._xcoms.indexes_with(task, key)  # type: ignore[no-any-return]
        indexes = [wanted] if isinstance(wanted, int) else wanted
        return [index for index in indexes if self._xcoms.one(task, key, index) is not MISSING]

    def _value(self, task: str, key: str, map_index: int) -> Any:
        stored = _as_stored(self._xcoms.one(task, key, map_index))
        place = {"task_id": task, "dag_id": self._attempt.dag_id, "run_id": self._attempt.run_id}
        return xcom.XCom.deserialize_value(SimpleNamespace(value=stored, key=key, map_index=map_index, **place))

    def _previous_dagrun(self, ti: Any, state: str | None = None, session: Any = None) -> Any:
        if not self._is_making_context:
            raise Unsupported("TaskInstance.get_previous_dagrun()")
        if not (run := run_facts.previous_success(self._attempt, self._dag_run.dag.timetable)):
            return None
        interval = (coerce_datetime(run.data_interval_start), coerce_datetime(run.data_interval_end))
        found = DagRun(ti.dag_id, execution_date=run.logical_date, start_date=run.start_date, data_interval=interval)
        found.end_date = run.end_date
        return found

    def _previous_execution_date(self, ti: Any, state: str | None = None, session: Any = None) -> Any:
        run = self._previous_dagrun(ti)
        return run and coerce_datetime(run.execution_date)

    def _get_dagrun(self, dag: Any, execution_date: Any = None, run_id: str | None = None, session: Any = None) -> Any:
        own = self._dag_run
        if not own or dag.dag_id != own.dag_id or not (run_id == own.run_id or execution_date == own.execution_date):
            raise Unsupported("DAG.get_dagrun() for another run")
        return own

    def _current_state(self, ti: Any, session: Any = None) -> Any:
        return self._task_instance(self._dag_run, ti.task_id, map_index=ti.map_index).state

    def _task_instances(self, dag_run: Any, state: Any = None, session: Any = None) -> list[Any]:
        states = [state] if isinstance(state, str) else state
        return [self._seen(each) for each in self._run_instances(dag_run) if not states or each.state in states]

    def _task_instance(self, dag_run: Any, task_id: str, session: Any = None, *, map_index: int = -1) -> Any:
        if self._is_skipping:
            return SimpleNamespace(map_index=map_index)
        found = (each for each in self._run_instances(dag_run) if each[:2] == (task_id, map_index))
        return next(map(self._seen, found), None)

    def _run_instances(self, dag_run: Any) -> list[run_facts.Instance]:
        if (dag_run.dag_id, dag_run.run_id) != (self._attempt.dag_id, self._attempt.run_id):
            raise Unsupported("Reading the tasks of another run")
        return [each for each in run_facts.instances() if each.task_id in self._dag_run.dag.task_dict]

    def _seen(self, instance: run_facts.Instance) -> Any:
        if instance[:2] == (self._attempt.task_id, self._attempt.map_index) and not self._attempt.callback:
            return self._airflow.ti
        ti = self.instance(self._dag_run.dag.get_task(instance.task_id), instance.map_index)
        ti.state, ti.try_number, ti.max_tries = instance.state, instance.try_number, ti.task.retries
        ti.start_date, ti.end_date, ti.hostname = instance.start_date, instance.end_date, ""
        ti.set_duration()
        return ti


def _as_method(bound: Any) -> Any:
    return lambda *arguments, **named: bound(*arguments, **named)


def _rows(values: list[Any]) -> Any:
    result: Any = IteratorResult(SimpleResultMetaData(["value"]), iter([(each,) for each in values]))
    result.rowcount = len(values)
    return result


def _drop_rendered_fields(session: Any, *_: Any) -> None:
    for each in [each for each in session.new if isinstance(each, RenderedTaskInstanceFields)]:
        session.expunge(each)


def _as_json(stored: Any) -> Any:
    if isinstance(stored, str):
        return {_TEXT: stored}
    try:
        return json.loads(stored.decode())
    except ValueError:
        return {_BYTES: base64.b64encode(stored).decode()}


def _as_stored(value: Any) -> Any:
    if isinstance(value, dict) and list(value) in ([_TEXT], [_BYTES]):
        return value[_TEXT] if _TEXT in value else base64.b64decode(value[_BYTES])
    return json.dumps(value).encode()
