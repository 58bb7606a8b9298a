"""Airflow 2 runs a task only inside a database session, so this calls the operator in the order that a worker does."""

from __future__ import annotations

import logging
import os
import traceback
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any

from airflow import exceptions, settings
from airflow.listeners.listener import get_listener_manager
from airflow.models import DagBag, MappedOperator, baseoperator
from airflow.models.taskinstance import set_current_context
from airflow.utils.log.secrets_masker import redact
from airflow.utils.operator_helpers import ExecutionCallableRunner, context_to_airflow_vars
from airflow.utils.state import TaskInstanceState
from airflow.utils.task_instance_session import set_current_task_instance_session
from airflow.utils.timeout import timeout

from tidemill.runner.airflow import surroundings
from tidemill.runner.airflow.adapter import CALLBACK_STATES, Adapter, call_each
from tidemill.runner.airflow.attempt import Attempt, Result, now
from tidemill.runner.airflow.constructors2 import construct_without_database
from tidemill.runner.airflow.deferral import Deferral, Resume
from tidemill.runner.airflow.models2 import Models
from tidemill.runner.airflow.xcoms import LENGTH, RETURN_VALUE, XComs

_log = logging.getLogger("airflow.task")


class Airflow2(Adapter):
    def __init__(self, attempt: Attempt, xcoms: XComs) -> None:
        super().__init__(attempt, xcoms)
        self._models = Models(self)
        self._context: Any = None
        # It warns of an `execute` that Airflow's own TaskInstance did not call.
        baseoperator.ExecutorSafeguard.test_mode = True
        construct_without_database()

    @staticmethod
    def mask(text: str) -> str:
        return str(redact(text))

    def parse(self, resume: Resume | None = None) -> None:
        attempt = self.attempt
        bag = DagBag(attempt.file, include_examples=False, safe_mode=False, load_op_links=False)
        dag = bag.dags.get(attempt.dag_id)
        if not dag or attempt.task_id not in dag.task_dict:
            raise self.cannot_load(bag)
        task = dag.get_task(attempt.task_id)
        self.xcoms.belong_to(task)
        self.ti, self._context = self._models.start(task), None
        if resume:
            self.ti.next_method, self.ti.next_kwargs = resume.method, resume.kwargs

    def context(self) -> Any:
        if self._context is None:
            self._context = self._models.context(self.ti)
        return self._context

    def render(self, task_id: str | None = None) -> tuple[Any, Any]:
        task = self.task.dag.get_task(task_id or self.task.task_id)
        ti = self._models.instance(task.prepare_for_execution(), self.index_to_render(task))
        context = self._models.context(ti)
        _render(ti, context)
        return ti.task, context

    def execute(self, resume: Resume | None, on_start: Callable[[], None]) -> Result | Deferral:
        skip_reason = ""
        try:
            self._call_operator(resume, on_start)
            self.set_state("success")
        except exceptions.TaskDeferred as deferred:
            classpath, kwargs = deferred.trigger.serialize()
            seconds = deferred.timeout and deferred.timeout.total_seconds()
            method_kwargs = self.encode(deferred.kwargs or {})
            return Deferral(classpath, self.encode(kwargs), deferred.method_name, method_kwargs, seconds)
        except exceptions.AirflowRescheduleException as rescheduled:
            return self.rescheduled(rescheduled.reschedule_date)
        except exceptions.AirflowSkipException as skipped:
            _log.info("Skipping the task: %s", skip_reason := str(skipped))
            self.set_state("skipped")
        except BaseException as error:
            _log.error("Task failed with exception\n%s", traceback.format_exc().rstrip())
            is_final = isinstance(error, (exceptions.AirflowFailException, exceptions.AirflowSensorTimeout))
            self.error = error
            self.set_state("up_for_retry" if self.attempt.may_retry and not is_final else "failed")
        return self.result(skip_reason)

    def _call_operator(self, resume: Resume | None, on_start: Callable[[], None]) -> None:
        original = self.ti.task = self.task.prepare_for_execution()
        self._context = None
        context = self.context()
        _render(self.ti, context)
        task = self.task
        on_start()
        os.environ.update(context_to_airflow_vars(context, in_env_var_format=True))
        if hasattr(task, "expect_airflow"):
            surroundings.give_to_child_processes(self.attempt)
        task.pre_execute(context=context)
        call_each(task.on_execute_callback, context)
        self._tell_listeners("running", TaskInstanceState.QUEUED)
        with set_current_context(context):
            result = self._within_timeout(resume, context)
            self._push_result(original, result if task.do_xcom_push else None)
        task.post_execute(context=context, result=result)
        events = context["outlet_events"]
        self.xcoms.note_extras({each.uri: events[each].extra for each in task.outlets if hasattr(each, "extra")})

    def _within_timeout(self, resume: Resume | None, context: Any) -> Any:
        task = self.task
        method = task.resume_execution if resume else task.execute
        arguments = {"next_method": resume.method, "next_kwargs": resume.kwargs} if resume else {}

        def call() -> Any:
            try:
                runner = ExecutionCallableRunner(method, context["outlet_events"], logger=_log)
                return runner.run(context=context, **arguments)
            except SystemExit as exited:
                if exited.code:
                    raise
                return None

        if not task.execution_timeout:
            return call()
        seconds = task.execution_timeout.total_seconds()
        seconds -= (now() - self.attempt.started_at).total_seconds() if resume else 0
        try:
            if seconds <= 0:
                raise exceptions.AirflowTaskTimeout("The task has used up its execution_timeout")
            with timeout(seconds):
                return call()
        except exceptions.AirflowTaskTimeout:
            task.on_kill()
            raise

    def _push_result(self, original: Any, value: Any) -> None:
        if value is not None:
            if self.task.multiple_outputs:
                if not isinstance(value, Mapping) or not all(isinstance(key, str) for key in value):
                    raise exceptions.AirflowException("With multiple_outputs, a task must return a dict with text keys")
                for key, each in value.items():
                    self.ti.xcom_push(key, each)
            self.ti.xcom_push(RETURN_VALUE, value)
        if isinstance(original, MappedOperator) or next(original.iter_mapped_dependants(), None) is None:
            return
        if value is None:
            raise exceptions.XComForMappingNotPushed()
        if not isinstance(value, (Sequence, dict)) or isinstance(value, (str, bytes)):
            raise exceptions.UnmappableXComTypePushed(value)
        self.xcoms.facts[LENGTH] = len(value)

    def set_state(self, state: str, end_date: datetime | None = None) -> None:
        self.ti.state, self.ti.end_date = TaskInstanceState(state), end_date or now()
        self.ti.set_duration()

    def finish(self) -> None:
        event = next(event for event, state in CALLBACK_STATES.items() if state == self.ti.state)
        # Airflow 2 calls the success callback of a task that skipped itself, too.
        for each in (event, "success") if event == "skipped" else (event,):
            if callbacks := getattr(self.task, f"on_{each}_callback"):
                context = self.context()
                if self.error:
                    context["exception"] = self.error
                call_each(callbacks, context)
        if event == "success":
            self._tell_listeners("success", TaskInstanceState.RUNNING)
        elif self.error:
            self._tell_listeners("failed", TaskInstanceState.RUNNING, error=self.error)

    def _tell_listeners(self, event: str, previous_state: Any, **more: Any) -> None:
        try:
            hook = getattr(get_listener_manager().hook, f"on_task_instance_{event}")
            hook(previous_state=previous_state, task_instance=self.ti, session=settings.Session(), **more)
        except Exception:
            _log.exception("A listener failed")

    def encode(self, kwargs: dict[str, Any]) -> Any:
        from airflow.serialization.serialized_objects import BaseSerialization

        return BaseSerialization.serialize(kwargs)

    def decode(self, encoded: Any) -> dict[str, Any]:
        from airflow.serialization.serialized_objects import BaseSerialization

        return dict(BaseSerialization.deserialize(encoded))


def _render(ti: Any, context: Any) -> None:
    ti.task.params = context["params"]
    with set_current_task_instance_session(settings.Session()), set_current_context(context):
        ti.render_templates(context, ti.task.dag.get_template_env())
