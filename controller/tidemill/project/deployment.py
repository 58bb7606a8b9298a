"""Bringing a namespace in line with a project's objects."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, field, replace
from typing import TypeVar

from tidemill.api.base import Json
from tidemill.api.kinds import DATASET, WORKFLOW, Kind
from tidemill.api.names import PROJECT_LABEL, digest
from tidemill.api.reasons import Reason
from tidemill.client.cluster import Cluster
from tidemill.client.signing import sign_change
from tidemill.client.watch import watch
from tidemill.client.workflows import plan_of
from tidemill.engine.common.problems import Invalid
from tidemill.engine.common.status import find_condition
from tidemill.engine.compile.compile import compile_workflow
from tidemill.kube.errors import ApiError, KubeError
from tidemill.project import definitions
from tidemill.project.changes import (
    KINDS,
    SHARED_KINDS,
    Change,
    Record,
    canonical,
    change_for,
    is_same,
    project_of,
    shared_by,
)
from tidemill.project.errors import ProjectError
from tidemill.project.project import Project
from tidemill.text import some

T = TypeVar("T")
R = TypeVar("R")
Key = tuple[Kind, str]
# A run or a Backfill is history, and is never pruned.
_PRUNED_KINDS = (WORKFLOW, *SHARED_KINDS)
_CALLS_AT_ONCE = 8
_LEFT_OVER = "the project no longer defines it; --prune removes it"


@dataclass
class Deployment:
    cluster: Cluster
    project: Project
    found: definitions.Definitions
    take_over: bool = False
    trusts_name: bool = False
    """The user gave the project's name, so all that bears it is the project's."""
    amend: Callable[[Change], None] = lambda change: None
    """Edits what is wanted of an object, where that depends on the live one."""
    changes: list[Change] = field(default_factory=list)

    async def plan(self, objects: Sequence[tuple[str, Json]], *, prune: bool) -> None:
        """For objects with the names of their files. Raises `ProjectError` if the cluster would refuse any change."""
        wanted = {(KINDS[body["kind"]], body["metadata"]["name"]): (source, body) for source, body in objects}
        live = await self._live(wanted)
        own = {key: each for key, each in live.items() if project_of(each) == self.project.name}
        origins = [Record.of(each).origin for key, each in own.items() if key in wanted and key[0] is WORKFLOW]
        origins.append(digest(socket.gethostname(), self.project.root))
        refusals = []
        for key in sorted(wanted, key=lambda key: list(KINDS).index(key[0].name)):
            (source, body), last = wanted[key], Record.of(own.get(key))
            if key[0] in SHARED_KINDS and last.source and (self.project.root / last.source).is_file():
                # Several files may declare it, and deploying one of them must not change it back and forth.
                source = last.source
            is_dag = (key[0].name, key[1]) in self.found.of_dags
            change = change_for(body, live.get(key), self.project.name, source, last.origin or origins[0], is_dag)
            self.amend(change)
            if change.live and change.wanted:
                change.action = "unchanged" if is_same(change.live, change.wanted) else "changed"
            if key in live and key not in own:
                refusals += self._claim(change)
            self.changes.append(change)
        left = [Change(*key, "removed", each) for key, each in own.items() if key not in wanted]
        self.changes += await self._judged(
            [each for each in left if self.project.covers(Record.of(each.live).source)], origins, prune
        )
        refusals += filter(None, await _each(self._refusal, self.changes))
        if refusals:
            error = ProjectError("nothing was applied, because:")
            for refusal in refusals:
                error.add_note(refusal)
            raise error

    async def apply(self, done: Callable[[Change], None]) -> None:
        """What a workflow needs is there before it, and goes after it."""

        async def write(change: Change) -> KubeError | None:
            try:
                if change.wanted:
                    signatures = await sign_change(self.cluster, change.kind, change.live, change.wanted)
                    change.wanted["metadata"]["annotations"] |= signatures
                change.live = await self._write(change, {})
            except KubeError as error:
                return KubeError(f"{change} could not be {change.action}: {error}. Deploy again to finish")
            done(change)
            return None

        steps = [(kind, ("added", "changed")) for kind in KINDS.values()]
        for kind, actions in (*steps, *((kind, ("removed",)) for kind in _PRUNED_KINDS)):
            due = [each for each in self.changes if each.kind is kind and each.action in actions]
            if failure := next(filter(None, await _each(write, due)), None):
                raise failure

    async def not_ready(self, seconds: float) -> dict[str, str]:
        """Wait for the operator's word on each workflow. Gives those that are not ready, with the cause."""
        workflows = {
            each.name: each.live for each in self.changes if each.kind is WORKFLOW and each.wanted and each.live
        }
        causes = dict.fromkeys(workflows, "no operator has looked at it in time; run `tidemill doctor`")
        waiting = set(workflows)

        async def judge(name: str, live: Json) -> None:
            status = live.get("status") or {}
            ready = find_condition(status, "Ready")
            if not ready or status.get("observedGeneration", 0) < workflows[name]["metadata"]["generation"]:
                return
            causes[name] = "" if ready["status"] == "True" else ready.get("message") or ready["reason"]
            # The operator's watch may have yet to bring a Dataset that exists.
            if ready["reason"] != Reason.DATASET_NOT_FOUND or not await self._has_datasets(live):
                waiting.remove(name)

        for name, live in workflows.items():
            await judge(name, live)
        if waiting:
            with suppress(TimeoutError):
                async with (
                    asyncio.timeout(seconds),
                    aclosing(watch(self.cluster, WORKFLOW, labels=self._label)) as news,
                ):
                    async for objects in news:
                        for name in waiting & objects.keys():
                            await judge(name, objects[name])
                        if not waiting:
                            break
        return {name: cause for name, cause in causes.items() if cause}

    @property
    def _label(self) -> str:
        return f"{PROJECT_LABEL}={self.project.name}"

    async def _has_datasets(self, workflow: Json) -> bool:
        return all(await _each(lambda name: self.cluster.find(DATASET, name), plan_of(workflow).datasets))

    async def _live(self, wanted: Iterable[Key]) -> dict[Key, Json]:
        """The project's objects, and any others that have a wanted name."""
        lists = await _each(lambda kind: self.cluster.all(kind, labels=self._label), _PRUNED_KINDS)
        live = {
            (kind, each["metadata"]["name"]): each
            for kind, found in zip(_PRUNED_KINDS, lists, strict=True)
            for each in found
        }
        others = [key for key in wanted if key not in live]
        found = await _each(lambda key: self.cluster.find(*key), others)
        return live | {key: each for key, each in zip(others, found, strict=True) if each}

    def _claim(self, change: Change) -> list[str]:
        """For an object that is not the project's. Projects share a Dataset or a Pool on which they agree."""
        assert change.live and change.wanted
        owner, spec = project_of(change.live), change.wanted["spec"]
        whose = f"belongs to the project {owner}" if owner else "exists, and no project deployed it"
        if self.take_over:
            change.reason = f"taken over from the project {owner}" if owner else "taken over"
            return []
        change.action = "unchanged"
        if change.kind is not WORKFLOW and canonical(spec) in (b"{}", canonical(change.live.get("spec"))):
            return []
        return [f"{change} {whose}. Rename yours, or give --take-over"]

    async def _judged(self, left: list[Change], origins: list[str], prune: bool) -> list[Change]:
        """The objects that this deployment lacks, less those that the project has elsewhere."""
        found = self.found
        if left and self.project.whole and self.project.scope != self.project.root:
            found = definitions.read(replace(self.project, scope=self.project.root))
            if self.found.of_dags or self.found.refused:
                found.dag_files, found.refused = self.found.dag_files, self.found.refused
            elsewhere = {(each.kind, each.metadata("name")) for each in found.manifests}
            left = [each for each in left if (each.kind.name, each.name) not in elsewhere]
        for change in left:
            change.reason = self._why_kept(Record.of(change.live), found, origins) or ("" if prune else _LEFT_OVER)
            change.action = "kept" if change.reason else "removed"
        if shared := [each for each in left if each.kind in SHARED_KINDS and each.action == "removed"]:
            users = await self._users(
                {each.name for each in left if each.kind is WORKFLOW and each.action == "removed"}
            )
            for change in shared:
                if names := users.get((change.kind, change.name)):
                    change.action, change.reason = "kept", f"it is used by {some(names)}"
        return left

    def _why_kept(self, last: Record, found: definitions.Definitions, origins: list[str]) -> str | None:
        """Only what the project surely had, and surely has no more, may be removed."""
        name, file = self.project.name, self.project.root / last.source
        if last.origin not in origins and not self.trusts_name:
            return f"another folder deployed it as {name}; if that is this project too, give --project {name}"
        if any(each.severity == "error" for each in found.findings):
            return "the rest of the project, which may define it, has errors"
        if found.refused:
            return "a DAG file that may define it has errors"
        if found.dag_files and last.is_dag:
            return f"it may be in DAG files that were not read, such as {found.dag_files[0]}"
        unread = found.tree and (last.source in found.unread or last.source not in found.tree.files)
        return (
            f"its file {last.source} was not read" if unread and file != self.project.scope and file.exists() else None
        )

    async def _users(self, removed: set[str]) -> dict[Key, list[str]]:
        """The workflows that will need each Dataset and Pool, whichever project they are of."""
        workflows = {each["metadata"]["name"]: each for each in await self.cluster.all(WORKFLOW)}
        for change in self.changes:
            if change.kind is WORKFLOW and change.wanted:
                workflows[change.name] = change.wanted
        users: dict[Key, list[str]] = {}
        for name in sorted(workflows.keys() - removed):
            with suppress(Invalid):
                for key in shared_by(compile_workflow(workflows[name]["spec"])):
                    users.setdefault(key, []).append(name)
        return users

    async def _refusal(self, change: Change) -> str | None:
        """The API server's dry run checks the schema, the user's rights and the admission policies."""
        if change.action in ("unchanged", "kept"):
            return None
        try:
            result = await self._write(change, {"dryRun": "All"})
        except ApiError as error:
            if error.code == 401:
                raise
            return f"{change}: {error}"
        if change.action == "changed":
            # The API server drops some nulls and respells some numbers, so only its result shows a real change.
            assert change.live and change.wanted
            if is_same(change.live, result):
                change.action = "unchanged"
            change.wanted["spec"] = result.get("spec") or {}
        return None

    async def _write(self, change: Change, query: dict[str, str]) -> Json:
        request, kind, namespace = self.cluster.transport.request, change.kind, self.cluster.namespace
        if change.wanted is None:
            assert change.live
            options = {"propagationPolicy": "Background", "preconditions": {"uid": change.live["metadata"]["uid"]}}
            # A deletion that has a body ignores its query.
            return await request(
                "DELETE",
                kind.path(namespace, change.name),
                None,
                options | {key: [value] for key, value in query.items()},
            )
        query = query | {"fieldValidation": "Strict", "fieldManager": "tidemill-deploy"}
        if change.live:
            return await request("PATCH", kind.path(namespace, change.name), query, change.patch())
        return await request(
            "POST", kind.path(namespace), query, {"apiVersion": kind.api_version, "kind": kind.name, **change.wanted}
        )


async def _each(call: Callable[[T], Awaitable[R]], items: Iterable[T]) -> list[R]:
    turns = asyncio.Semaphore(_CALLS_AT_ONCE)

    async def in_turn(item: T) -> R:
        async with turns:
            return await call(item)

    return await asyncio.gather(*map(in_turn, items))
