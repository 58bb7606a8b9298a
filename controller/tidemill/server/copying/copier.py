"""The watches of runs and pods, and which pod is whose."""

import asyncio
import logging
import sys
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import aclosing, suppress
from functools import partial

import orjson

from tidemill.api import kinds, limits, names
from tidemill.api.base import Json
from tidemill.api.kinds import Kind
from tidemill.api.notify import CALLBACK_PREFIX
from tidemill.engine.cluster.adoption import is_half_restored
from tidemill.kube.errors import KubeError
from tidemill.kube.watch import Changed, Listed, list_and_watch
from tidemill.server.copying.context import Context
from tidemill.server.copying.pod_copy import PodCopy
from tidemill.server.copying.run_copy import PODS_LAG, RunCopy
from tidemill.server.copying.run_logs import Abandon
from tidemill.server.copying.task_pod import TaskPod
from tidemill.server.restore import restore_run
from tidemill.store.records import WORKER, Attempt, RunFilter, identity_of
from tidemill.store.store import NamespaceStore

log = logging.getLogger(__name__)

_Label = tuple[str, str]
"""A namespace, and the label of a run's name."""
# How long a deleted run's pods may still come to light.
_REMEMBERED_FOR = 120.0
# What a deleted run or pod costs in memory besides its body.
_OVERHEAD_BYTES = 8 << 10
_BACKLOG_AT_ONCE = 32


