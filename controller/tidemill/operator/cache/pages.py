"""The pages of each Dataset's log."""

from collections.abc import Mapping

from tidemill.api import names
from tidemill.api.base import Json
from tidemill.engine.cluster.event_pages import Page

Topic = tuple[str, str, str]
"""What a change to a page is news about: a label, a namespace and the label's value."""


def pages_topic(namespace: str, label_value: str) -> Topic:
    return names.DATASET_LABEL, namespace, label_value


class PageIndex:
    """It goes by label and not by owner, since a page that comes from a restore has none."""

    def __init__(self) -> None:
        self._pages: dict[Topic, dict[str, Page]] = {}
        self._places: dict[str, tuple[Topic, str]] = {}

    def get(self, topic: Topic) -> Mapping[str, Page]:
        return self._pages.get(topic, {})

    def put(self, revision: Json) -> Topic | None:
        metadata = revision["metadata"]
        if not (label_value := metadata.get("labels", {}).get(names.DATASET_LABEL)):
            return None
        topic, page = pages_topic(metadata["namespace"], label_value), Page.of(revision)
        self._pages.setdefault(topic, {})[page.name] = page
        self._places[page.uid] = topic, page.name
        return topic

    def delete(self, uid: str) -> Topic | None:
        if uid not in self._places:
            return None
        topic, name = self._places.pop(uid)
        # A restore may have given the name to another object already.
        if (page := self.get(topic).get(name)) and page.uid == uid:
            del self._pages[topic][name]
            if not self._pages[topic]:
                del self._pages[topic]
        return topic
