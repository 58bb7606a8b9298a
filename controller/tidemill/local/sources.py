"""Secrets and ConfigMaps, from the files under test or else from the environment."""

import base64
from collections.abc import Iterable, Mapping

from tidemill.api.base import Json
from tidemill.engine.jobs.manifest import connection_prefix


class CannotRun(Exception):
    """Something that a cluster has and this machine lacks. Its text gives the cure."""


class Sources:
    def __init__(self, objects: Iterable[Json], environment: Mapping[str, str]) -> None:
        self._objects = {(each["kind"], str(each["metadata"].get("name"))): each for each in objects}
        self.environment = environment

    def data(self, kind: str, name: str, *, optional: bool = False) -> dict[str, str]:
        """In the environment, the key `URL` of `my-db` is `MY_DB_URL`, as it is for a task's `connections`."""
        if given := self._objects.get((kind, name)):
            return _decoded(given, f'the {kind} "{name}"')
        prefix = connection_prefix(name)
        found = {key.removeprefix(prefix): value for key, value in self.environment.items() if key.startswith(prefix)}
        if not found and not optional:
            raise CannotRun(
                f'there is no {kind} "{name}" here. Pass a YAML file that has it, or set a variable for each key,'
                f" such as {prefix}URL"
            )
        return found

    def value(self, kind: str, name: str, key: str, variable: str) -> str:
        value = self.data(kind, name, optional=True).get(key, self.environment.get(variable))
        if value is None:
            raise CannotRun(
                f'there is no {kind} "{name}" with the key "{key}" here.'
                f" Pass a YAML file that has it, or set {variable}"
            )
        return value


def _decoded(given: Json, what: str) -> dict[str, str]:
    encoded, text = ("data", "stringData") if given["kind"] == "Secret" else ("binaryData", "data")
    for field in (encoded, text):
        entries = given.get(field) or {}
        if not isinstance(entries, dict) or not all(isinstance(each, str) for each in entries.values()):
            raise CannotRun(f"{field} of {what} should be a map of text; put numbers in quotes")
        if any("/" in key or key in ("", ".", "..") for key in entries):
            raise CannotRun(f"a key in {field} of {what} is a path; keys have only letters, digits and -_.")
    try:
        decoded = {
            key: base64.b64decode("".join(value.split()), validate=True).decode(errors="surrogateescape")
            for key, value in (given.get(encoded) or {}).items()
        }
    except ValueError:
        raise CannotRun(f"{encoded} of {what} is not base64; put plain text in {text}") from None
    return decoded | (given.get(text) or {})
