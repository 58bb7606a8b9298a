"""The shared checkers. Checks change nothing, so none is recorded: each run's passes ask a new leader for its own."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from tidemill.api import kinds
from tidemill.api.base import Json
from tidemill.api.limits import MAX_CHECKERS
from tidemill.engine.cluster.checks import CheckerName, ObservedCheck, StartCheck, checkers_owner
from tidemill.engine.cluster.decision import Effects
from tidemill.engine.cluster.observed import Job
from tidemill.engine.cluster.stored import StoredObject
from tidemill.engine.jobs.checker import (
    CheckerPlan,
    Demand,
    Fallback,
    ObservedChecker,
    checker_job,
    is_fresh_for,
    plan_checkers,
)
from tidemill.kube.client import Client
from tidemill.kube.errors import ApiError
from tidemill.operator.cache.objects import Cache, key_of
from tidemill.operator.queue import Clock, Key, WorkQueue
from tidemill.operator.workers.checker import Check, Checker
from tidemill.operator.workers.link import Link, in_background
from tidemill.runner.checker_protocol import Answer

# Another "not yet" only changes the display.
_PATIENCE = 1.0


@dataclass
class _Pod:
    checker: Checker
    link: Link | None = None
    task: asyncio.Task[None] | None = None

    def flush(self) -> None:
        if self.link:
            self.link.flush()

    def detach(self) -> None:
        if self.task:
            self.task.cancel()


@dataclass
class _Identity:
    key: Key
    idle_since: datetime
    pod: Json = field(default_factory=dict)
    checks: dict[str, Check] = field(default_factory=dict)
    ungiven: dict[str, Check] = field(default_factory=dict)
    pods: dict[CheckerName, _Pod] = field(default_factory=dict)
    serving: CheckerName | None = None
    fallback: Fallback | None = None
    obstacle: str = ""
    unserved_since: datetime | None = None
    last_create: datetime | None = None
    create_refused: str = ""


def checkers_key(job: Job) -> Key | None:
    """The key under which a checker's identity gets its passes."""
    name = CheckerName.parse(job.name)
    return Key(kinds.JOB, job.namespace, name.identity) if name else None


