"""The engine's view of one namespace, for one pass."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from tidemill.api import kinds
from tidemill.api.kinds import Kind
from tidemill.api.names import label_value
from tidemill.engine.cluster.adoption import is_left_behind
from tidemill.engine.cluster.allocator import Allocator, Rank, RoomRequest, Semaphore
from tidemill.engine.cluster.checks import ObservedCheck
from tidemill.engine.cluster.decision import Effects
from tidemill.engine.cluster.event_pages import Page
from tidemill.engine.cluster.links import Relation
from tidemill.engine.cluster.observed import Job, ObservedAttempt, Refusal
from tidemill.engine.cluster.stored import StoredObject, StoredRun, StoredWorkflow
from tidemill.engine.cluster.view import CompiledRevision, Installation
from tidemill.engine.cluster.workers import ObservedWorker
from tidemill.operator.cache.check_limiter import CheckLimiter
from tidemill.operator.cache.links import LinkIndex
from tidemill.operator.cache.objects import Cache, family_of, key_of, pages_topic, spec_changed
from tidemill.operator.queue import Key
from tidemill.operator.reconcile.revisions import Revisions
from tidemill.operator.workers.checkers import Checkers
from tidemill.operator.workers.workers import Workers


def topics_of(old: StoredObject | None, new: StoredObject | None) -> Iterator[Hashable]:
    """What a change to an object is news about."""
    stored = new or old
    assert stored
    yield key_of(stored)
    if not old or not new or spec_changed(old, new) or old.deleting != new.deleting:
        yield "spec", key_of(stored)
    # Most writes to a run concern only its tasks, and are no news to those who read all of a workflow's runs.
    if "workflow" in stored.spec and (not old or not new or _outline(old) != _outline(new)):
        yield "family", family_of(stored)


def _outline(child: StoredObject) -> object:
    return (
        child.owners,
        child.deleting,
        [child.status.get(key) for key in ("phase", "reason", "finishedAt", "restartedAt", "active")],
    )


@dataclass(slots=True)
class View:
    """The `ClusterView` that answers from the cache. A read only adds to `topics` and `room_given`."""

    cache: Cache
    revisions: Revisions
    links: LinkIndex
    allocator: Allocator
    check_limiter: CheckLimiter
    workers: Workers
    checkers: Checkers
    installation: Installation
    namespace: str
    topics: set[Hashable]
    room_given: dict[RoomRequest, int] = field(default_factory=dict)

    def noting(self, effects: Effects) -> "View":
        shared = self.cache, self.revisions, self.links, self.allocator, self.check_limiter, self.workers
        return View(*shared, self.checkers, self.installation, self.namespace, effects.topics, effects.room_given)

    def _get(self, kind: Kind, name: str, *, with_status: bool = True) -> StoredObject | None:
        key = Key(kind, self.namespace, name)
        self.topics.add(key if with_status else ("spec", key))
        return self.cache.get(key)

    def _children(self, kind: Kind, workflow: str, *, left_behind: bool = False) -> list[StoredObject]:
        family = Key(kind, self.namespace, workflow)
        self.topics.add(("family", family))
        current = self._get(kinds.WORKFLOW, workflow, with_status=False)
        return [child for child in self.cache.children(*family) if is_left_behind(child, current) == left_behind]

    def room(self, semaphore: Semaphore, size: int, holder: str, rank: Rank) -> int:
        asked = semaphore, size, holder, rank
        if asked not in self.room_given:
            self.room_given[asked] = self.allocator.room(*asked)
        return self.room_given[asked]

    def room_for_unstored(self, workflow: StoredWorkflow) -> int:
        return self.cache.unstored.room(workflow.uid)

    def checks_allowed(self, run: StoredRun) -> int:
        return self.check_limiter.allowance(run)

    def dataset(self, name: str, *, with_status: bool = True) -> StoredObject | None:
        return self._get(kinds.DATASET, name, with_status=with_status)

    def linked(self, relation: Relation, target: str) -> Sequence[tuple[StoredObject, str]]:
        topic = (relation, self.namespace, target)
        self.topics.add(topic)
        return [(self.cache.by_uid[uid], detail) for uid, detail in self.links.sources(topic)]

    def consumer_since(self, dataset: StoredObject, consumer: StoredObject) -> int:
        return self.links.since(("consumes", dataset.namespace, dataset.name), consumer.uid)

    def pages_of(self, dataset: StoredObject) -> Mapping[str, Page]:
        topic = pages_topic(dataset.namespace, label_value(dataset.name))
        self.topics.add(topic)
        return {page.name: page for page in self.cache.pages.get(topic).values()}

    def pool(self, name: str) -> StoredObject | None:
        return self._get(kinds.POOL, name, with_status=False)

    def backfills_of(self, workflow: str) -> Sequence[StoredObject]:
        return self._children(kinds.BACKFILL, workflow)

    def jobs_of(self, owner: StoredObject) -> Iterable[Job]:
        return self.cache.jobs.jobs_of(owner.uid)

    def workflow(self, name: str, *, with_status: bool = False) -> StoredWorkflow | None:
        workflow = self._get(kinds.WORKFLOW, name, with_status=with_status)
        return None if workflow is None or workflow.deleting else workflow

    def definition(self, workflow: StoredWorkflow) -> CompiledRevision:
        return self.revisions.current(workflow)

    def run(self, name: str, *, with_status: bool = True) -> StoredRun | None:
        return self._get(kinds.RUN, name, with_status=with_status)

    def runs_of(self, workflow: str) -> Sequence[StoredRun]:
        return [run for run in self._children(kinds.RUN, workflow) if "broughtBackAt" not in run.status]

    def runs_left_behind(self, workflow: StoredWorkflow) -> Sequence[StoredRun]:
        return [run for run in self._children(kinds.RUN, workflow.name, left_behind=True) if not run.deleting]

    def observed_attempt(self, owner: StoredObject, job_name: str, job_uid: str | None = None) -> ObservedAttempt:
        seen = self.cache.jobs.observed_attempt(owner.uid, job_name, job_uid)
        if job_uid and not seen.job:
            # With its Job gone, nothing else leads from a pod to its owner.
            self.topics.add(job_uid)
        return seen

    def observed_worker(self, owner: StoredObject, job_name: str) -> ObservedWorker | None:
        return self.workers.observed(owner.uid, job_name)

    def observed_check(self, run: StoredRun, id: str) -> ObservedCheck | None:
        return self.checkers.observed(run.uid, id)

    def refusal(self, owner: StoredObject, name: str) -> Refusal | None:
        return self.cache.jobs.attempt(owner.uid, name).refusal

    def unfinished_jobs(self, owner: StoredObject) -> Iterable[str]:
        return [job.name for job in self.cache.jobs.unsettled_jobs(owner.uid)]
