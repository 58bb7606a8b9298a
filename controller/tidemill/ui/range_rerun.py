"""Rerunning a range of dates from a page, as `tidemill rerun --from --to` does.

The page holds the runs that its preview listed, and hands in a few at a time. So nothing else is ever repeated, and a
server keeps no state that a restart or a second replica would lack.
"""

import asyncio
import shlex
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated

from pydantic import Field

from tidemill.api.base import Json, Model, ObjectName, Short
from tidemill.api.limits import MAX_TASKS
from tidemill.api.times import Time, format_time, parse_user_time
from tidemill.client import ranges
from tidemill.client.graph import Graph
from tidemill.client.history import BadDate, runs_between
from tidemill.client.ranges import Chooser, Repeat
from tidemill.client.repeating import AT_ONCE, ENDED, Repeater, runs_at_once
from tidemill.client.workflows import plan_of
from tidemill.engine.common.problems import Invalid, parse
from tidemill.kube.errors import KubeError
from tidemill.ui.backend import Backend

_MOST_RUNS = 2000
# Long enough to find that the runs wait for their past, and short enough for a proxy.
_CALL_SECONDS = 28
_Tasks = Annotated[list[Short], Field(max_length=MAX_TASKS)]


class _Choice(Model):
    first: Time
    last: Time
    tasks: _Tasks
    failed: bool
    latest: bool

    @property
    def request(self) -> Json:
        return {"action": "Rerun", "latest": self.latest, "failed": self.failed and bool(self.tasks)}


class _Run(Model):
    """A run as the preview saw it."""

    name: ObjectName
    uid: Short
    requests: dict[str, str]
    logical_date: Time
    tasks: _Tasks


class _Step(Model):
    choice: _Choice
    runs: Annotated[list[_Run], Field(min_length=1, max_length=AT_ONCE)]


async def foresee(backend: Backend, workflow: Json, body: object) -> Json:
    choice, cluster = parse(_Choice, body), backend.cluster_of(workflow)
    latest = Graph.of(plan_of(workflow)) if choice.latest else None
    try:
        async with aclosing(_runs(backend, workflow, choice)) as runs:
            repeats = await Chooser(cluster, choice.tasks, failed=choice.failed, latest=latest).choose(runs)
    except BadDate:
        raise Invalid.at(("last",), f"is before {choice.first}") from None
    if not repeats:
        raise KubeError("there is no run of these dates to repeat. A backfill runs intervals that have none")
    # Most runs repeat the same tasks, of which there may be thousands.
    lists = {tasks: at for at, tasks in enumerate(dict.fromkeys(tuple(each.tasks) for each in repeats))}
    return {
        "plan": ranges.describe(repeats, choice.tasks, failed=choice.failed),
        "atOnce": runs_at_once(workflow),
        "taskLists": list(lists),
        "runs": [
            {
                "name": each.name,
                "uid": each.run["status"]["identity"]["uid"],
                "requests": each.run["status"]["requests"],
                "logicalDate": format_time(each.date),
                "tasks": lists[tuple(each.tasks)],
                "phase": each.phase_before,
                "passedOver": each.passed_over,
            }
            for each in repeats
        ],
    }


async def _runs(backend: Backend, workflow: Json, choice: _Choice) -> AsyncGenerator[Json]:
    cluster, name, count = backend.cluster_of(workflow), workflow["metadata"]["name"], 0
    async with aclosing(runs_between(cluster, name, choice.first, choice.last, complete=True)) as runs:
        async for run in runs:
            if (count := count + 1) > _MOST_RUNS:
                dates = "--from", choice.first, "--to", choice.last
                flags = ["--failed"] * choice.failed + ["--latest"] * choice.latest
                command = shlex.join(
                    ("tidemill", "rerun", "-n", cluster.namespace, name, *choice.tasks, *dates, *flags)
                )
                raise KubeError(f"these dates have over {_MOST_RUNS:,} runs. Choose fewer, or run: {command}")
            yield run


async def step(backend: Backend, workflow: Json, body: object) -> Json:
    """Opens those of the runs that are as the preview saw them, and follows all until one has ended."""
    asked = parse(_Step, body)
    repeats = [
        Repeat(
            ranges.known_by(run.name, run.uid, run.requests), parse_user_time(run.logical_date), "", False, run.tasks
        )
        for run in asked.runs
    ]
    is_over, stopped = asyncio.Event(), None

    def changed(_: Repeat) -> None:
        states = {each.state for each in repeats}
        if states & ENDED and "Pending" not in states:
            is_over.set()

    cluster, name = backend.cluster_of(workflow), workflow["metadata"]["name"]
    repeater = Repeater(cluster, name, asked.choice.request, runs_at_once(workflow), changed)
    repeating, waiting = asyncio.create_task(repeater.repeat(repeats)), asyncio.create_task(is_over.wait())
    try:
        await asyncio.wait((repeating, waiting), timeout=_CALL_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        if repeating.done():
            repeating.result()
    except KubeError as error:
        stopped = str(error)
    finally:
        repeating.cancel()
        waiting.cancel()
        await asyncio.gather(repeating, waiting, return_exceptions=True)
    results = [{"state": each.state, "message": each.message, "hasEnded": each.state in ENDED} for each in repeats]
    return {"runs": results, "stopped": stopped}
