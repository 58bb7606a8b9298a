"""Who links to what, so that a Dataset can list its consumers without a search."""

from collections.abc import Iterator

from tidemill.api import kinds
from tidemill.engine.cluster.links import Link, Relation, run_links, workflow_links
from tidemill.operator.cache.objects import Record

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

    def update(self, old: Record | None, new: Record | None) -> list[Topic]:
        """Returns the topics that changed."""
        stored = new or old
        if stored is None or (old and new and stored.kind is kinds.WORKFLOW and old.spec is new.spec):
            return []
        before, after, changed = _links(old), _links(new), []
        for link in sorted(before ^ after):
            topic = (link.relation, stored.namespace, link.target)
            changed.append(topic)
            if link in after:
                self._sources.setdefault(topic, {})[stored.uid, link.detail] = stored.version
                continue
            del self._sources[topic][stored.uid, link.detail]
            if not self._sources[topic]:
                del self._sources[topic]
        return changed


def _links(stored: Record | None) -> set[Link]:
    if stored is None:
        return set()
    return set(
        workflow_links(stored.spec)
        if stored.kind is kinds.WORKFLOW
        else run_links(stored)
        if stored.kind is kinds.RUN
        else ()
    )
