"""Answers what a DAG file asks for while it loads, and notes it: Variables, connections and the environment."""

from __future__ import annotations

import functools
import inspect
import json
import os
import traceback
from collections.abc import Mapping
from types import CodeType
from typing import Any

from tidemill.airflow_import.probe.versions import find

# The files whose code reads the environment on behalf of its caller.
_READS_FOR_OTHERS = {__file__, *(each.__code__.co_filename for each in (os.getenv, os.path.expandvars, Mapping.get))}
_PREFIXES = {"Variable": "AIRFLOW_VAR_", "connection": "AIRFLOW_CONN_"}


class Lookups:
    def __init__(self, given: dict[str, dict[str, str]], folders: list[str]) -> None:
        self.reads: dict[tuple[str, str], dict[str, Any]] = {}
        self._given, self._folders = given, [each + os.sep for each in folders]
        self._environment = dict(os.environ)
        self._iterating: set[CodeType] = set()

    def install(self) -> None:
        for owner in find("airflow.models.variable:Variable", "airflow.sdk:Variable"):
            owner.get = staticmethod(self._variable)
        for owner in find("airflow.models.connection:Connection", "airflow.sdk:Connection"):
            owner.get = owner.get_connection_from_secrets = staticmethod(functools.partial(self._connection, owner))
        for engine in filter(None, find("airflow.settings:engine")):
            find("sqlalchemy.event:listen")[0](engine, "do_connect", self._refuse_database)
        self._watch_environment()

    def _note(self, kind: str, name: str, source: str, value: str | None = None) -> None:
        self.reads[kind, name] = {"kind": kind, "name": name, "source": source, "value": value}

    def _stored(self, kind: str, name: str) -> str | None:
        """What a pod would be given, and else what this machine's environment has."""
        given, variable = self._given[kind], _PREFIXES[kind] + name.upper()
        value, source = given.get(name, given.get(variable)), "given"
        if value is None:
            value = self._environment.get(variable)
            source = "missing" if value is None else "environment"
        if value is None and variable in os.environ:
            value, source = os.environ[variable], "code"
        self._note(kind, name, source, value)
        return value

    def _variable(self, key: str, *rest: Any, **named: Any) -> Any:
        defaults = [*rest[:1], *(named[each] for each in ("default_var", "default") if each in named)]
        value = _backend() and _backend().get_variable(key)
        if value is None:
            value = self._stored("Variable", key)
        else:
            self._note("Variable", key, "backend", value)
        if value is not None:
            return json.loads(value) if named.get("deserialize_json") or any(rest[1:]) else value
        if not defaults:
            raise KeyError(f"Variable {key} does not exist")
        return defaults[0]

    def _connection(self, owner: Any, conn_id: str, *_: Any, **__: Any) -> Any:
        found = _backend() and _backend().get_connection(conn_id)
        if found:
            self._note("connection", conn_id, "backend", json.dumps([found.login, found.password, found.extra]))
            return found
        text = self._stored("connection", conn_id)
        if text is None:
            missing = find("airflow.sdk.exceptions:AirflowNotFoundException", "airflow:exceptions")[0]
            raise getattr(missing, "AirflowNotFoundException", missing)(f"The conn_id `{conn_id}` isn't defined")
        return owner.from_json(text, conn_id) if text.lstrip().startswith("{") else owner(conn_id=conn_id, uri=text)

    def _refuse_database(self, *_: Any) -> None:
        self._note("database", "", "missing")
        raise RuntimeError("there is no Airflow database")

    def _watch_environment(self) -> None:
        kind: Any = type(os.environ)
        read, iterate = kind.__getitem__, kind.__iter__

        def reading(environment: Any, name: Any) -> Any:
            reader = self._reader()
            try:
                value = read(environment, name)
            except KeyError:
                # `_stored` looks for Airflow's own on behalf of `Variable.get`.
                if reader and isinstance(name, str) and not name.startswith(tuple(_PREFIXES.values())):
                    self._note("environment", name, "missing")
                raise
            # Code that copies the whole environment reads every name, and needs none of them in particular.
            is_asked_for = reader and (reader not in self._iterating or name in reader.co_consts)
            if is_asked_for and self._environment.get(name) == value:
                self._note("environment", name, "environment", value)
            return value

        def iterating(environment: Any) -> Any:
            reader = self._reader()
            if reader:
                self._iterating.add(reader)
                self._note("environment", "*", "code")
            return iterate(environment)

        kind.__getitem__, kind.__iter__ = reading, iterating

    def _reader(self) -> CodeType | None:
        """The code that is reading the environment, if it is the user's."""
        codes = (frame.f_code for frame, _ in traceback.walk_stack(inspect.currentframe()))
        code = next((each for each in codes if each.co_filename not in _READS_FOR_OTHERS), None)
        file = code.co_filename if code else ""
        inside = (file[len(each) :] for each in self._folders if file.startswith(each))
        return code if any("site-packages" not in each for each in inside) else None


@functools.lru_cache(maxsize=1)
def _backend() -> Any:
    """The team's own secrets backend, which Airflow asks first."""
    return find("airflow.configuration:get_custom_secret_backend")[0]()
