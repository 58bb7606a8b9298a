"""Who links to what, so that a Dataset can list its consumers without a search."""

from collections.abc import Iterator

from tidemill.api import kinds
from tidemill.engine.cluster.links import Relation, links_of
from tidemill.engine.cluster.stored import StoredObject
from tidemill.operator.cache.objects import spec_changed

Topic = tuple[Relation, str, str]
"""A relation, a namespace and the name of the target."""


class LinkIndex:
    def __init__(self) -> None:
        self._sources: dict[Topic, dict[tuple[str, str], int]] = {}

    def sources(self, topic: Topic) -> Iterator[tuple[str, str]]:
        """The UID of each linking object, with the link's detail."""
        return iter(self._sources.get(topic, ()))

    def since(self, topic: Topic, uid: str) -> int:
        """The resourceVersion at which the object was first seen with this link."""
        return self._sources[topic][uid, ""]

    def update(self, old: StoredObject | None, new: StoredObject | None) -> list[Topic]:
        """Returns the topics that changed."""
        stored = new or old
        if stored is None or (stored.kind is kinds.WORKFLOW and not spec_changed(old, new)):
            return []
        before, after, changed = set(links_of(old) if old else ()), set(links_of(new) if new else ()), []
        for link in sorted(before ^ after):
            topic = (link.relation, stored.namespace, link.target)
            changed.append(topic)
            if link in after:
                self._sources.setdefault(topic, {})[stored.uid, link.detail] = stored.resource_version
                continue
            del self._sources[topic][stored.uid, link.detail]
            if not self._sources[topic]:
                del self._sources[topic]
        return changed
