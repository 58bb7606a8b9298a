"""A pass subscribes only when it ends, and must miss no change on that account."""

from contextlib import suppress

import pytest

from tidemill.api import kinds
from tidemill.operator.cache.subscriptions import Subscriptions
from tidemill.operator.queue import Key

READER = Key(kinds.RUN, "default", "r")


@pytest.mark.parametrize("raises", [False, True])
@pytest.mark.parametrize(
    ("during", "after", "repeated"),
    [("read", "", True), ("", "read", True), ("unread", "unread", False), ("", "read by the pass before", False)],
)
def test_a_pass_is_repeated_if_what_it_read_has_changed(during, after, repeated, raises):
    subscriptions = Subscriptions(queued := set())
    with subscriptions.renewing(READER) as topics:
        topics.add("read by the pass before")
    with suppress(RuntimeError), subscriptions.renewing(READER) as topics:
        topics.add("read")
        subscriptions.changed(during)
        if raises:
            raise RuntimeError
    subscriptions.changed(after)
    assert (READER in queued) == repeated