class Checkers:
    def __init__(self, client: Client, cache: Cache, queue: WorkQueue, clock: Clock) -> None:
        self._client, self._cache, self._queue, self._clock = client, cache, queue, clock
        self._identities: dict[Key, _Identity] = {}
        self._by_run: dict[str, dict[str, Check]] = {}
        self._with_room: dict[str, dict[Key, None]] = {}
        """By namespace, the identities that count against `MAX_CHECKERS`."""

    def observed(self, run_uid: str, id: str) -> ObservedCheck | None:
        check = self._by_run.get(run_uid, {}).get(id)
        return check.observed if check else None

    def start(self, run: StoredObject, order: StartCheck) -> None:
        identity = self._identity(Key(kinds.JOB, run.namespace, order.identity))
        identity.pod = identity.pod or order.pod
        observed = ObservedCheck(order.identity, obstacle=identity.obstacle)
        check = Check(order._replace(pod=identity.pod), key_of(run), self._clock(), observed)
        self._by_run.setdefault(run.uid, {})[order.id] = identity.checks[order.id] = identity.ungiven[order.id] = check
        self._queue.add(identity.key)
        self._wake(check)

    def release(self, run_uid: str, followed: Collection[str] | None = None) -> None:
        """Drop the checks that the run no longer follows."""
        checks = self._by_run.get(run_uid, {})
        for id in [id for id in checks if id not in (followed or ())]:
            check = checks.pop(id)
            identity = self._identities[Key(kinds.JOB, check.run.namespace, check.order.identity)]
            identity.checks.pop(id, None)
            identity.ungiven.pop(id, None)
            for pod in identity.pods.values():
                pod.checker.drop(id)
                pod.flush()
            if not identity.checks:
                identity.idle_since = self._clock()
                self._queue.add(identity.key)
        if not checks:
            self._by_run.pop(run_uid, None)

    def release_all(self) -> None:
        for identity in self._identities.values():
            for pod in identity.pods.values():
                pod.detach()
        self._identities, self._by_run, self._with_room = {}, {}, {}

    def reconsider(self, namespace: str) -> None:
        for key in self._with_room.get(namespace, ()):
            self._queue.add(key)

    async def reconcile(self, key: Key) -> None:
        """One pass over the checkers of an identity."""
        identity, effects = self._identity(key), Effects(self._clock())
        checkers = self._observe(identity)
        contention = self._cache.contention.get(key.namespace).values()
        plan = plan_checkers(self._demand(identity), checkers, identity.fallback, contention, effects)
        self._apply(identity, plan)
        self._queue.set_timer(key, effects.wake_at)
        if plan.create:
            await self._create(identity)
        for each in checkers:
            if each not in plan.keep and (job := each.seen.job) and not job.gone:
                await self._client.delete(kinds.JOB, key.namespace, job.name, uid=job.uid)
                self._cache.delete(kinds.JOB, job.uid)
        self._cache.jobs.release(checkers_owner(key.namespace, key.name))
        if not (identity.checks or identity.pods or identity.fallback):
            del self._identities[key]

    def _identity(self, key: Key) -> _Identity:
        return self._identities.get(key) or self._identities.setdefault(key, _Identity(key, self._clock()))

    def _observe(self, identity: _Identity) -> list[ObservedChecker]:
        owner, found = checkers_owner(identity.key.namespace, identity.key.name), []
        for job in self._cache.jobs.jobs_of(owner):
            if (name := CheckerName.parse(job.name)) and not job.gone:
                if name not in identity.pods:
                    identity.pods[name] = _Pod(
                        Checker(self._clock, self._answered, partial(self._queue.add, identity.key))
                    )
                known, seen = identity.pods[name].checker, self._cache.jobs.observed_attempt(owner, job.name, job.uid)
                found.append(
                    ObservedChecker(name, seen, known.known_since, known.has_answered, known.refusal, known.is_retired)
                )
        return sorted(found, key=lambda each: each.name)

    def _demand(self, identity: _Identity) -> Demand:
        others = self._with_room.get(identity.key.namespace, {})
        return Demand(
            identity.pod if identity.checks else None,
            max((check.began for check in identity.ungiven.values()), default=None),
            identity.idle_since,
            identity.unserved_since,
            identity.last_create,
            identity.create_refused,
            has_room=identity.key in others or len(others) < MAX_CHECKERS,
        )

    def _apply(self, identity: _Identity, plan: CheckerPlan) -> None:
        now = self._clock()
        identity.fallback, identity.create_refused = plan.fallback, ""
        obstacle = plan.fallback.cause if plan.fallback and now < plan.fallback.until else ""
        is_wanted = bool(identity.checks) and not obstacle
        identity.unserved_since = identity.unserved_since or now if is_wanted and not plan.serving else None
        self._set_room(identity.key, is_wanted or bool(plan.keep))
        self._hold(identity, plan.keep)
        serving = plan.serving.name if plan.serving else None
        if (serving, obstacle) != (identity.serving, identity.obstacle):
            self._hand_over(identity, serving, obstacle)
        if plan.serving:
            self._give(identity, plan.serving.name)
        if serving and plan.serving and plan.serving.refusal:
            # A sensor must not time out for want of an answer that could not come.
            for check in identity.checks.values():
                check.observed = check.observed._replace(given_at=None)
            identity.ungiven = dict(identity.checks)

    def _set_room(self, key: Key, takes_room: bool) -> None:
        taken = self._with_room.setdefault(key.namespace, {})
        taken[key] = None
        if not takes_room:
            del taken[key]
        if not taken:
            del self._with_room[key.namespace]

    def _hold(self, identity: _Identity, keep: list[ObservedChecker]) -> None:
        for name in identity.pods.keys() - {each.name for each in keep}:
            identity.pods.pop(name).detach()
        for each in keep:
            pod = identity.pods[each.name]
            if each.pod and each.pod.started_at and not pod.link:
                pod.link = Link(self._client, self._clock, identity.key.namespace, each.pod.name, pod.checker)
                pod.task = in_background(pod.link.hold(lambda: True))

    def _hand_over(self, identity: _Identity, serving: CheckerName | None, obstacle: str) -> None:
        """A checker that retires passes each cadence on. After one that was lost, every check is made at once."""
        before, now = identity.pods.get(identity.serving) if identity.serving else None, self._clock().timestamp()
        is_unbroken = serving and before and not before.checker.refusal
        for check in identity.checks.values():
            check.cadence = check.cadence.after(now) if check.cadence and is_unbroken else None
            given_at = check.observed.given_at if is_unbroken else None
            check.observed = check.observed._replace(obstacle=obstacle, given_at=given_at)
            if obstacle != identity.obstacle:
                self._wake(check)
        identity.serving, identity.obstacle, identity.ungiven = serving, obstacle, dict(identity.checks)
        for name, pod in identity.pods.items():
            if serving and name < serving:
                pod.checker.retire()
                pod.flush()

    def _give(self, identity: _Identity, name: CheckerName) -> None:
        pod = identity.pods[name]
        for id, check in list(identity.ungiven.items()):
            if check.observed.answer and check.observed.answer.ends_checks:
                del identity.ungiven[id]
            elif is_fresh_for(name, identity.pod, check.began) and not pod.checker.refusal:
                pod.checker.give(identity.ungiven.pop(id))
                if not check.observed.given_at:
                    check.observed = check.observed._replace(given_at=self._clock())
                    self._wake(check)
        pod.flush()

    async def _create(self, identity: _Identity) -> None:
        namespace, identity.last_create = identity.key.namespace, self._clock()
        job = checker_job(namespace, CheckerName(identity.last_create, identity.key.name), identity.pod)
        try:
            self._cache.put(kinds.JOB, await self._client.ensure(kinds.JOB, namespace, job))
        except ApiError as error:
            if error.code not in (400, 403, 413, 422):
                raise
            identity.create_refused = str(error)
        self._queue.add(identity.key)

    def _answered(self, check: Check, answer: Answer) -> None:
        earlier = check.observed.answer
        if not (earlier and earlier.ends_checks) and not answer.repeats(earlier):
            check.observed = check.observed._replace(answer=answer)
            self._wake(check)

    def _wake(self, check: Check) -> None:
        _, answer, _, obstacle = check.observed
        self._queue.add_within(check.run, 0 if obstacle or (answer and answer.ends_checks) else _PATIENCE)
