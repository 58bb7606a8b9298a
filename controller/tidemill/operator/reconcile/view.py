"""The engine's view of one namespace, for one pass."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from tidemill.api import kinds
from tidemill.api.kinds import Kind
from tidemill.api.names import label_value
from tidemill.engine.cluster.adoption import is_left_behind
from tidemill.engine.cluster.allocator import Allocator, Claims, Rank, Semaphore
from tidemill.engine.cluster.event_pages import Page
from tidemill.engine.cluster.links import Relation
from tidemill.engine.cluster.observed import Job, ObservedAttempt, Refusal
from tidemill.engine.cluster.stored import StoredRun, StoredWorkflow
from tidemill.engine.cluster.view import Definition, Installation
from tidemill.operator.cache.links import LinkIndex
from tidemill.operator.cache.objects import Cache, Record, family_of, key_of
from tidemill.operator.cache.pages import pages_topic
from tidemill.operator.cache.probe_limiter import ProbeLimiter
from tidemill.operator.cache.subscriptions import Subscriptions
from tidemill.operator.queue import Key
from tidemill.operator.reconcile.revisions import Revisions


def topics_of(old: Record | None, new: Record | None) -> Iterator[Hashable]:
    """What a change to an object is news about."""
    stored = new or old
    assert stored
    yield key_of(stored)
    if not old or not new or old.spec is not new.spec or old.deleting != new.deleting:
        yield "spec", key_of(stored)
    # Most writes to a run concern only its tasks, and are no news to those who read all of a workflow's runs.
    if "workflow" in stored.spec and (not old or not new or _outline(old) != _outline(new)):
        yield "family", family_of(stored)


def _outline(child: Record) -> object:
    return (
        child.owners,
        child.deleting,
        [child.status.get(key) for key in ("phase", "reason", "finishedAt", "restartedAt", "active")],
    )


@dataclass(slots=True)
class View:
    """Answers from the cache, and notes each question so that the pass is repeated when the answer changes."""

    reader: Key
    cache: Cache
    definitions: Revisions
    subscriptions: Subscriptions
    links: LinkIndex
    allocator: Allocator
    probes: ProbeLimiter
    installation: Installation
    _room_given: dict[tuple[Semaphore, int, str, Rank], int] = field(default_factory=dict)

    def _get(self, kind: Kind, name: str, *, with_status: bool = True) -> Record | None:
        key = Key(kind, self.reader.namespace, name)
        self.subscriptions.note(self.reader, key if with_status else ("spec", key))
        return self.cache.get(key)

    def _children(self, kind: Kind, workflow: str, *, left_behind: bool = False) -> list[Record]:
        family = Key(kind, self.reader.namespace, workflow)
        self.subscriptions.note(self.reader, ("family", family))
        current = self._get(kinds.WORKFLOW, workflow, with_status=False)
        return [child for child in self.cache.children(*family) if is_left_behind(child, current) == left_behind]

    def room(self, semaphore: Semaphore, size: int, holder: str, rank: Rank) -> int:
        asked = semaphore, size, holder, rank
        if asked not in self._room_given:
            self._room_given[asked] = self.allocator.room(*asked)
        return self._room_given[asked]

    def still_has_room(self, claims: Claims) -> bool:
        """Another run may have taken slots while this pass was paused."""
        return all(
            self.allocator.room(*asked) >= min(given, claims.held[asked[0]])
            for asked, given in self._room_given.items()
            if claims.held[asked[0]]
        )

    def probes_allowed(self, run: StoredRun) -> int:
        return self.probes.allowance(run)

    def dataset(self, name: str, *, with_status: bool = True) -> Record | None:
        return self._get(kinds.DATASET, name, with_status=with_status)

    def linked(self, relation: Relation, target: str) -> Sequence[tuple[Record, str]]:
        topic = (relation, self.reader.namespace, target)
        self.subscriptions.note(self.reader, topic)
        return [(self.cache.by_uid[uid], detail) for uid, detail in self.links.sources(topic)]

    def consumer_since(self, dataset: Record, consumer: Record) -> int:
        return self.links.since(("consumes", dataset.namespace, dataset.name), consumer.uid)

    def pages_of(self, dataset: Record) -> Mapping[str, Page]:
        topic = pages_topic(dataset.namespace, label_value(dataset.name))
        self.subscriptions.note(self.reader, topic)
        return self.cache.pages.get(topic)

    def pool(self, name: str) -> Record | None:
        return self._get(kinds.POOL, name, with_status=False)

    def backfills_of(self, workflow: str) -> Sequence[Record]:
        return self._children(kinds.BACKFILL, workflow)

    def jobs_of(self, owner: Record) -> Iterable[Job]:
        return self.cache.jobs.jobs_of(owner.uid)

    def workflow(self, name: str, *, with_status: bool = False) -> StoredWorkflow | None:
        workflow = self._get(kinds.WORKFLOW, name, with_status=with_status)
        return None if workflow is None or workflow.deleting else workflow

    def definition(self, workflow: StoredWorkflow) -> Definition:
        return self.definitions.current(workflow)

    def run(self, name: str) -> StoredRun | None:
        return self._get(kinds.RUN, name)

    def runs_of(self, workflow: str) -> Sequence[StoredRun]:
        return self._children(kinds.RUN, workflow)

    def runs_left_behind(self, workflow: StoredWorkflow) -> Sequence[StoredRun]:
        return [run for run in self._children(kinds.RUN, workflow.name, left_behind=True) if not run.deleting]

    def observed_attempt(self, owner: Record, job_name: str, job_uid: str | None = None) -> ObservedAttempt:
        seen = self.cache.jobs.observed_attempt(owner.uid, job_name, job_uid)
        if job_uid and not seen.job:
            # With its Job gone, nothing else leads from a pod to this reader.
            self.subscriptions.note(self.reader, job_uid)
        return seen

    def refusal(self, owner: Record, name: str) -> Refusal | None:
        return self.cache.jobs.attempt(owner.uid, name).refusal

    def unfinished_jobs(self, owner: Record) -> Iterable[str]:
        return [job.name for job in self.cache.jobs.unsettled_jobs(owner.uid)]
