"""The pages of the large runs that are going on: reading each once, creating new ones, and deleting spent ones."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

from tidemill.api import kinds
from tidemill.api.base import Json
from tidemill.engine.cluster.stored import StoredRun
from tidemill.engine.cluster.task_pages import NO_PAGES, SealedTasks, TaskStatuses, pages_named, statuses_in
from tidemill.engine.plan.plan import Plan
from tidemill.engine.task.agenda import Baseline
from tidemill.kube.client import Client
from tidemill.operator.reconcile.slicing import Slicer
from tidemill.operator.reconcile.values import ensure_revision


@dataclass(slots=True)
class _Known:
    pages: dict[str, TaskStatuses] = field(default_factory=dict)
    versions: dict[str, int] = field(default_factory=dict)
    """For each page, a resourceVersion of the run that named it, or that it was made for."""
    sealed: SealedTasks = NO_PAGES
    baseline: Baseline | None = None


class PageStore:
    def __init__(self, client: Client, slicer: Slicer) -> None:
        self._client, self._slicer = client, slicer
        self._runs: dict[str, _Known] = {}

    def attach(self, run: StoredRun) -> bool:
        """Set `run.sealed` if all its pages are in memory, as they are after this operator's own write."""
        names, known = pages_named(run.status), self._runs.get(run.uid)
        if not names:
            return True
        if known is None or not all(name in known.pages for name in names):
            return False
        if known.sealed.pages != names:
            known.sealed = SealedTasks.of(names, known.pages)
        run.sealed = known.sealed
        return True

    async def load(self, run: StoredRun) -> bool:
        """Set `run.sealed`. Returns whether it had to be read."""
        if self.attach(run):
            return False
        names, known = pages_named(run.status), self._runs.setdefault(run.uid, _Known())
        for name in names:
            if name not in known.pages and (body := await self._client.get(kinds.REVISION, run.namespace, name)):
                known.pages[name], known.versions[name] = statuses_in(body), run.resource_version
        if not self.attach(run):
            run.sealed = SealedTasks.of(names, known.pages)
        return True

    async def baseline(self, run: StoredRun, plan: Plan) -> Baseline:
        known = self._runs.setdefault(run.uid, _Known())
        if not (known.baseline and known.baseline.plan is plan and known.baseline.sealed is run.sealed):
            known.baseline = await self._slicer.start(partial(Baseline.of, plan, run.sealed, known.baseline))
        return known.baseline

    async def save(self, run: StoredRun, pages: Mapping[str, Json]) -> None:
        for name, data in pages.items():
            page = await ensure_revision(self._client, run, name, data)
            known = self._runs.setdefault(run.uid, _Known())
            known.pages[name], known.versions[name] = statuses_in(page), run.resource_version

    async def collect(self, run: StoredRun) -> None:
        """Delete the pages that the run has left behind. Those that a crash makes it miss go with the run."""
        if (known := self._runs.get(run.uid)) is None:
            return
        for name in sorted(known.pages.keys() - pages_named(run.status)):
            if known.versions[name] < run.resource_version:
                await self._client.delete(kinds.REVISION, run.namespace, name)
                del known.pages[name], known.versions[name]
        if run.finished and not known.pages:
            self.forget(run.uid)

    def forget(self, uid: str) -> None:
        self._runs.pop(uid, None)
