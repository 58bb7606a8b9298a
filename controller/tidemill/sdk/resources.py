"""The objects that become manifests, and the record of those that a file creates."""

import inspect
import os
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Unpack

from tidemill.api.base import Json
from tidemill.api.names import API_VERSION
from tidemill.sdk.fields import Duration, Fields, MetadataFields
from tidemill.sdk.manifests import arranged_manifest
from tidemill.sdk.values import Named, plain


@dataclass
class Recording:
    is_own: Callable[[str], bool]
    """Whether a file is the project's, and not a library's."""
    resources: list["Resource"] = field(default_factory=list)


recording: ContextVar[Recording | None] = ContextVar("recording", default=None)


class Place(NamedTuple):
    file: str
    line: int
    names: dict[str, Any]
    """The module's globals, which tell one import of the file from another."""


def current_place() -> Place:
    """The project's module that is being imported, and how far it has come."""
    frame, record, lines = inspect.currentframe(), recording.get(), dict[str, int]()
    while record and frame:
        line = lines.setdefault(file := frame.f_code.co_filename, frame.f_lineno)
        if frame.f_code.co_name == "<module>" and frame.f_globals.get("__spec__") and record.is_own(file):
            return Place(os.path.normpath(file), line, frame.f_globals)
        frame = frame.f_back
    return Place("", 1, {})


class Resource(Named):
    kind: str

    def __init__(self, name: str, fields: Fields) -> None:
        self.name, self.place = name, current_place()
        self._spec: Json = plain(fields, [])
        self._metadata = {"name": name} | {key: self._spec.pop(key, None) for key in MetadataFields.__annotations__}
        if record := recording.get():
            record.resources.append(self)

    def manifest(self) -> Json:
        """The object as it would be written in YAML, not yet checked."""
        head = {"apiVersion": API_VERSION, "kind": self.kind, "metadata": self._metadata}
        return arranged_manifest(head | {"spec": self._whole_spec()})

    def _whole_spec(self) -> dict[str, Any]:
        return self._spec


class Dataset(Resource):
    """A name for some data. Put it in a task's `outlets`, and in another workflow's `schedule`."""

    kind = "Dataset"

    def __init__(
        self,
        name: str,
        *,
        uri: str | None = None,
        description: str | None = None,
        freshness: Duration | None = None,
        **metadata: Unpack[MetadataFields],
    ) -> None:
        super().__init__(name, {"uri": uri, "description": description, "freshness": freshness, **metadata})


class Pool(Resource):
    """A limit on tasks that the workflows of a namespace share. Give it as a task's `pool`."""

    kind = "Pool"

    def __init__(self, name: str, *, slots: int, **metadata: Unpack[MetadataFields]) -> None:
        super().__init__(name, {"slots": slots, **metadata})
