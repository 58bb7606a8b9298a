"""Carrying out the engine's actions. Each may be repeated without harm."""

import asyncio
from collections.abc import Collection, Iterable
from datetime import timedelta
from typing import assert_never

from tidemill.api import kinds, names
from tidemill.api.base import Json
from tidemill.api.kinds import Kind
from tidemill.engine.cluster import decision
from tidemill.engine.cluster.checks import StartCheck
from tidemill.engine.cluster.observed import STOP_DEADLINE, Job, Pod, Refusal, controller_uid
from tidemill.engine.cluster.stored import StoredObject
from tidemill.engine.cluster.workers import AttachWorker, DirectWorker, ReadWorkerLog
from tidemill.kube.client import Client
from tidemill.kube.errors import ApiError
from tidemill.operator.cache.jobs import LiveRead
from tidemill.operator.cache.objects import Cache, key_of
from tidemill.operator.metrics.registry import Metrics
from tidemill.operator.queue import Clock, WorkQueue
from tidemill.operator.workers.checkers import Checkers
from tidemill.operator.workers.workers import Workers
from tidemill.protocol import EXIT_CODE_ANNOTATION

# For one object's pass, so that a wide fan-out leaves the API server time for others.
_CALLS_AT_ONCE = 16
# The answers of RBAC, admission and quotas, which a repeat does not change.
REFUSED = (400, 403, 405, 413, 422)
_TRANSIENT = (401, 409, 429)
# Beyond its grace period, for a busy kubelet to stop a pod and report that.
_STOP_MARGIN = timedelta(seconds=30)
_MOST_LOG_BYTES = 4 * 1024 * 1024


