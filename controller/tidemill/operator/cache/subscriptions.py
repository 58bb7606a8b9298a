"""Who must be looked at again when something changes."""

from collections.abc import Hashable

from tidemill.operator.queue import Key, WorkQueue


class Subscriptions:
    """A topic is anything that a pass has read: an object's key, or a name for a set of objects."""

    def __init__(self, queue: WorkQueue) -> None:
        self._queue = queue
        self._readers: dict[Hashable, dict[Key, None]] = {}
        self._topics: dict[Key, list[Hashable]] = {}

    def note(self, reader: Key, topic: Hashable) -> None:
        readers = self._readers.setdefault(topic, {})
        if reader not in readers:
            readers[reader] = None
            self._topics.setdefault(reader, []).append(topic)

    def clear(self, reader: Key) -> None:
        for topic in self._topics.pop(reader, ()):
            del self._readers[topic][reader]
            if not self._readers[topic]:
                del self._readers[topic]

    def changed(self, topic: Hashable) -> None:
        for reader in self._readers.get(topic, ()):
            self._queue.add(reader)
