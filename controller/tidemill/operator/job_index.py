"""The Jobs of each owner, with their pods and warning Events."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from tidemill.engine.observed import Job, Pod, Refusal, Sighting
from tidemill.engine.status import Hold


class LiveRead(NamedTuple):
    job_uid: str | None
    """The Job that it was about. It says nothing of one that was created later."""
    killed: bool


@dataclass(slots=True)
class Owned:
    """What is known about the things that one object has created, or tried to, by name."""

    jobs: dict[str, Job] = field(default_factory=dict)
    unfinished: dict[str, None] = field(default_factory=dict)
    refusals: dict[str, Refusal] = field(default_factory=dict)
    verified: dict[str, LiveRead] = field(default_factory=dict)
    evictions_read: set[str] = field(default_factory=set)
    logs: dict[str, bytes | Refusal] = field(default_factory=dict)
    followed: Collection[str] | None = None
    """The Jobs whose verdict the owner has yet to store. None until the owner has had a pass."""


class JobIndex:
    """A deleted Job or pod stays here, marked as gone, until its owner has stored what became of it."""

    def __init__(self) -> None:
        self.jobs: dict[str, Job] = {}
        self._owned: dict[str, Owned] = {}
        self._pods: dict[str, Pod] = {}
        self._pods_of: dict[str, dict[str, Pod]] = {}
        self._deleted_pods: set[str] = set()
        self._warnings: dict[str, tuple[str, Hold]] = {}
        self._warning_subjects: dict[str, str] = {}

    def owned(self, owner_uid: str) -> Owned:
        return self._owned.get(owner_uid) or self._owned.setdefault(owner_uid, Owned())

    def peek(self, owner_uid: str) -> Owned:
        return self._owned.get(owner_uid) or Owned()

    def pods_of(self, job_uid: str) -> list[Pod]:
        return sorted(self._pods_of.get(job_uid, {}).values(), key=lambda pod: pod.created)

    def sighting(self, owner_uid: str, name: str, job_uid: str | None) -> Sighting:
        owned = self.peek(owner_uid)
        job = owned.jobs.get(name)
        uid = job.uid if job else job_uid or ""
        pods = self.pods_of(uid)
        _, warning = self._warnings.get(pods[0].uid if pods else uid, (None, None))
        read = owned.verified.get(name)
        verified = read is not None and (read.job_uid or "") == uid
        return Sighting(
            job,
            pods,
            warning,
            owned.refusals.get(name),
            verified,
            read is not None and read.killed,
            name in owned.evictions_read,
            owned.logs.get(name),
        )

    def is_final(self, pod_uid: str) -> bool:
        """Whether the pod has ended with an exit, after which only its removal is news."""
        pod = self._pods.get(pod_uid)
        return bool(pod and pod.ended and pod.exit)

    def has_new_exit(self, job: Job) -> bool:
        """Whether its container has exited, and its owner has yet to store what follows from that."""
        followed = self.peek(job.owner_uid).followed
        return (followed is None or job.name in followed) and any(pod.exit for pod in self.pods_of(job.uid))

    # Each change returns the UID of the Job that it concerns, or None if it changes no decision.

    def put_job(self, job: Job) -> str | None:
        if earlier := self.jobs.get(job.uid):
            # A Job that is orphaned keeps its place, so that its record stays in one piece.
            job = replace(job, owner_uid=earlier.owner_uid, had_pod=job.had_pod or earlier.had_pod)
            if job == replace(earlier, had_pod=job.had_pod):
                self.jobs[job.uid] = self._owned[job.owner_uid].jobs[job.name] = job
                return None
        owned = self.owned(job.owner_uid)
        if (namesake := owned.jobs.get(job.name)) and namesake.uid != job.uid:
            self._drop_job(namesake)
        self.jobs[job.uid] = owned.jobs[job.name] = job
        owned.unfinished[job.name] = None
        owned.verified.pop(job.name, None)
        return job.uid

    def delete_job(self, uid: str, *, unseen: bool = False) -> str | None:
        return self.put_job(replace(self.jobs[uid], gone=True, had_pod=unseen)) if uid in self.jobs else None

    def put_pod(self, pod: Pod) -> str | None:
        if earlier := self._pods.get(pod.uid):
            pod = pod.after(earlier)
        return None if pod == earlier else self._store_pod(pod)

    def delete_pod(self, uid: str) -> str | None:
        pod = self._pods[uid]
        if pod.job_uid not in self.jobs:
            self._drop_pod(pod)
            return pod.job_uid
        self._deleted_pods.add(uid)
        return self._store_pod(pod.gone())

    def put_warning(self, uid: str, subject_uid: str, warning: Hold) -> str | None:
        _, earlier = self._warnings.get(subject_uid, (None, None))
        if earlier and earlier.reason == "Evicted":
            return None
        self._warnings[subject_uid], self._warning_subjects[uid] = (uid, warning), subject_uid
        pod = self._pods.get(subject_uid)
        return None if warning == earlier else pod.job_uid if pod else subject_uid

    def delete_warning(self, uid: str) -> None:
        subject = self._warning_subjects.pop(uid, "")
        if subject in self._warnings and self._warnings[subject][0] == uid:
            del self._warnings[subject]

    def running(self, owner_uid: str) -> list[Job]:
        owned = self.peek(owner_uid)
        return [job for name in owned.unfinished if self._may_run(job := owned.jobs[name])]

    def settled(self) -> list[Job]:
        """The finished Jobs that nobody needs but for their logs."""
        return [
            job
            for owned in self._owned.values()
            if owned.followed is not None
            for name, job in owned.jobs.items()
            if job.result and name not in owned.unfinished and name not in owned.followed
        ]

    def _may_run(self, job: Job) -> bool:
        return not (job.result or job.gone) or any(pod.live for pod in self.pods_of(job.uid))

    def release(self, owner_uid: str, followed: Collection[str] | None = None) -> None:
        """Forget what the owner's stored status no longer needs. Without `followed`, there is no such owner."""
        owned = self.peek(owner_uid)
        owned.followed, followed = followed, followed or ()
        for name in [name for name in owned.unfinished if name not in followed]:
            job = owned.jobs[name]
            if self._may_run(job):
                continue
            self._drop_deleted(self.pods_of(job.uid))
            del owned.unfinished[name]
            if job.gone:
                self._drop_job(job)
        owned.refusals = {name: refusal for name, refusal in owned.refusals.items() if name in followed}
        # That there is no Job yet holds for one pass only, since a create may be on its way.
        owned.verified = {name: read for name, read in owned.verified.items() if name in followed and read.job_uid}
        owned.evictions_read = {name for name in owned.evictions_read if name in followed}
        owned.logs = {name: log for name, log in owned.logs.items() if name in followed}
        if not owned.jobs and not owned.refusals and not owned.verified and not owned.evictions_read:
            self._owned.pop(owner_uid, None)

    def _store_pod(self, pod: Pod) -> str:
        self._pods[pod.uid] = self._pods_of.setdefault(pod.job_uid, {})[pod.uid] = pod
        if job := self.jobs.get(pod.job_uid):
            self.owned(job.owner_uid).unfinished[job.name] = None
        return pod.job_uid

    def _drop_deleted(self, pods: Iterable[Pod]) -> None:
        for pod in pods:
            if pod.uid in self._deleted_pods:
                self._drop_pod(pod)

    def _drop_pod(self, pod: Pod) -> None:
        self._deleted_pods.discard(pod.uid)
        del self._pods[pod.uid], self._pods_of[pod.job_uid][pod.uid]
        if not self._pods_of[pod.job_uid]:
            del self._pods_of[pod.job_uid]

    def _drop_job(self, job: Job) -> None:
        self._drop_deleted(self.pods_of(job.uid))
        del self.jobs[job.uid], self._owned[job.owner_uid].jobs[job.name]
