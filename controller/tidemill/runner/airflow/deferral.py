"""Runs a deferred task's trigger for as long as it works, and ends the pod where the trigger would sleep.

Airflow lets a triggerer restart a trigger from its serialised form at any time, and each later pod does just that.
"""

from __future__ import annotations

import asyncio
import importlib
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from tidemill.runner.airflow.attempt import clock_lead, now

# The method by which Airflow fails a deferred task.
FAIL = "__fail__"
TIMED_OUT = {"error": "Trigger timeout"}

_SLEEP_IN_POD_SECONDS = 1
_FIRST_WINDOW_SECONDS, _LONGEST_WINDOW_SECONDS = 30, 600
_SHORTEST_PAUSE_SECONDS, _LONGEST_ADDED_PAUSE_SECONDS = 5, 60
_MOST_SKIPPED_SLEEPS = 64
_TIME_TRIGGERS = ("airflow.triggers.temporal", "airflow.providers.standard.triggers.temporal")


@dataclass
class Deferral:
    """All of it is JSON, since the store keeps it between pods."""

    classpath: str
    trigger_kwargs: Any
    method: str
    method_kwargs: Any
    timeout: float | None
    """In seconds from the deferral."""

    @property
    def is_for_a_time(self) -> bool:
        return self.classpath.rpartition(".")[0] in _TIME_TRIGGERS

    @property
    def has_on_kill(self) -> bool:
        """Only Airflow 3 calls it. That of its base class does nothing."""
        from airflow.triggers.base import BaseTrigger

        return hasattr(BaseTrigger, "on_kill") and self._trigger_class().on_kill is not BaseTrigger.on_kill

    def trigger(self, airflow: Any) -> Any:
        trigger = self._trigger_class()(**airflow.decode(self.trigger_kwargs))
        airflow.attach(trigger)
        return trigger

    def _trigger_class(self) -> Any:
        module, _, name = self.classpath.rpartition(".")
        return getattr(importlib.import_module(module), name)


class Resume(NamedTuple):
    """How the operator goes on: by a method with an event or an error, or to a state that the trigger chose."""

    method: str
    kwargs: dict[str, Any]
    end_state: str | None = None
    xcoms: dict[str, Any] | None = None


class _WouldSleep(BaseException):
    """It passes through a trigger's `except Exception`."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


def check(
    deferral: Deferral, checks: int, since: datetime, deadline: datetime | None, airflow: Any
) -> Resume | datetime:
    """How the operator goes on, or when to check again. `checks` pods have run the trigger in its present form."""
    if deferral.timeout is not None:
        deadline = min(filter(None, [deadline, since + timedelta(seconds=deferral.timeout)]))
    try:
        trigger = deferral.trigger(airflow)
        if deferral.is_for_a_time:
            found = _at_moment(trigger, deadline)
        else:
            found = _run(trigger, checks, (now() - since).total_seconds(), deadline)
        if isinstance(found, datetime):
            # A trigger may keep what it has seen in its arguments.
            deferral.trigger_kwargs = airflow.encode(trigger.serialize()[1])
    except Exception as error:
        return Resume(FAIL, {"error": f"Trigger failure: {error}", "traceback": [traceback.format_exc()]})
    if isinstance(found, datetime):
        return Resume(FAIL, TIMED_OUT) if deadline and deadline <= now() else min(found, deadline or found)
    if state := getattr(found, "task_instance_state", None):
        return Resume("", {}, state.value, found.xcoms)
    return Resume(deferral.method, {**airflow.decode(deferral.method_kwargs), "event": found.payload})


def _at_moment(trigger: Any, deadline: datetime | None) -> Any:
    """Airflow's own time triggers need not run until their moment."""
    from airflow.triggers import base

    moment = datetime.fromtimestamp(trigger.moment.timestamp(), now().tzinfo) - clock_lead()
    if moment > min(now(), deadline or moment):
        return moment
    ends_task = getattr(trigger, "end_from_trigger", False)
    return base.TaskSuccessEvent() if ends_task else base.TriggerEvent(trigger.moment)


def _run(trigger: Any, checks: int, waited: float, deadline: datetime | None) -> Any:
    """The trigger's first event, or the time of the next check."""
    # One that awaits something other than `asyncio.sleep` gets twice as long in each pod.
    window = min(_FIRST_WINDOW_SECONDS * 2 ** min(checks, 10), _LONGEST_WINDOW_SECONDS)
    if deadline:
        window = min(window, max((deadline - now()).total_seconds(), _SHORTEST_PAUSE_SECONDS))
    # Sleeps that the wait has covered are skipped: one in each pod, for a trigger that sleeps before it looks, and
    # now and then more, for one that counts its rounds. The lowest set bit gives 1, 2, 1, 4, 1, 2, 1, 8.
    skips = min(checks & -checks, _MOST_SKIPPED_SLEEPS)
    found = asyncio.run(_within(window, lambda: _first_event(trigger, skips, waited)))
    if not isinstance(found, _WouldSleep):
        return found
    # A pod costs far more than a round in a triggerer, so a long wait is checked less often.
    pause = max(found.seconds, _SHORTEST_PAUSE_SECONDS, min(waited / 10, _LONGEST_ADDED_PAUSE_SECONDS))
    return now() + timedelta(seconds=pause)


async def _within(seconds: float, work: Callable[[], Any]) -> Any:
    """Unlike `wait_for`, this does not take a TimeoutError of the trigger for its own."""
    task = asyncio.ensure_future(work())
    await asyncio.wait([task], timeout=seconds)
    return task.result() if task.done() else _WouldSleep(0)


async def _first_event(trigger: Any, skips: int, credit: float) -> Any:
    real_sleep, own_task, short_sleeps = asyncio.sleep, asyncio.current_task(), 0.0

    async def sleep(delay: float, result: Any = None) -> Any:
        nonlocal skips, credit, short_sleeps
        if asyncio.current_task() is not own_task:
            return await real_sleep(delay, result)
        if short_sleeps + delay <= _SLEEP_IN_POD_SECONDS:
            short_sleeps += delay
            return await real_sleep(delay, result)
        if not skips or delay > credit:
            raise _WouldSleep(delay)
        skips, credit = skips - 1, credit - delay
        return result

    asyncio.sleep = sleep
    try:
        async for event in trigger.run():
            return event
        raise RuntimeError("the trigger ended without an event")
    except _WouldSleep as sleeping:
        return sleeping
    finally:
        asyncio.sleep = real_sleep
        with suppress(Exception):
            await trigger.cleanup()