class Copier:
    def __init__(self, context: Context, namespaces: tuple[str, ...]) -> None:
        self._context = context
        self._unlisted = {(kind, each) for kind in (kinds.RUN, kinds.POD) for each in namespaces or (None,)}
        self._runs: dict[str, RunCopy] = {}
        self._by_label: defaultdict[_Label, list[RunCopy]] = defaultdict(list)
        """Also the runs that were just deleted."""
        self._first_uids: defaultdict[str, dict[str, str]] = defaultdict(dict)
        """By namespace: each live run's UID, by its first."""
        self._deletions: dict[_Label, asyncio.Task[None]] = {}
        self._namespace_of: dict[str, str] = {}
        """Of every pod that the watch has shown. It is also in one of the next three, unless it needs nothing more."""
        self._unclaimed: defaultdict[_Label, dict[str, TaskPod]] = defaultdict(dict)
        self._copies: dict[str, tuple[PodCopy, Abandon]] = {}
        self._passed_over: set[str] = set()
        """Pods that had ended when they were first seen, in a run that had no work left. Its mark looks for them."""
        self._backlog: list[RunCopy] = []
        """The runs that had no work left when the server started."""
        self._deleted_bytes = 0
        self._held_for_pod: dict[str, int] = {}

    async def watch_forever(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for kind, namespace in self._unlisted:
                tasks.create_task(self._watch(kind, namespace))
            await self._context.synced.wait()
            await self._work_off_backlog()

    def is_live(self, namespace: str, first_uid: str) -> bool:
        return first_uid in self._first_uids.get(namespace, ())

    def is_unfinished(self, namespace: str, first_uid: str) -> bool:
        uid = self._first_uids.get(namespace, {}).get(first_uid)
        return uid is not None and not self._runs[uid].facts.is_finished

    def revisions_in_use(self, namespace: str) -> Iterable[str]:
        return {
            name for uid in self._first_uids.get(namespace, {}).values() for name in self._runs[uid].facts.revisions
        }

    def namespaces(self) -> list[str]:
        """Those that have runs."""
        return list(self._first_uids)

    async def _work_off_backlog(self) -> None:
        """A few runs at a time, the unmarked first. Those that take long, as for a lost node, go on by themselves."""
        self._backlog.sort(key=lambda run: not run.facts.is_marked)
        begun = set[asyncio.Task[None]]()
        while self._backlog:
            if task := self._backlog.pop().look():
                begun.add(task)
            if len(begun) >= _BACKLOG_AT_ONCE:
                done, unfinished = await asyncio.wait(begun, timeout=PODS_LAG, return_when=asyncio.FIRST_COMPLETED)
                begun = unfinished if done else set()

    async def _watch(self, kind: Kind, namespace: str | None) -> None:
        path, labels = kind.path(namespace), names.RUN_LABEL if kind is kinds.POD else ""
        take, sweep = (self._take_pod, self._sweep_pods) if kind is kinds.POD else (self._take_run, self._sweep_runs)
        # The pods of finished runs need not be kept, so the runs are listed first.
        while kind is kinds.POD and (kinds.RUN, namespace) in self._unlisted:
            await asyncio.sleep(0.02)
        report = partial(self._context.health.note_watch, path)
        try:
            async for news in list_and_watch(self._context.transport, path, report, labels):
                if isinstance(news, Listed):
                    sweep(namespace, news.uids)
                    self._unlisted.discard((kind, namespace))
                    if not self._unlisted:
                        self._context.synced.set()
                    continue
                for body, deleted in (
                    news.events if isinstance(news, Changed) else ((each, False) for each in news.items)
                ):
                    try:
                        take(body, deleted)
                    except Exception:
                        log.exception("could not read the %s %s", kind.name, body["metadata"]["name"])
        finally:
            self._context.health.note(path, None)

    def _take_run(self, body: Json, deleted: bool) -> None:
        if run := self._runs.get(body["metadata"]["uid"]):
            self._unindex(run)
            run.update(body)
        else:
            run = self._add_run(body)
            self._runs[run.uid] = run
            if run.facts.mark and not self._context.synced.is_set():
                self._backlog.append(run)
            else:
                run.look(after=self._deletions.get(_label_of(run)))
            if is_half_restored(body) and not self._context.synced.is_set():
                self._context.start(self._finish_restore(run), f"the run {run.namespace}/{run.name}")
        self._first_uids[run.namespace][run.facts.first_uid] = run.uid
        self._claim_pods_of(run)
        if deleted:
            self._delete_run(run, body)

    def _add_run(self, body: Json) -> RunCopy:
        run = RunCopy(self._context, body, self._knows_pods_of)
        self._by_label[_label_of(run)].append(run)
        self._context.metrics.expect(run.namespace)
        return run

    def _unindex(self, run: RunCopy) -> None:
        of_namespace = self._first_uids[run.namespace]
        if of_namespace.get(run.facts.first_uid) == run.uid:
            del of_namespace[run.facts.first_uid]
        if not of_namespace:
            del self._first_uids[run.namespace]

    def _delete_run(self, run: RunCopy, body: Json | None) -> None:
        self._unindex(run)
        self._runs.pop(run.uid, None)
        label, facts, run.is_deleted = _label_of(run), run.facts, True
        packed = body and facts.has_status and not facts.is_marked and zlib.compress(orjson.dumps(body), 1)
        size = len(packed or b"") + _OVERHEAD_BYTES
        if facts.is_marked or facts.needs_no_copy or not facts.has_status or not self._hold(size):
            if packed and not facts.needs_no_copy:
                log.warning("the deleted run %s/%s is not stored: too many wait for the store", run.namespace, run.name)
                self._context.metrics.runs_lost.labels(run.namespace).inc()
            self._forget_run(run)
            return
        self._deletions[label] = task = run.delete(packed or None)

        def stored(_: object) -> None:
            self._deleted_bytes -= size
            if self._deletions.get(label) is task:
                del self._deletions[label]
            asyncio.get_running_loop().call_later(_REMEMBERED_FOR, self._forget_run, run)

        task.add_done_callback(stored)

    def _hold(self, size: int) -> bool:
        """What was deleted is now only in memory, which a store that stays down must not exhaust."""
        if has_room := self._deleted_bytes + size <= limits.MAX_DELETED_BYTES:
            self._deleted_bytes += size
        return has_room

    def _forget_run(self, run: RunCopy) -> None:
        self._by_label[label := _label_of(run)].remove(run)
        if not self._by_label[label]:
            del self._by_label[label]

    def _sweep_runs(self, namespace: str | None, listed: set[str]) -> None:
        for run in [run for run in self._runs.values() if namespace in (None, run.namespace) and run.uid not in listed]:
            self._delete_run(run, None)
        if (kinds.RUN, namespace) in self._unlisted:
            self._context.start(self._end_vanished_runs(namespace), "the runs that were deleted")

    async def _end_vanished_runs(self, scope: str | None) -> None:
        """End the stored runs that were deleted in mid-flight while no server was watching."""
        context = self._context
        for name, uid in await context.health.with_store(context.store.namespaces):
            if scope in (None, name):
                vanished = partial(self._vanished_from, name, context.store.stored_namespace(name, uid))
                for body in await context.health.with_store(vanished) if context.namespaces.uid_of(name) == uid else ():
                    metadata = body["metadata"]
                    known = self._by_label.get((name, names.label_value(metadata["name"])), ())
                    if all(run.uid != metadata["uid"] for run in known):
                        self._delete_run(run := self._add_run(body), None)
                        self._claim_pods_of(run)

    async def _vanished_from(self, namespace: str, store: NamespaceStore) -> list[Json]:
        async with aclosing(store.runs(RunFilter(phases=("Queued", "Running")))) as runs:
            return [run async for _, run in runs if not self.is_live(namespace, identity_of(run)["uid"])]

    async def _finish_restore(self, run: RunCopy) -> None:
        """A server died while it was bringing this run back."""
        if uid := self._context.namespaces.uid_of(run.namespace):
            with suppress(KubeError):
                store = self._context.store.namespace(run.namespace, uid)
                await restore_run(self._context.api, run.namespace, store, run.name, None)

    def _take_pod(self, body: Json, deleted: bool) -> None:
        metadata = body["metadata"]
        uid, label = metadata["uid"], (metadata["namespace"], metadata["labels"].get(names.RUN_LABEL, ""))
        earlier = self._copies[uid][0].pod if uid in self._copies else self._unclaimed.get(label, {}).get(uid)
        is_new = uid not in self._namespace_of
        self._namespace_of[uid] = sys.intern(label[0])
        if (is_new or earlier) and (pod := TaskPod.of(body)):
            if is_new and pod.has_ended and any(run.facts.mark for run, _, _ in self._owners(pod)):
                self._passed_over.add(uid)
            else:
                self._put_pod(pod.after(earlier) if earlier else pod)
        if deleted:
            self._delete_pod(uid, label)

    def _put_pod(self, pod: TaskPod) -> None:
        if pod.uid in self._copies:
            self._copies[pod.uid][0].update(pod)
        else:
            self._unclaimed[pod.namespace, pod.run_label][pod.uid] = pod
            self._claim(pod)

    def _claim_pods_of(self, run: RunCopy) -> None:
        for pod in list(self._unclaimed.get(_label_of(run), {}).values()):
            self._claim(pod)

    def _claim(self, pod: TaskPod) -> None:
        """Start on a pod that has something to store, once its run is known."""
        for run, task, check in self._owners(pod) if pod.container or pod.has_ended else ():
            self._drop_unclaimed(pod)
            attempt = Attempt(run.facts.first_uid, task, pod.map_index, pod.attempt)
            self._copies[pod.uid] = run.logs.add(attempt, pod, check, self._copied)

    def _owners(self, pod: TaskPod) -> Iterator[tuple[RunCopy, str, int]]:
        """The run whose Job made the pod, if that is known, with the task and the check."""
        for run in self._by_label.get((pod.namespace, pod.run_label), ()):
            if pod.is_worker_of(run.name, run.uid):
                yield run, WORKER, 0
                return
            # The last status that is known of a deleted run may not have reached the task.
            may_lack = run.is_deleted or run.facts.has_pages or pod.task_label.startswith(CALLBACK_PREFIX)
            task = run.facts.tasks.get(pod.task_label, pod.task_label if may_lack else None)
            if task and (check := pod.check_in(run.name, run.uid, task)) is not None:
                yield run, task, check
                return

    def _copied(self, uid: str) -> None:
        del self._copies[uid]
        self._deleted_bytes -= self._held_for_pod.pop(uid, 0)

    def _drop_unclaimed(self, pod: TaskPod) -> None:
        label = pod.namespace, pod.run_label
        self._unclaimed[label].pop(pod.uid, None)
        if not self._unclaimed[label]:
            del self._unclaimed[label]

    def _delete_pod(self, uid: str, label: _Label | None) -> None:
        del self._namespace_of[uid]
        self._passed_over.discard(uid)
        places = self._unclaimed.values() if label is None else [self._unclaimed.get(label, {})]
        pod = (
            self._copies[uid][0].pod
            if uid in self._copies
            else next((each[uid] for each in places if uid in each), None)
        )
        if pod:
            self._put_pod(pod.gone())
            self._drop_unclaimed(pod)
        if pod and uid in self._copies:
            if self._hold(size := len(pod.packed) + _OVERHEAD_BYTES):
                self._held_for_pod[uid] = size
            else:
                _, abandon = self._copies[uid]
                abandon()

    def _sweep_pods(self, namespace: str | None, listed: set[str]) -> None:
        for uid in [uid for uid, at in self._namespace_of.items() if namespace in (None, at) and uid not in listed]:
            self._delete_pod(uid, None)

    async def _knows_pods_of(self, run: RunCopy) -> bool:
        """Whether the watch has shown each of the run's pods as far as it matters. It may be behind that of runs."""
        label, knows_all = _label_of(run), True
        async for body in self._context.api.list(kinds.POD, run.namespace, labels=f"{names.RUN_LABEL}={label[1]}"):
            uid = body["metadata"]["uid"]
            if uid in self._passed_over and (pod := TaskPod.of(body)):
                self._passed_over.remove(uid)
                self._put_pod(pod)
            waiting = self._unclaimed.get(label, {}).get(uid)
            if uid not in self._namespace_of or (
                waiting and waiting.version < int(body["metadata"]["resourceVersion"])
            ):
                knows_all = False
        return knows_all


def _label_of(run: RunCopy) -> _Label:
    return run.namespace, names.label_value(run.name)
