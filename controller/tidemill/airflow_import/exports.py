"""Variables and connections in the formats that Airflow exports, and the two Secrets that hold them.

No error quotes a file, since any line of one may hold a password.
"""

import base64
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import yaml

from tidemill.api.airflow import CONNECTIONS_KEY, CONNECTIONS_SECRET, VARIABLES_KEY, VARIABLES_SECRET
from tidemill.api.base import Json
from tidemill.text import size_in_words

# Kubernetes' limit for a Secret.
_MOST_BYTES = 1024 * 1024
_LARGEST_FILE = 8 * _MOST_BYTES
_SHORTEST_HIDDEN = 4
_ASSIGNMENT = re.compile(r"(?:export +)?([^=\s:{\"'][^=:]*)=(.*)")
_QUOTED = re.compile(r"""(["'])(.*)\1""")
_URI = re.compile(r"[\w+.-]*:?//|[\w+.-]+:")
_CONNECTION_FIELDS = ("conn_type", "description", "host", "login", "password", "schema", "port", "extra")


class ExportError(Exception):
    """Names the file, the place and the cause, and never a value."""


@dataclass(frozen=True)
class Exports:
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The text of each Variable, as Airflow's database has it."""
    connections: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Each connection as a URI or a JSON object, the two forms that `AIRFLOW_CONN_*` takes."""

    def __or__(self, newer: "Exports") -> "Exports":
        return Exports({**self.variables, **newer.variables}, {**self.connections, **newer.connections})

    @classmethod
    def from_secrets(cls, secrets: Iterable[Json]) -> "Exports":
        by_name = {each["metadata"]["name"]: each.get("data") or {} for each in secrets}

        def stored(name: str, key: str, entry: Callable[[Any], str]) -> dict[str, str]:
            data = base64.b64decode(by_name.get(name, {}).get(key, ""))
            return _entries(f"{key} of the Secret {name}", data, entry)

        return cls(
            stored(VARIABLES_SECRET, VARIABLES_KEY, _variable), stored(CONNECTIONS_SECRET, CONNECTIONS_KEY, _connection)
        )

    def secrets(self) -> list[Json]:
        """The manifests of those that hold anything. Raises `ExportError`."""
        parts = (
            (VARIABLES_SECRET, VARIABLES_KEY, self.variables),
            (CONNECTIONS_SECRET, CONNECTIONS_KEY, self.connections),
        )
        return [_secret(name, key, values) for name, key, values in parts if values]

    def hide(self, text: str) -> str:
        """For what a DAG file or Airflow wrote, such as an exception's message."""
        known = {part for value in (*self.variables.values(), *self.connections.values()) for part in _parts(value)}
        for part in sorted(known, key=len, reverse=True):
            if len(part) >= _SHORTEST_HIDDEN:
                text = text.replace(part, "***")
        return text


def read_exports(variables: Iterable[Path] = (), connections: Iterable[Path] = ()) -> Exports:
    """A later file overrules an earlier one. Raises `ExportError`."""
    return Exports(
        {key: text for file in variables for key, text in _read(file, _variable, "AIRFLOW_VAR_").items()},
        {key: text for file in connections for key, text in _read(file, _connection, "AIRFLOW_CONN_").items()},
    )


def _read(file: Path, entry: Callable[[Any], str], prefix: str) -> dict[str, str]:
    try:
        with file.open("rb") as source:
            data = source.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise ExportError(f"{file} cannot be read: {error.strerror}") from None
    if len(data) > _LARGEST_FILE:
        raise ExportError(f"{file} is far larger than the {size_in_words(_MOST_BYTES)} that a Secret holds")
    return _entries(str(file), data, entry, prefix)


def _entries(place: str, data: bytes, entry: Callable[[Any], str], prefix: str = "") -> dict[str, str]:
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        raise ExportError(f"{place} is not UTF-8; save it as UTF-8") from None
    entries = {}
    for key, value in _parsed(place, text, prefix).items():
        try:
            entries[str(key)] = entry(value)
        except ExportError as error:
            raise ExportError(f"{place}: {key} {error}") from None
    return entries


