"""Which objects get another pass when something that their last pass read has changed."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager

from tidemill.operator.queue import Key, WorkQueue


class Subscriptions:
    """A topic is anything that a pass can read: an object's key, or a name for a set of objects."""

    def __init__(self, queue: WorkQueue) -> None:
        self._queue = queue
        self._readers: dict[Hashable, dict[Key, None]] = {}
        self._topics: dict[Key, set[Hashable]] = {}
        self._changed_during_pass: dict[Key, set[Hashable]] = {}

    @contextmanager
    def renewing(self, reader: Key) -> Iterator[set[Hashable]]:
        """Around one pass. The topics that it adds to the set replace the reader's, even if it raises."""
        for topic in self._topics.pop(reader, ()):
            del self._readers[topic][reader]
            if not self._readers[topic]:
                del self._readers[topic]
        topics, self._changed_during_pass[reader] = set[Hashable](), set()
        try:
            yield topics
        finally:
            if self.outdated(reader, topics):
                self._queue.add(reader)
            del self._changed_during_pass[reader]
            for topic in topics:
                self._readers.setdefault(topic, {})[reader] = None
                self._topics[reader] = topics

    def outdated(self, reader: Key, topics: set[Hashable]) -> bool:
        """Whether one of the topics has changed since the reader's pass began."""
        return not topics.isdisjoint(self._changed_during_pass[reader])

    def changed(self, topic: Hashable) -> None:
        for topics in self._changed_during_pass.values():
            topics.add(topic)
        for reader in self._readers.get(topic, ()):
            self._queue.add(reader)