class Actions:
    def __init__(
        self,
        client: Client,
        cache: Cache,
        queue: WorkQueue,
        clock: Clock,
        metrics: Metrics,
        workers: Workers,
        checkers: Checkers,
    ) -> None:
        self._client, self._cache, self._queue, self._clock = client, cache, queue, clock
        self._pruned_unstored = metrics.pruned_unstored
        self._workers, self._checkers = workers, checkers

    def release(self, owner_uid: str, followed: Collection[str] | None = None) -> None:
        """Forget what the owner's stored status no longer needs. Without `followed`, there is no such owner."""
        self._cache.jobs.release(owner_uid, followed)
        self._workers.release(owner_uid, followed)
        self._checkers.release(owner_uid, followed)

    async def carry_out(self, owner: StoredObject, actions: list[decision.Action]) -> None:
        remaining = iter(actions)
        # Runs are created one by one, so that each finds the one before it.
        if len(actions) <= 1 or any(isinstance(action, decision.CreateRun) for action in actions):
            await self._in_turn(owner, remaining)
            return
        lanes = (self._in_turn(owner, remaining) for _ in actions[:_CALLS_AT_ONCE])
        for error in await asyncio.gather(*lanes, return_exceptions=True):
            if isinstance(error, BaseException):
                raise error

    async def refresh(self, kind: Kind, namespace: str, name: str, known_uid: str | None = None) -> Json | None:
        """Bring the cache up to date on one object."""
        body = await self._client.get(kind, namespace, name)
        if body:
            self._cache.put(kind, body)
        if known_uid and (body is None or body["metadata"]["uid"] != known_uid):
            self._cache.delete(kind, known_uid, unseen=True)
        return body

    async def patch(self, stored: StoredObject, patch: Json) -> None:
        self._cache.put(stored.kind, await self._client.merge(stored.kind, stored.namespace, stored.name, patch))

    async def delete(self, kind: Kind, namespace: str, name: str, uid: str) -> None:
        await self._client.delete(kind, namespace, name, uid=uid)
        self._cache.delete(kind, uid)

    async def delete_job(self, deletion: decision.DeleteJob) -> None:
        job, unstored = deletion
        await self.delete(kinds.JOB, job.namespace, job.name, job.uid)
        self._pruned_unstored.labels(kinds.JOB.name).inc(unstored)

    async def _in_turn(self, owner: StoredObject, actions: Iterable[decision.Action]) -> None:
        """A refusal holds up only the actions of its own type: a Job that cannot be deleted keeps no task waiting."""
        refusals: dict[type, ApiError] = {}
        for action in actions:
            try:
                if type(action) not in refusals:
                    await self._carry_out(owner, action)
            except ApiError as error:
                if error.code not in REFUSED:
                    raise
                refusals[type(action)] = error
        if refusals:
            raise next(iter(refusals.values()))

    async def _carry_out(self, owner: StoredObject, action: decision.Action) -> None:
        match action:
            case decision.CreateJob(manifest):
                await self._create(kinds.JOB, owner, manifest)
            case decision.CreateRun(manifest):
                await self._create(kinds.RUN, owner, manifest)
            case decision.DeleteJob():
                await self.delete_job(action)
            case decision.DeleteRun(run, unstored):
                if await self._client.delete(
                    run.kind, run.namespace, run.name, resourceVersion=str(run.resource_version)
                ):
                    self._cache.delete(run.kind, run.uid)
                    self._pruned_unstored.labels(run.kind.name).inc(unstored)
            case decision.StopPod(pod):
                await self._stop(owner, pod)
            case decision.TellExit(pod):
                await self._tell_exit(owner, pod)
            case decision.Verify():
                await self._verify(owner, action)
            case decision.CheckEviction(name, pod):
                await self._read_evictions(owner, name, pod)
            case decision.ReadLog(name, pod, lines):
                await self._read_log(owner, name, pod, lines)
            case decision.CancelRun(run, request):
                cancel = {"action": "Cancel", "after": list(run.request_arrivals)}
                await self.patch(run, {"spec": {"requests": {request: cancel}}})
            case decision.AdoptPage(name):
                patch = {"metadata": {"ownerReferences": [owner.owner_reference()]}}
                page = await self._client.merge(kinds.REVISION, owner.namespace, name, patch)
                self._cache.put(kinds.REVISION, page)
            case decision.DeletePage(name, uid):
                await self.delete(kinds.REVISION, owner.namespace, name, uid)
            case decision.RemoveAnnotations(keys):
                await self.patch(owner, {"metadata": {"uid": owner.uid, "annotations": dict.fromkeys(keys)}})
            case AttachWorker() | DirectWorker() | ReadWorkerLog():
                self._workers.carry_out(owner, action)
            case StartCheck():
                self._checkers.start(owner, action)
            case _:
                assert_never(action)

    async def _create(self, kind: Kind, owner: StoredObject, manifest: Json) -> None:
        name = manifest["metadata"]["name"]
        attempt = self._cache.jobs.attempt(owner.uid, name)
        # An earlier refusal does not tell what became of this request, should it get no reply.
        attempt.refusal = None
        if attempt.was_absent:
            # A pass that only reads succeeds, so one before each repeat would reset the back-off.
            attempt.live_read = LiveRead(None, killed=False)
        try:
            body = await self._client.ensure(kind, owner.namespace, manifest)
        except ApiError as error:
            if error.code in _TRANSIENT:
                raise
            # The run may exist all the same: a 500 can follow a write, and a quota refuses even a repeated create.
            if kind is kinds.RUN and await self.refresh(kind, owner.namespace, name):
                return
            refusal = Refusal(error.code, str(error), self._clock())
        else:
            if kind is not kinds.JOB or controller_uid(body["metadata"]) == owner.uid:
                self._cache.put(kind, body)
                return
            refusal = Refusal(409, f"another Job has the name {name}", self._clock())
        self._cache.jobs.open_attempt(owner.uid, name).refusal = refusal
        self._queue.add(key_of(owner))

    async def _read_evictions(self, owner: StoredObject, name: str, pod: Pod) -> None:
        fields = f"involvedObject.uid={pod.uid},reason=Evicted"
        async for event in self._client.list(kinds.EVENT, owner.namespace, fields=fields):
            self._cache.put(kinds.EVENT, event)
        self._cache.jobs.open_attempt(owner.uid, name).evictions_read = True
        self._queue.add(key_of(owner))

    async def _read_log(self, owner: StoredObject, name: str, pod: Pod, lines: int) -> None:
        log: bytes | Refusal
        try:
            log = await self._client.log_tail(owner.namespace, pod.name, lines, _MOST_LOG_BYTES)
        except ApiError as error:
            if error.code in _TRANSIENT:
                raise
            log = Refusal(error.code, str(error), self._clock())
        self._cache.jobs.open_attempt(owner.uid, name).log = log
        self._queue.add(key_of(owner), urgent=True)

    async def _stop(self, owner: StoredObject, pod: Pod) -> None:
        overdue_at = self._clock() + pod.grace + _STOP_MARGIN
        patch = {"metadata": {"uid": pod.uid}, "spec": {"activeDeadlineSeconds": STOP_DEADLINE}}
        try:
            if not pod.stopping:
                self._cache.put(kinds.POD, await self._client.merge(kinds.POD, owner.namespace, pod.name, patch))
        except ApiError as error:
            if error.code != 404:
                self._cache.jobs.set_overdue(pod.uid, self._clock() if error.code in REFUSED else overdue_at)
                raise
            self._cache.delete(kinds.POD, pod.uid)
        self._cache.jobs.set_overdue(pod.uid, overdue_at)
        if not pod.overdue_at:
            self._queue.add(key_of(owner))

    async def _tell_exit(self, owner: StoredObject, pod: Pod) -> None:
        told = f"{pod.untold_exit_code} {int(self._clock().timestamp())}"
        patch = {"metadata": {"uid": pod.uid, "annotations": {EXIT_CODE_ANNOTATION: told}}}
        try:
            self._cache.put(kinds.POD, await self._client.merge(kinds.POD, owner.namespace, pod.name, patch))
        except ApiError as error:
            if error.code != 404:
                raise

    async def _verify(self, owner: StoredObject, asked: decision.Verify) -> None:
        namespace, name, uid = owner.namespace, asked.job_name, asked.job_uid
        await self.refresh(kinds.JOB, namespace, name, uid)
        async for pod in self._client.list(kinds.POD, namespace, labels=f"{names.WORKFLOW_LABEL},job-name={name}"):
            self._cache.put(kinds.POD, pod)
        killed = False
        job = self._cache.jobs.attempt(owner.uid, name).job
        if job is None and uid is None:
            # The Job controller's Event outlives a Job that was deleted.
            async for event in self._client.list(
                kinds.EVENT, namespace, fields=f"involvedObject.name={name},reason=SuccessfulCreate"
            ):
                job = Job(name, event["involvedObject"]["uid"], owner.uid, namespace, gone=True, had_pod=True)
                self._cache.jobs.put_job(job)
        elif job and job.result == "Complete" and all(pod.end_missed for pod in self._cache.jobs.pods_of(job.uid)):
            # A Job also completes when its pod is evicted and exits 0. Only the kubelet's Event tells.
            async for event in self._client.list(kinds.EVENT, namespace, fields="reason=Killing"):
                subject = event["involvedObject"]
                is_main = subject.get("fieldPath") == f"spec.containers{{{names.MAIN_CONTAINER}}}"
                killed = killed or (is_main and subject["name"].startswith(f"{name}-"))
        conclusive = asked.had_pod or job is None or job.gone or bool(job.result)
        self._cache.jobs.open_attempt(owner.uid, name).live_read = LiveRead(job.uid if job else uid, killed, conclusive)
        self._queue.add(key_of(owner))