def _parsed(place: str, text: str, prefix: str) -> Mapping[Any, Any]:
    """The content tells the format, since an export that went through a pipe has no suffix."""
    numbered = enumerate(re.split(r"\r\n?|\n", text), 1)
    lines = {number: line.strip() for number, line in numbered if line.strip()[:1] not in ("", "#")}
    if not lines:
        return {}
    first = next(iter(lines.values()))
    if _ASSIGNMENT.fullmatch(first):
        return _assignments(place, lines, prefix)
    try:
        parsed = json.loads(text) if first.startswith("{") else yaml.safe_load(text)
    except json.JSONDecodeError as error:
        raise ExportError(f"{place}:{error.lineno}: this is not valid JSON: {error.msg}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ExportError(f"{place}:{line}: this is not valid YAML") from None
    except (yaml.YAMLError, ValueError, RecursionError):
        raise ExportError(f"{place} is not valid JSON or YAML") from None
    if not isinstance(parsed, dict):
        raise ExportError(f"{place} should map names to values, as the file that Airflow's `export` command writes")
    return parsed


def _assignments(place: str, lines: Mapping[int, str], prefix: str) -> dict[str, str]:
    """Airflow's `.env` format. Of a file of environment variables, only those with Airflow's prefix count."""
    pairs = {}
    for number, line in lines.items():
        if not (found := _ASSIGNMENT.fullmatch(line)):
            raise ExportError(f"{place}:{number}: this line should be NAME=VALUE")
        if (name := found[1].strip()) in pairs:
            raise ExportError(f"{place}:{number}: {name} is given twice")
        pairs[name] = found[2]
    if not any(name.startswith(("AIRFLOW_VAR_", "AIRFLOW_CONN_")) for name in pairs):
        return pairs
    unquoted = {name: found[2] if (found := _QUOTED.fullmatch(text)) else text for name, text in pairs.items()}
    return {name: text for name, text in unquoted.items() if name.startswith(prefix)}


def _variable(value: Any) -> str:
    """As `airflow variables import` stores it. Airflow 3 exports a Variable that has a description in a map."""
    if isinstance(value, dict) and value.keys() == {"value", "description"}:
        value = value["value"]
    try:
        return value if isinstance(value, str) else json.dumps(value, indent=2)
    except (TypeError, ValueError):
        raise ExportError("holds what JSON cannot, such as a date; put it in quotes") from None


def _connection(value: Any) -> str:
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if isinstance(value, str) and value.lstrip().startswith("{"):
        try:
            value = json.loads(value)
        except ValueError:
            raise ExportError("is not valid JSON") from None
    if isinstance(value, str) and _URI.match(value):
        return value
    if not isinstance(value, dict):
        raise ExportError("is no connection: give a URI, or a map with conn_type, host, login and so on")
    given = {name: each for name, each in value.items() if each is not None and name != "conn_id"}
    if given.keys() == {"uri"}:
        return _connection(given["uri"])
    if "extra_dejson" in given and "extra" not in given:
        given["extra"] = given.pop("extra_dejson")
    if unknown := sorted(map(str, given.keys() - set(_CONNECTION_FIELDS))):
        raise ExportError(f"has {', '.join(unknown)}, but a connection has only {', '.join(_CONNECTION_FIELDS)}")
    if not re.fullmatch(r"[0-9]*", port := str(given.pop("port", ""))):
        raise ExportError("has a port that is no number")
    fields = {name: each if isinstance(each, str) else json.dumps(each, default=str) for name, each in given.items()}
    return json.dumps(fields | ({"port": int(port)} if port else {}), sort_keys=True)


def _secret(name: str, key: str, values: Mapping[str, str]) -> Json:
    data = json.dumps(values, sort_keys=True).encode()
    if len(data) > _MOST_BYTES:
        largest = max(values, key=lambda each: len(values[each]))
        raise ExportError(
            f"the Secret {name} would have {size_in_words(len(data))}, and Kubernetes allows"
            f" {size_in_words(_MOST_BYTES)}. Its largest entry is {largest}"
        )
    encoded = {key: base64.b64encode(data).decode()}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": encoded}


def _parts(value: Any) -> Iterator[str]:
    """A text, the texts inside it if it is JSON, and its password and options if it is a URI."""
    if isinstance(value, dict | list):
        for name, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from () if name == "conn_type" else _parts(member)
    elif isinstance(value, str):
        yield value
        try:
            yield from _parts(json.loads(value))
        except (ValueError, RecursionError):
            for found in re.finditer(r"://[^/:@]*:([^/]*)@|[?&][^=&]*=([^&]*)", value):
                yield from (part := found[1] or found[2] or "", unquote(part))
