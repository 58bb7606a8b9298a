"""The pod of an `airflow` task: it runs the task, goes on with one that waited, or runs a callback after the fact.

A pod runs a task's callbacks if and only if it exits with 0. After any other end the engine sends a pod for them.
"""

from __future__ import annotations

import gc
import json
import logging
import os
import signal
import sys
import traceback
from contextlib import suppress
from datetime import datetime
from typing import Any, NoReturn

from tidemill.runner.airflow import surroundings
from tidemill.runner.airflow.attempt import Attempt, CannotLoad, Result
from tidemill.runner.airflow.steps import advance, kill_trigger, stop_at_sigterm
from tidemill.runner.airflow.xcoms import RETURN_VALUE, XComs
from tidemill.runner.transfer import PAST_STOPPING, Refused

_LONGEST_MESSAGE = 600


class Loaded:
    """Airflow, imported and ready for any task with the same folders."""

    def __init__(self, attempt: Attempt) -> None:
        self.log = surroundings.MaskedLog()
        # Imports make no garbage, and collecting among them would take a fifth of their time.
        gc.disable()
        try:
            surroundings.configure(attempt)
        except ImportError:
            raise CannotLoad(
                f"{sys.executable} has no Airflow. Use an image that has it, or put apache-airflow in requirements.txt"
            ) from None
        self.adapter: Any
        if surroundings.airflow_major() == 2:
            from tidemill.runner.airflow.airflow2 import Airflow2 as adapter
        else:
            from tidemill.runner.airflow.airflow3 import Airflow3 as adapter  # type: ignore[assignment]
        self.adapter, self.log.redact = adapter, adapter.redact
        surroundings.refuse_database()


def load() -> Loaded:
    """Imports Airflow and all that the DAG file imports, in a process that then forks for each task."""
    attempt = Attempt()
    loaded = Loaded(attempt)
    airflow = loaded.adapter(attempt, XComs(attempt))
    # Each task says for itself why it cannot load.
    with suppress(CannotLoad):
        airflow.parse()
    airflow.close()
    gc.freeze()
    gc.enable()
    return loaded


def run(loaded: Loaded | None = None) -> NoReturn:
    """Does what the environment asks. The DAG file is executed anew for each task, as in Airflow."""
    code, attempt = 1, Attempt()
    try:
        stop_at_sigterm(lambda: None)
        loaded = loaded or Loaded(attempt)
        surroundings.configure(attempt)
        xcoms = XComs(attempt)
        airflow = loaded.adapter(attempt, xcoms)
        airflow.parse()
        gc.freeze()
        gc.enable()
        output = _serve(attempt, airflow, xcoms)
        with open(os.environ["TIDEMILL_OUTPUT"], "w", encoding="utf-8") as file:
            file.write(output)
        code = 0
    except (CannotLoad, Refused) as error:
        print(f"tidemill: {error}", file=sys.stderr)
    except BaseException:
        traceback.print_exc()
    _exit(code)


def _serve(attempt: Attempt, airflow: Any, xcoms: XComs) -> str:
    if attempt.callback:
        error = kill_trigger(airflow) if attempt.callback["event"] == "kill" else airflow.call_back()
        message = airflow.redact(airflow.describe(error))[:_LONGEST_MESSAGE]
        return Result("Failed", message, final=True).text(attempt, "{}") if error else ""
    if attempt.settings.get("externalDates"):
        return json.dumps({RETURN_VALUE: [each.isoformat() for each in _external_dates(*airflow.render())]})
    result = advance(airflow)
    if result.outcome == "Waiting":
        return result.text(attempt, "{}")
    signal.signal(signal.SIGTERM, lambda *_: None)
    open(os.environ["TIDEMILL_OUTPUT"] + PAST_STOPPING, "w").close()
    try:
        xcoms.keep_files(airflow.redact)
    except Refused as error:
        # A success that has lost an XCom must fail before its callback has run. A failure keeps its own cause.
        if result.outcome == "Succeeded":
            raise
        print(f"tidemill: {error}", file=sys.stderr)
    airflow.finish()
    result.message = airflow.redact(result.message)[:_LONGEST_MESSAGE]
    return result.text(attempt, xcoms.output(airflow.redact))


def _external_dates(sensor: Any, context: Any) -> list[datetime]:
    """What an ExternalTaskSensor's `execution_date_fn` gives. It gets those names of the context that it asks for."""
    from airflow.utils.operator_helpers import make_kwargs_callable

    others = {name: value for name, value in context.items() if name not in ("execution_date", "logical_date")}
    dates = make_kwargs_callable(sensor.execution_date_fn)(context["logical_date"], **others)
    return dates if isinstance(dates, list) else [dates]


def _exit(code: int) -> NoReturn:
    """Like Airflow's workers, this waits for no thread that the task left behind."""
    with suppress(Exception):
        logging.shutdown()
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(code)
