"""Reading a large run whole while it goes on, when it keeps most of its tasks' statuses in pages."""

import asyncio
from collections.abc import Callable

from tidemill.api.base import Json
from tidemill.api.kinds import REVISION, RUN
from tidemill.engine.cluster.task_pages import TaskStatuses, made_whole, pages_named, statuses_in
from tidemill.kube.client import Client
from tidemill.kube.errors import ApiError

_READS_AT_ONCE = 8


class PageReader:
    """A page never changes, so one who follows a run reads each once."""

    def __init__(self, api: Client, runs_kept: int = 32) -> None:
        self._api, self._runs_kept, self._turns = api, runs_kept, asyncio.Semaphore(_READS_AT_ONCE)
        self._pages: dict[str, dict[str, TaskStatuses]] = {}

    async def whole(self, run: Json, warn: Callable[[str], None] | None = None) -> Json:
        """The run with all its tasks in `status.tasks`. It is a later version if this one's pages are gone.

        With `warn`, a caller who may not read the pages gets the run as it is.
        """
        metadata = run["metadata"]
        while names := pages_named(run.get("status", {})):
            try:
                pages = await self._read(metadata, names)
            except ApiError as error:
                if warn is None or error.code != 403:
                    raise
                warn(f"the finished and queued tasks of {metadata['name']} are left out: {error}")
                return run
            # A run deletes its pages when it ends.
            later = len(pages) < len(names) and await self._api.get(RUN, metadata["namespace"], metadata["name"])
            if not later or later["metadata"]["uid"] != metadata["uid"] or pages_named(later["status"]) == names:
                return made_whole(run, pages)
            run = later
        self._pages.pop(metadata["uid"], None)
        return run

    async def _read(self, metadata: Json, names: tuple[str, ...]) -> dict[str, TaskStatuses]:
        known = self._pages.get(metadata["uid"], {})
        pages = {name: known[name] for name in names if name in known}

        async def read(name: str) -> None:
            async with self._turns:
                if body := await self._api.get(REVISION, metadata["namespace"], name):
                    pages[name] = statuses_in(body)

        await asyncio.gather(*(read(name) for name in names if name not in pages))
        self._pages.pop(metadata["uid"], None)
        self._pages[metadata["uid"]] = pages
        if len(self._pages) > self._runs_kept:
            del self._pages[next(iter(self._pages))]
        return pages
