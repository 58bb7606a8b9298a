"""Counts of a workflow's results by day, for the UI's calendar."""

import asyncio
import time
from collections.abc import Hashable
from functools import partial
from typing import Annotated

from aiohttp import web
from pydantic import Field, TypeAdapter

from tidemill.engine.common.problems import Invalid
from tidemill.engine.schedule.from_spec import zone_named
from tidemill.server import answers, query
from tidemill.store.days import count_days
from tidemill.store.index import PHASES, Entry, date_in
from tidemill.store.records import DayCounts, RunFilter
from tidemill.store.store import NamespaceStore

_KEPT_FOR_EACH_SECOND, _LONGEST_KEPT_SECONDS = 200, 60
_ENTRIES = TypeAdapter(list[Entry])


class _Days(query.Query):
    workflow: query.Name
    start: query.Date
    end: query.Date
    zone: query.Name
    version: Annotated[str, Field(max_length=64)] = ""


class DaysApi:
    """Everybody who watches a workflow asks the same. An answer is shared for longer the more it has cost."""

    def __init__(self) -> None:
        self._answers: dict[Hashable, asyncio.Task[DayCounts]] = {}

    async def count(self, request: web.Request, stored: NamespaceStore) -> web.Response:
        """The body lists the live runs of the range, which overrule what is stored of them."""
        asked, live = query.read(request, _Days), _entries(await request.read())
        try:
            zone = zone_named(asked.zone, "zone")
        except Invalid as invalid:
            raise query.BadRequest(str(invalid)) from None
        wanted = RunFilter(asked.workflow, asked.start, asked.end)
        key = stored.objects.root, wanted, asked.zone, asked.version, hash(frozenset(live))
        if key not in self._answers:
            self._answers[key] = asyncio.create_task(count_days(stored.objects, wanted, zone, live))
            self._answers[key].add_done_callback(partial(self._expire, key, time.monotonic()))
        return answers.json(await asyncio.shield(self._answers[key]))

    def _expire(self, key: Hashable, began: float, counting: asyncio.Task[DayCounts]) -> None:
        cost = 0 if counting.cancelled() or counting.exception() else time.monotonic() - began
        counting.get_loop().call_later(min(cost * _KEPT_FOR_EACH_SECOND, _LONGEST_KEPT_SECONDS), self._answers.pop, key)


def _entries(body: bytes) -> list[Entry]:
    try:
        live = _ENTRIES.validate_json(body)
        if all(each.phase in PHASES and 1000 < date_in(each).year < 3000 for each in live):
            return live
    except ValueError:
        pass
    raise query.BadRequest("the body should list entries of the index")
