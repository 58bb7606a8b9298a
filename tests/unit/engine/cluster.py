"""A `ClusterView` of a few given objects, for tests that hand the engine a status and check its decision."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from tidemill.api import kinds
from tidemill.api.times import format_time
from tidemill.engine.cluster.observed import ObservedAttempt
from tidemill.engine.cluster.stored import Stored
from tidemill.engine.cluster.view import CompiledRevision, Installation
from tidemill.engine.compile.compile import compile_workflow

NOW = datetime(2024, 3, 5, 12, tzinfo=UTC)


def at(seconds):
    """A time in a status, counted from NOW."""
    return format_time(NOW + timedelta(seconds=seconds))


def stored(kind, name, spec, status=None, **metadata):
    metadata = {
        "uid": f"{name}-uid",
        "resourceVersion": "1",
        "generation": 1,
        "creationTimestamp": at(-3600),
    } | metadata
    body = {"metadata": {"name": name, "namespace": "default", **metadata}, "spec": spec, "status": status or {}}
    return Stored.of(kind, body)


@dataclass
class FakeView:
    objects: list = field(default_factory=list)
    attempts: dict = field(default_factory=dict)
    """What is observed of each Job, by its name."""
    taken: int = 0
    """How much of each pool, and of `maxActiveRuns`, other runs hold."""
    checks: int = 10
    installation = Installation(helper_image="tidemill")

    def _of(self, kind):
        return [each for each in self.objects if each.kind is kind]

    def _get(self, kind, name):
        return next((each for each in self._of(kind) if each.name == name), None)

    def noting(self, effects):
        return self

    def room(self, semaphore, size, holder, rank):
        return size - self.taken

    def room_for_unstored(self, workflow):
        return 0

    def checks_allowed(self, run):
        return self.checks

    def workflow(self, name, with_status=False):
        return self._get(kinds.WORKFLOW, name)

    def dataset(self, name, with_status=True):
        return self._get(kinds.DATASET, name)

    def pool(self, name):
        return self._get(kinds.POOL, name)

    def run(self, name):
        return self._get(kinds.RUN, name)

    def runs_of(self, workflow):
        return [each for each in self._of(kinds.RUN) if each.spec["workflow"] == workflow]

    def backfills_of(self, workflow):
        return [each for each in self._of(kinds.BACKFILL) if each.spec["workflow"] == workflow]

    def definition(self, workflow):
        return CompiledRevision("revision", compile_workflow(workflow.spec))

    def observed_attempt(self, owner, job_name, job_uid=None):
        return self.attempts.get(job_name, ObservedAttempt())

    def jobs_of(self, owner):
        return [each.job for each in self.attempts.values() if each.job]

    def unfinished_jobs(self, owner):
        return [job.name for job in self.jobs_of(owner) if not job.result]

    def refusal(self, owner, name):
        return None

    def linked(self, relation, target):
        return []

    def runs_left_behind(self, workflow):
        return []
