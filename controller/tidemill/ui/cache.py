"""The watched objects that one person may see."""

import asyncio
from collections.abc import Callable
from functools import partial

from tidemill.api.base import Json
from tidemill.api.kinds import RUN, WORKFLOW, Kind
from tidemill.engine.common.suggest import did_you_mean
from tidemill.kube.errors import NotFound
from tidemill.ui.watches import Watches


class Cache:
    def __init__(self, watches: Watches, sees: Callable[[Kind, str], bool], namespace: str = "") -> None:
        """`sees` is given a kind and a namespace."""
        self._watches, self._sees = watches, sees
        self.until, self.loaded = watches.until, watches.loaded
        self.namespace = namespace
        """The one that `tidemill ui` was limited to, if any."""

    @property
    def trouble(self) -> str:
        """Why what is cached may be out of date."""
        return self._watches.trouble

    @property
    def changed(self) -> asyncio.Event:
        """Set at the next change, and then replaced."""
        return self._watches.changed

    def shows_nothing(self) -> bool:
        return not any(self._sees(WORKFLOW, namespace) for namespace in self._watches.in_use())

    def all(self, kind: Kind) -> list[Json]:
        return list(self._watches.all(kind, partial(self._sees, kind)))

    def find(self, kind: Kind, namespace: str, name: str) -> Json | None:
        return self._watches.find(kind, namespace, name) if self._sees(kind, namespace) else None

    def get(self, kind: Kind, namespace: str, name: str) -> Json:
        if found := self.find(kind, namespace, name):
            return found
        raise self.not_found(kind, namespace, name)

    def not_found(self, kind: Kind, namespace: str, name: str) -> NotFound:
        if self.namespace and namespace != self.namespace:
            return NotFound(f"this UI shows only namespace {self.namespace}; start one with -n {namespace}")
        if not self._sees(kind, namespace):
            return NotFound(f"you may not see {kind.plural} in namespace {namespace}, or this UI does not show it")
        known = [each["metadata"]["name"] for each in self._watches.all(kind, lambda each: each == namespace)]
        return NotFound(f'there is no {kind.name} "{name}" in namespace {namespace}.{did_you_mean(name, known)}')

    def runs_of(self, namespace: str, workflow: str) -> list[Json]:
        """Oldest first."""
        return self._watches.runs_of(namespace, workflow) if self._sees(RUN, namespace) else []
