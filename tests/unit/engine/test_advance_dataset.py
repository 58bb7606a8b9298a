"""`advance_dataset` is handed a status, and its decision is checked."""

import pytest

from tests.unit.engine.cluster import NOW, FakeView, at, stored
from tidemill.api import kinds
from tidemill.api.names import EVENT_PREFIX, UID_ANNOTATION
from tidemill.engine.cluster.decision import RemoveAnnotations
from tidemill.engine.dataset.reconcile import advance_dataset, arrivals

KEY = EVENT_PREFIX + "k"
EVENT = {"key": "k", "sequence": 1, "time": at(-120), "source": "annotation", "logicalDate": at(-120)}
ONE_EVENT = {"version": 1, "updatedAt": at(-120), "events": [EVENT]}


class ViewWithoutPages(FakeView):
    def pages_of(self, dataset):
        return {}


CASES = {
    # The spec, status and annotations; then the version, reason and Fresh condition; then the annotations removed.
    "new": (({}, {}, {}), (0, None, "Unknown"), []),
    "an event is announced": (({}, {}, {KEY: "{}"}), (1, None, "True"), [KEY]),
    "the event is stored already": (({}, ONE_EVENT, {KEY: "{}"}), (1, None, "True"), [KEY]),
    "an announcement is not JSON": (({}, ONE_EVENT, {KEY + "2": "{"}), (1, "Invalid", "True"), []),
    "fresh": (({"freshness": "3m"}, ONE_EVENT, {}), (1, None, "True"), []),
    "stale": (({"freshness": "2m"}, ONE_EVENT, {}), (1, None, "False"), []),
    "restored without its status": (({}, {}, {UID_ANNOTATION: "old", KEY: "{}"}), (None, "Restored", None), []),
}


@pytest.mark.parametrize("case", CASES)
def test_the_decision_when(case):
    (spec, status, annotations), expected, removed = CASES[case]
    dataset, view = stored(kinds.DATASET, "d", spec, status, annotations=annotations), ViewWithoutPages()
    status, effects, _ = advance_dataset(dataset, arrivals(dataset, view, NOW), 7, view, NOW)
    fresh = next((condition["status"] for condition in status.get("conditions", ())), None)
    assert (status.get("version"), status.get("reason"), fresh) == expected
    assert effects.actions == [RemoveAnnotations(removed)] * bool(removed)
