"""Where each Dataset's last events stand among all of the API server's changes, which separate watches do not tell."""

from collections import deque

from tidemill.engine.dataset import ALWAYS_KEPT
from tidemill.engine.records import StoredDataset


class EventOrder:
    def __init__(self) -> None:
        self._writes: dict[str, deque[tuple[int, int]]] = {}
        """The resourceVersion of each write that added events, and how many there had been before it."""

    def update(self, old: StoredDataset, new: StoredDataset | None) -> None:
        if new is None:
            self._writes.pop(old.uid, None)
        elif (before := old.status.get("version", 0)) < new.status.get("version", 0):
            self._writes.setdefault(new.uid, deque(maxlen=ALWAYS_KEPT)).append((new.version, before))

    def count_at(self, dataset: StoredDataset, resource_version: int) -> int:
        later = (before for written, before in self._writes.get(dataset.uid, ()) if written > resource_version)
        return next(later, dataset.status.get("version", 0))
