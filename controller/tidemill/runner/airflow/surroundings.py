"""What Airflow finds around it in a pod: its settings, Variables and connections, a masked log, and no database."""

from __future__ import annotations

import io
import json
import os
import sys
from collections.abc import Callable
from typing import Any

from tidemill.runner.airflow.attempt import Attempt, Unsupported

# Nothing can be made there, so not even a child process that runs Airflow gets an empty database.
_NO_DATABASE = "sqlite:////dev/null/tidemill-runs-tasks-without-a-database"
_PREFIXES = {"variables": "AIRFLOW_VAR_", "connections": "AIRFLOW_CONN_"}
_LONGEST_VARIABLE = 100_000


def configure(attempt: Attempt) -> None:
    """Airflow reads these as it is imported. The image's other settings, such as its secrets backend, stay."""
    # The output's folder can be written to by any user, also under a read-only root.
    home = os.path.join(os.path.dirname(os.environ["TIDEMILL_OUTPUT"]), "tidemill-airflow")
    bundle = {"classpath": "airflow.dag_processing.bundles.local.LocalDagBundle", "name": "dags-folder"}
    defaults = {
        "AIRFLOW_HOME": home,
        "AIRFLOW__LOGGING__COLORED_CONSOLE_LOG": "False",
        # A pod with little CPU takes longer than Airflow's 30 s, and the task has a timeout of its own.
        "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "0",
    }
    fixed = {
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": _NO_DATABASE,
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN_ASYNC": _NO_DATABASE.replace("sqlite", "sqlite+aiosqlite"),
        "AIRFLOW__CORE__EXECUTOR": "SequentialExecutor" if airflow_major() == 2 else "LocalExecutor",
        "AIRFLOW__CORE__DAGS_FOLDER": attempt.dags_folder,
        "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        "AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST": json.dumps([{**bundle, "kwargs": {}}]),
        "AIRFLOW__WORKERS__MISSING_DAG_RETRIES": "0",
        "AIRFLOW__LOGGING__REMOTE_LOGGING": "False",
        "AIRFLOW__LOGGING__BASE_LOG_FOLDER": f"{home}/logs",
        "AIRFLOW__SCHEDULER__CHILD_PROCESS_LOG_DIRECTORY": f"{home}/logs",
        **({"AIRFLOW__CORE__PLUGINS_FOLDER": attempt.plugins_folder} if attempt.plugins_folder else {}),
    }
    os.environ.update({**defaults, **os.environ, **fixed})
    if not os.path.isabs(attempt.settings["file"]):
        # Airflow's images start in the folder that holds `dags/`, so `open("include/a.sql")` works there.
        os.chdir(os.environ.get("TIDEMILL_CODE", "."))


def airflow_major() -> int:
    """Raises `ImportError` if there is no Airflow."""
    from importlib.metadata import version

    return int(version("apache-airflow").partition(".")[0])


def refuse_database() -> None:
    """Sessions can be opened, since Airflow 2 opens many that it never uses. The first statement fails."""
    from airflow import settings
    from sqlalchemy import event

    def refuse(*_: Any) -> None:
        raise Unsupported(_caller_of_sqlalchemy())

    event.listen(settings.engine, "do_connect", refuse)


def _caller_of_sqlalchemy() -> str:
    """The function of Airflow that the team's code called, or else the team's own function."""
    import inspect

    frame, found = inspect.currentframe(), ""
    while frame := frame and frame.f_back:
        module, code = frame.f_globals.get("__name__", ""), frame.f_code
        name = getattr(code, "co_qualname", code.co_name)
        if module.startswith(("airflow.models", "airflow.api.", "airflow.utils.db")):
            found = f"{name}()"
        elif not module.startswith(("sqlalchemy", "contextlib", "airflow.utils.", "airflow.api_internal", __name__)):
            return found or f"The query in {name}() at {code.co_filename}:{frame.f_lineno}"
    return found


def given(attempt: Attempt, kind: str, key: str) -> str | None:
    """One of the `variables` or `connections` in the Secrets, which stand in for Airflow's database."""
    values = _all_given(attempt, kind)
    return values.get(key, values.get(_PREFIXES[kind] + key.upper()))


def variable_keys(attempt: Attempt) -> list[str]:
    return sorted(_all_given(attempt, "variables"))


def give_to_child_processes(attempt: Attempt) -> None:
    """Airflow 2 in a virtual environment would look for them in the database."""
    for kind, prefix in _PREFIXES.items():
        for key, text in _all_given(attempt, kind).items():
            if len(text.encode()) < _LONGEST_VARIABLE and "=" not in key and "\0" not in key + text:
                os.environ.setdefault(key if key.startswith(prefix) else prefix + key.upper(), text)


def _all_given(attempt: Attempt, kind: str) -> dict[str, str]:
    """Read each time, since the kubelet updates the file when the Secret changes."""
    path = attempt.settings.get(kind, "")
    if not os.path.isfile(path):
        return {}
    with open(path, "rb") as file:
        return dict(json.load(file))


class MaskedLog:
    """Passes all that Python prints through Airflow's masker, as a worker does."""

    def __init__(self) -> None:
        self.redact: Callable[[str], str] = str
        for name, descriptor in (("stdout", 1), ("stderr", 2)):
            stream: Any = _MaskedStream(descriptor, self)
            setattr(sys, name, io.TextIOWrapper(stream, "utf-8", "backslashreplace", write_through=True))


class _MaskedStream(io.RawIOBase):
    def __init__(self, descriptor: int, log: MaskedLog) -> None:
        self._descriptor, self._log = descriptor, log

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._descriptor

    def write(self, data: Any) -> int:
        rest = memoryview(self._log.redact(bytes(data).decode(errors="backslashreplace")).encode())
        while rest:
            rest = rest[os.write(self._descriptor, rest) :]
        return len(data)
