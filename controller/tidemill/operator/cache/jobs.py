"""The Jobs of each owner, with their pods and warning Events."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

from tidemill.engine.cluster.observed import Job, ObservedAttempt, Pod, Refusal, current_pod
from tidemill.engine.common.status import Cause


class LiveRead(NamedTuple):
    job_uid: str | None
    """The Job that the read was about. The read says nothing of one that was created later."""
    killed: bool
    conclusive: bool = True
    """False if the Job's pod may have been yet to come."""


@dataclass(slots=True)
class AttemptRecord:
    """What is known under one name: the Job, and the replies to the owner's own calls about it."""

    job: Job | None = None
    refusal: Refusal | None = None
    live_read: LiveRead | None = None
    was_absent: bool = False
    """An earlier live read found no Job."""
    evictions_read: bool = False
    log: bytes | Refusal | None = None


@dataclass(slots=True)
class _Owner:
    attempts: dict[str, AttemptRecord] = field(default_factory=dict)
    unsettled: dict[str, AttemptRecord] = field(default_factory=dict)
    """The attempts with news, or with something that may run. A pass looks at no others, however large the run."""
    followed: Collection[str] | None = None
    """The Jobs whose verdict the owner has yet to store. None until the owner has had a pass."""


class _PodRecord(NamedTuple):
    pod: Pod
    deleted: bool = False


class _Warnings:
    """The newest warning Event about each Job or pod."""

    def __init__(self) -> None:
        self._by_subject: dict[str, tuple[str, Cause]] = {}
        self._subjects: dict[str, str] = {}

    def about(self, subject_uid: str) -> Cause | None:
        return self._by_subject.get(subject_uid, (None, None))[1]

    def put(self, uid: str, subject_uid: str, warning: Cause) -> bool:
        """Returns whether that changed the subject's warning."""
        earlier = self.about(subject_uid)
        if earlier and earlier.reason == "Evicted":
            return False
        self._by_subject[subject_uid], self._subjects[uid] = (uid, warning), subject_uid
        return warning != earlier

    def delete(self, uid: str) -> None:
        subject = self._subjects.pop(uid, "")
        if subject in self._by_subject and self._by_subject[subject][0] == uid:
            del self._by_subject[subject]


