"""Putting a manifest's fields in the order in which a reader looks for them."""

from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

from pydantic import BaseModel

from tidemill.api.base import Json
from tidemill.api.crds import DEFINITIONS
from tidemill.api.task import ACTIONS, Task, Work
from tidemill.engine.common.problems import model_in
from tidemill.manifests.dumper import dump

# A task's model lists what it inherits first, but a reader looks for these.
_LEADING = ("name", "group", "dependsOn", "dependsOnEach", "forEach", "when", "use", "inputs", *ACTIONS, "args")


class _Field(NamedTuple):
    key: str
    rank: int
    model: type[BaseModel] | None
    depth: int


@cache
def _fields(model: type[BaseModel]) -> dict[str, _Field]:
    """By both spellings: `retry_delay` and `retryDelay`."""
    leading = _LEADING if model in (Task, Work) else ()
    fields = {}
    for position, (name, field) in enumerate(model.model_fields.items(), len(leading)):
        key = field.alias or name
        rank = leading.index(key) if key in leading else position
        fields[name] = fields[key] = _Field(key, rank, *model_in(field.annotation))
    return fields


def arranged(value: Any, model: type[BaseModel] | None, depth: int = 0) -> Any:
    """With the model's fields spelt as in YAML and in its order. Users' own keys, as in `env`, stay as they are."""
    if model and depth and isinstance(value, list):
        return [arranged(member, model, depth - 1) for member in value]
    if not model or not isinstance(value, dict):
        return value
    if depth:
        return {key: arranged(member, model, depth - 1) for key, member in value.items()}
    known, nullable = _fields(model), getattr(model, "nullable", ())
    members = [(known.get(key) or _Field(key, 1000, None, 0), member) for key, member in value.items()]
    return {
        field.key: arranged(member, field.model, field.depth)
        for field, member in sorted(members, key=lambda each: each[0].rank)
        if member is not None or field.key in nullable
    }


def arranged_manifest(manifest: Json) -> Json:
    definition = DEFINITIONS.get(manifest["kind"])
    result: Json = arranged(manifest, definition.model if definition else None)
    return result


def to_yaml(manifests: Iterable[Json]) -> str:
    """One document for each manifest, which holds JSON values only."""
    return dump(*map(arranged_manifest, manifests))
