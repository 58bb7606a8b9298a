"""Repeating the runs of a range, oldest first and a few at a time, and following each to its end."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import aclosing

from tidemill.api.base import Json
from tidemill.api.kinds import RUN
from tidemill.api.reasons import Reason
from tidemill.api.run import FINISHED
from tidemill.client.cluster import Cluster
from tidemill.client.ranges import Repeat
from tidemill.client.requests import Overtaken, ask
from tidemill.client.runs import finished, list_runs, phase_of
from tidemill.client.server import ServerUnavailable
from tidemill.client.stored import first_uid, stored_run
from tidemill.client.watch import follow
from tidemill.engine.cluster.request_order import arrivals
from tidemill.kube.errors import ApiError, KubeError, NotFound, Unreachable

# Long enough for the server's pod to be replaced.
_PATIENCE_SECONDS, _PAUSE_SECONDS = 120, 3
_STILL_SECONDS = 10
AT_ONCE = 4
ENDED = FINISHED | {"Refused"}


class Stopped(KubeError):
    """Going on would be of no use."""


def runs_at_once(workflow: Json, wanted: int | None = None) -> int:
    most = wanted or AT_ONCE
    return min(most, int(workflow["spec"].get("maxActiveRuns", most)))


class Repeater:
    def __init__(
        self, cluster: Cluster, workflow: str, request: Json, at_once: int, changed: Callable[[Repeat], None]
    ) -> None:
        self._cluster, self._workflow, self._request = cluster, workflow, request
        self._at_once, self._changed = at_once, changed
        self._active: dict[asyncio.Task[None], Repeat] = {}

    async def repeat(self, repeats: Iterable[Repeat]) -> None:
        """If it raises or is cancelled, the runs that it has opened go on, and the others are as they were."""
        try:
            for repeat in repeats:
                # Two runs of one date may write the same data.
                while len(self._active) >= self._at_once or repeat.date in {
                    each.date for each in self._active.values()
                }:
                    await self._next_end()
                # One at a time, so that with dependsOnPast each finds the one before it open.
                if live := await self._open(repeat):
                    self._active[asyncio.create_task(self._follow(repeat, live))] = repeat
            while self._active:
                await self._next_end()
        finally:
            for task in self._active:
                task.cancel()
            await asyncio.gather(*self._active, return_exceptions=True)

    async def _open(self, repeat: Repeat) -> Json | None:
        """The live run, unless it was refused."""
        request = self._request | ({"tasks": list(repeat.tasks)} if repeat.tasks else {})
        clock = asyncio.get_running_loop().time
        deadline = clock() + _PATIENCE_SECONDS
        while True:
            try:
                answered = await ask(self._cluster, repeat.run, request, only_as_seen=True)
                break
            except Overtaken as overtaken:
                return self._show(repeat, overtaken.run)
            except (ServerUnavailable, Unreachable) as error:
                if clock() > deadline:
                    raise
                self._set(repeat, "Pending", f"trying again: {error}")
                await asyncio.sleep(_PAUSE_SECONDS)
            except (ApiError, NotFound) as error:
                if isinstance(error, ApiError) and error.code not in (409, 422):
                    raise
                self._set(repeat, "Refused", str(error))
                return None
        if answered is None:
            self._set(repeat, "Queued", "")
            raise Stopped(f"no answer yet (is an operator running?); the request stays on {repeat.name}")
        if answered.answer == "Done":
            return self._show(repeat, answered.run)
        self._set(repeat, "Refused", answered.answer.removeprefix("Refused: "))
        return None

    async def _follow(self, repeat: Repeat, run: Json) -> None:
        try:
            async with aclosing(follow(self._cluster, RUN, run)) as changes:
                async for current in changes:
                    if _has_ended(self._show(repeat, current)):
                        return
        except NotFound:
            # A run may end and be pruned between two looks.
            stored = await stored_run(self._cluster, repeat.name, first_uid(run))
            if stored and _has_ended(stored) and stored["metadata"]["uid"] == run["metadata"]["uid"]:
                self._show(repeat, stored)
            else:
                self._set(repeat, "Cancelled", "it was deleted before it was seen to end")

    async def _next_end(self) -> None:
        """Raises `Stopped` if the runs wait for a past that nothing is going to mend."""
        held: list[Json] = []
        while not (
            ended := (await asyncio.wait(self._active, timeout=_STILL_SECONDS, return_when="FIRST_COMPLETED"))[0]
        ):
            before, held = held, await self._held_by_the_past()
            if held and held == before:
                name, message = held[0]["metadata"]["name"], held[0]["status"].get("message", "")
                raise Stopped(f"{name} waits for its past, and later runs would too: {message}")
        for task in ended:
            del self._active[task]
            task.result()

    async def _held_by_the_past(self) -> list[Json]:
        """The workflow's unfinished runs, if all of them wait for dependsOnPast."""
        if any(each.reason != Reason.DEPENDS_ON_PAST for each in self._active.values()):
            return []
        runs = [run for run in await list_runs(self._cluster, self._workflow) if not finished(run)]
        runs = [run for run in runs if run.get("status", {}).get("reason") != Reason.FUTURE_DATE]
        if any(run.get("status", {}).get("reason") != Reason.DEPENDS_ON_PAST for run in runs):
            return []
        return sorted(runs, key=lambda run: run["status"]["logicalDate"])

    def _show(self, repeat: Repeat, run: Json) -> Json:
        status = {} if finished(run) and not _has_ended(run) else run.get("status", {})
        repeat.reason = status.get("reason", "")
        self._set(repeat, phase_of({"status": status}), status.get("message", ""))
        return run

    def _set(self, repeat: Repeat, state: str, message: str) -> None:
        if (state, message) != (repeat.state, repeat.message):
            repeat.state, repeat.message = state, message
            self._changed(repeat)


def _has_ended(run: Json) -> bool:
    return finished(run) and not arrivals(run)