class JobIndex:
    """A deleted Job or pod stays here, marked as gone, until its owner has stored what became of it."""

    def __init__(self) -> None:
        self.jobs: dict[str, Job] = {}
        self._owners: dict[str, _Owner] = {}
        # Pods and Events name only a UID, and may arrive before their Job or outlive it.
        self._pods: dict[str, Pod] = {}
        self._pods_of: dict[str, dict[str, _PodRecord]] = {}
        self._warnings = _Warnings()

    def attempt(self, owner_uid: str, name: str) -> AttemptRecord:
        """The record as it is, or an empty one that is not kept."""
        return self._owner(owner_uid).attempts.get(name) or AttemptRecord()

    def open_attempt(self, owner_uid: str, name: str) -> AttemptRecord:
        """The record, for adding news that the owner's next pass must see."""
        owner = self._owners.get(owner_uid) or self._owners.setdefault(owner_uid, _Owner())
        owner.unsettled[name] = owner.attempts.get(name) or owner.attempts.setdefault(name, AttemptRecord())
        return owner.unsettled[name]

    def jobs_of(self, owner_uid: str) -> list[Job]:
        return [each.job for each in self._owner(owner_uid).attempts.values() if each.job]

    def unsettled_jobs(self, owner_uid: str) -> list[Job]:
        return [each.job for each in self._owner(owner_uid).unsettled.values() if each.job]

    def pods_of(self, job_uid: str) -> list[Pod]:
        return sorted((each.pod for each in self._pods_of.get(job_uid, {}).values()), key=lambda pod: pod.created)

    def observed_attempt(self, owner_uid: str, name: str, job_uid: str | None) -> ObservedAttempt:
        attempt = self.attempt(owner_uid, name)
        uid, read = attempt.job.uid if attempt.job else job_uid, attempt.live_read
        pods = self.pods_of(uid or "")
        pod = current_pod(pods) if pods else None
        # A Job whose pod was deleted may be trying to make another.
        subject = pod.uid if pod and not (pod.deleted and pod.ended and attempt.job and not attempt.job.result) else uid
        return ObservedAttempt(
            attempt.job,
            pods,
            self._warnings.about(subject or ""),
            attempt.refusal,
            read is not None and read.job_uid == uid and read.conclusive,
            read is not None and read.killed,
            attempt.evictions_read,
            attempt.log,
            read is not None and read.job_uid == uid,
        )

    def is_final(self, pod_uid: str) -> bool:
        """Whether the pod has ended with an exit, after which only its removal is news."""
        pod = self._pods.get(pod_uid)
        return bool(pod and pod.ended and pod.exit)

    def has_new_exit(self, job: Job) -> bool:
        """Whether its container has exited, and its owner has yet to store what follows from that."""
        followed = self._owner(job.owner_uid).followed
        return (followed is None or job.name in followed) and any(pod.exit for pod in self.pods_of(job.uid))

    # Each change returns the UID of the Job that it concerns, or None if it changes no decision.

    def put_job(self, job: Job) -> str | None:
        if earlier := self.jobs.get(job.uid):
            # A Job that is orphaned stays under its owner, so that its record stays in one piece.
            job = replace(job, owner_uid=earlier.owner_uid, had_pod=job.had_pod or earlier.had_pod)
            if job == replace(earlier, had_pod=job.had_pod):
                self.jobs[job.uid] = self.attempt(job.owner_uid, job.name).job = job
                return None
        attempt = self.open_attempt(job.owner_uid, job.name)
        if attempt.job and attempt.job.uid != job.uid:
            self._drop_deleted_pods(attempt.job)
            del self.jobs[attempt.job.uid]
        self.jobs[job.uid] = attempt.job = job
        attempt.live_read = None
        return job.uid

    def delete_job(self, uid: str, *, unseen: bool = False) -> str | None:
        return self.put_job(replace(self.jobs[uid], gone=True, had_pod=unseen)) if uid in self.jobs else None

    def put_pod(self, pod: Pod) -> str | None:
        if earlier := self._pods.get(pod.uid):
            pod = pod.after(earlier)
        return None if pod == earlier else self._store_pod(_PodRecord(pod))

    def set_overdue(self, uid: str, moment: datetime) -> None:
        """The earliest moment holds, however often the pod is asked to stop."""
        if pod := self._pods.get(uid):
            sooner = replace(pod, overdue_at=min(moment, pod.overdue_at or moment))
            self._store_pod(self._pods_of[pod.job_uid][uid]._replace(pod=sooner))

    def delete_pod(self, uid: str) -> str | None:
        pod = self._pods[uid]
        if pod.job_uid not in self.jobs:
            self._drop_pod(pod)
            return pod.job_uid
        return self._store_pod(_PodRecord(pod.gone(), deleted=True))

    def put_warning(self, uid: str, subject_uid: str, warning: Cause) -> str | None:
        if not self._warnings.put(uid, subject_uid, warning):
            return None
        pod = self._pods.get(subject_uid)
        return pod.job_uid if pod else subject_uid

    def delete_warning(self, uid: str) -> None:
        self._warnings.delete(uid)

    def running(self, owner_uid: str) -> list[Job]:
        return [job for job in self.unsettled_jobs(owner_uid) if self._may_run(job)]

    def settled(self) -> list[Job]:
        """The finished Jobs that nobody needs but for their logs."""
        return [
            each.job
            for owner in self._owners.values()
            if owner.followed is not None
            for name, each in owner.attempts.items()
            if each.job and each.job.result and name not in owner.unsettled and name not in owner.followed
        ]

    def release(self, owner_uid: str, followed: Collection[str] | None = None) -> None:
        """Forget what the owner's stored status no longer needs. Without `followed`, there is no such owner."""
        owner = self._owner(owner_uid)
        owner.followed = followed
        for name, attempt in list(owner.unsettled.items()):
            if name not in (followed or ()):
                self._settle(owner, name, attempt.job)
            elif attempt.live_read and not attempt.live_read.job_uid:
                # That there is no Job yet holds for one pass only, since a create may be on its way.
                attempt.live_read, attempt.was_absent = None, True
        if not owner.attempts:
            self._owners.pop(owner_uid, None)

    def _settle(self, owner: _Owner, name: str, job: Job | None) -> None:
        owner.attempts[name] = owner.unsettled[name] = AttemptRecord(job)
        if job and self._may_run(job):
            return
        del owner.unsettled[name]
        if job:
            self._drop_deleted_pods(job)
        if job and job.gone:
            del self.jobs[job.uid]
        if not job or job.gone:
            del owner.attempts[name]

    def _owner(self, uid: str) -> _Owner:
        return self._owners.get(uid) or _Owner()

    def _may_run(self, job: Job) -> bool:
        return not (job.result or job.gone) or any(pod.live for pod in self.pods_of(job.uid))

    def _store_pod(self, record: _PodRecord) -> str:
        pod = self._pods[record.pod.uid] = record.pod
        self._pods_of.setdefault(pod.job_uid, {})[pod.uid] = record
        if job := self.jobs.get(pod.job_uid):
            self.open_attempt(job.owner_uid, job.name)
        return pod.job_uid

    def _drop_deleted_pods(self, job: Job) -> None:
        for pod, deleted in list(self._pods_of.get(job.uid, {}).values()):
            if deleted:
                self._drop_pod(pod)

    def _drop_pod(self, pod: Pod) -> None:
        del self._pods[pod.uid], self._pods_of[pod.job_uid][pod.uid]
        if not self._pods_of[pod.job_uid]:
            del self._pods_of[pod.job_uid]
