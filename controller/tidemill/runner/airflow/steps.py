"""Takes a task through its operator and its triggers, until it has ended or has to wait for a later pod."""

from __future__ import annotations

import asyncio
import json
import os
import signal
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from datetime import datetime
from functools import partial
from typing import Any

from tidemill.runner.airflow import composer, server
from tidemill.runner.airflow.adapter import Adapter, call_each
from tidemill.runner.airflow.attempt import Result, clock_lead, now, on_pod_clock
from tidemill.runner.airflow.deferral import Deferral, Resume, check


def advance(airflow: Adapter) -> Result:
    attempt = airflow.attempt
    state = attempt.settings.get("state") or {}
    saved = server.load_state(state["saved"]) if state else ""
    step = _restored(airflow, saved) if state else _first_step(airflow)
    since, checks = on_pod_clock(state.get("since")) or now(), state.get("checks", 0)
    only_polls = bool(state) and isinstance(step, Deferral) and not step.is_for_a_time
    while not isinstance(step, Result):
        if isinstance(step, Resume):
            step, since, checks = _resumed(airflow, step), now(), 0
            continue
        limit = airflow.task.execution_timeout
        # The engine sends a pod for the trigger's `on_kill` only once it has heard of the deferral.
        stop_at_sigterm(partial(_kill, airflow, None if only_polls else step))
        found = check(step, checks, since, attempt.started_at + limit if limit else None, airflow)
        if isinstance(found, datetime):
            if (text := _as_saved(airflow, deferral=asdict(step))) != saved:
                server.save_state(attempt.check, text)
                state, checks = {"saved": attempt.check}, 0
            state = {**state, "since": (since + clock_lead()).isoformat(), "checks": checks + 1}
            message = f"deferred to {step.classpath.rpartition('.')[2]}"
            repeatable = not step.is_for_a_time
            return Result("Waiting", message, until=found, state=state, repeatable=repeatable, on_kill=step.has_on_kill)
        if only_polls:
            # The engine repeats a pod that only polls if it is lost, so the operator's own work gets the next one.
            server.save_state(
                attempt.check, _as_saved(airflow, resume=found._replace(kwargs=airflow.encode(found.kwargs)))
            )
            return Result("Waiting", "its trigger has ended", until=now(), state={"saved": attempt.check})
        step = found
    return step


def kill_trigger(airflow: Adapter) -> BaseException | None:
    """Calls `on_kill` of the trigger that an attempt was deferred to when it was given up. Returns what that raised."""
    saved = json.loads(server.load_state(airflow.attempt.settings["state"]["saved"]))
    return _kill(airflow, Deferral(**saved["deferral"]))


def _kill(airflow: Adapter, deferral: Deferral | None) -> BaseException | None:
    if not deferral or not deferral.has_on_kill:
        return None
    trigger = deferral.trigger(airflow)
    # A signal may have come in the midst of this thread's own event loop.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(call_each, lambda _: asyncio.run(trigger.on_kill()), None).result()


def _as_saved(airflow: Adapter, **step: Any) -> str:
    return json.dumps({**step, "xcoms": airflow.xcoms.saved(airflow.redact), "taskState": airflow.task_state})


def _restored(airflow: Adapter, text: str) -> Result | Deferral | Resume:
    saved = json.loads(text)
    airflow.xcoms.restore(saved["xcoms"])
    airflow.task_state = saved["taskState"]
    if "deferral" in saved:
        return Deferral(**saved["deferral"])
    method, kwargs, *end = saved["resume"]
    return Resume(method, airflow.decode(kwargs), *end)


def _first_step(airflow: Adapter) -> Result | Deferral:
    task = airflow.task
    start = getattr(task, "start_trigger_args", None)
    if not start or not getattr(task, "start_from_trigger", False) or hasattr(task, "partial_kwargs"):
        return _execute(airflow, None)
    trigger_kwargs, method_kwargs = airflow.encode(start.trigger_kwargs or {}), airflow.encode(start.next_kwargs or {})
    timeout = start.timeout and start.timeout.total_seconds()
    return Deferral(start.trigger_cls, trigger_kwargs, start.next_method, method_kwargs, timeout)


def _resumed(airflow: Adapter, resume: Resume) -> Result | Deferral:
    # Rendering and `execute` change an operator, and Airflow resumes a new one.
    airflow.parse(resume)
    if not resume.end_state:
        return _execute(airflow, resume)
    airflow.xcoms.pushed.update(resume.xcoms or {})
    return airflow.end_as(resume.end_state)


def _execute(airflow: Adapter, resume: Resume | None) -> Result | Deferral:
    def on_kill() -> None:
        # A mapped operator has none until it is rendered.
        if hasattr(airflow.task, "on_kill"):
            airflow.task.on_kill()

    def on_start() -> None:
        composer.use_own_cluster(airflow.task)
        stop_at_sigterm(on_kill)

    return airflow.execute(resume, on_start)


def stop_at_sigterm(on_kill: Callable[[], Any]) -> None:
    """Only the engine knows whether the task is tried again, so it sends the callback for a pod that was stopped."""
    pid = os.getpid()

    def stop(*_: object) -> None:
        # A second signal must not cut the clean-up short.
        signal.signal(signal.SIGTERM, lambda *_: None)
        try:
            if os.getpid() == pid:
                on_kill()
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(128 + signal.SIGTERM)

    signal.signal(signal.SIGTERM, stop)
