"""Checking that the engine is pure: the same arguments give the same decision, and a call changes nothing.

A pass that visits only some of a large run's tasks must also decide what one that visits them all does.
"""

import io
import itertools
import pickle
from contextvars import Context
from dataclasses import replace
from math import cbrt
from typing import Any

from tidemill.api import kinds
from tidemill.engine.backfill.reconcile import advance_backfill
from tidemill.engine.cluster.decision import Decision
from tidemill.engine.cluster.event_pages import Page
from tidemill.engine.cluster.stored import StoredObject
from tidemill.engine.dataset.reconcile import advance_dataset
from tidemill.engine.pool import advance_pool
from tidemill.engine.run.reconcile import Loaded, advance_run
from tidemill.engine.workflow.reconcile import advance_workflow
from tidemill.operator.reconcile.reconcilers import Advance

# Called directly, so that a test which counts the operator's calls does not count the repeats.
_ENGINE: dict[kinds.Kind, Advance] = {
    kinds.RUN: advance_run,
    kinds.WORKFLOW: advance_workflow,
    kinds.DATASET: advance_dataset,
    kinds.BACKFILL: advance_backfill,
    kinds.POOL: advance_pool,
}
_STATEFUL = ("tidemill.operator", "tidemill.engine.cluster", "tidemill.engine.run")


class PurityCheck:
    """Unless it checks `every_call`, it checks the 1st, 8th, 27th and so on, since a check reads the whole cache."""

    def __init__(self, *, every_call: bool, may_pause: bool, compares_walks: bool = False) -> None:
        """With `compares_walks`, every pass over a large run is compared with a full walk."""
        self._compares_walks = compares_walks
        self._every_call, self._may_pause, self._calls = every_call, may_pause, itertools.count(1)

    def call(self, advance: Advance, stored: StoredObject, *arguments: object) -> Decision[Any]:
        number = next(self._calls)
        is_checked = self._every_call or round(cbrt(number)) ** 3 == number
        if is_checked or self._compares_walks:
            _compare_walks(stored, *arguments)
        if not is_checked:
            return advance(stored, *arguments)

        def without_pauses() -> Decision[Any]:
            return Context().run(_ENGINE[stored.kind], stored, *arguments)

        subject, before = f"the pass over the {stored.kind.name} {stored.name}", _snapshot(stored, arguments)
        first = without_pauses()
        assert _snapshot(stored, arguments) == before, f"{subject} changed its arguments or shared state"
        # The cache may change while the operator's own call is paused.
        second = without_pauses() if self._may_pause else advance(stored, *arguments)
        assert first == second, f"{subject} decided differently when repeated:\n{first}\n{second}"
        return advance(stored, *arguments) if self._may_pause else second


def _compare_walks(stored: StoredObject, loaded: object, *arguments: object) -> None:
    if isinstance(loaded, Loaded) and loaded.baseline:
        some, full = (
            Context().run(_ENGINE[stored.kind], stored, each, *arguments)
            for each in (loaded, replace(loaded, baseline=None))
        )
        assert some == full, f"the pass over {stored.name} differs from the full walk:\n{some}\n{full}"


class _Snapshot(pickle.Pickler):
    """Follows the view into the cache, the allocator and the rest. Of anything else it notes only the identity."""

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, Page):
            # Its other attributes are memos.
            return tuple, ((value.uid, value.packed),)
        if isinstance(value, type | dict | tuple) or type(value).__module__.startswith(_STATEFUL):
            return NotImplemented
        return int, (id(value),)


def _snapshot(*values: object) -> bytes:
    _Snapshot(buffer := io.BytesIO()).dump(values)
    return buffer.getvalue()
