"""`--watch`: following a run or a backfill on a cluster to its end."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing
from functools import partial

import click

from tidemill.api.base import Json
from tidemill.api.kinds import BACKFILL, RUN, Kind
from tidemill.cli.board import UNSEEN
from tidemill.cli.output import note, print_data
from tidemill.cli.session import settings
from tidemill.client.cluster import Cluster
from tidemill.client.graph import Graph
from tidemill.client.runs import finished
from tidemill.client.watch import follow

_OPERATOR_SECONDS = 3


async def watch_run(cluster: Cluster, run: Json, graph: Graph) -> None:
    from tidemill.cli.progress import show_progress

    name = run["metadata"]["name"]
    await _watch(cluster, RUN, run, partial(show_progress, name, graph), f"tidemill cancel {name}")


async def watch_backfill(cluster: Cluster, backfill: Json) -> None:
    from tidemill.cli.progress import show_backfill

    stop = f"tidemill cancel backfill/{backfill['metadata']['name']}"
    await _watch(cluster, BACKFILL, backfill, show_backfill, stop)


async def _watch(cluster: Cluster, kind: Kind, found: Json, show: Callable[..., Awaitable[None]], stop: str) -> None:
    """Exits 1 unless it succeeds. With `-o`, progress goes to standard error and the finished object is printed."""
    form = settings().output
    unseen = asyncio.get_running_loop().call_later(_OPERATOR_SECONDS, note, UNSEEN)

    async def statuses() -> AsyncIterator[Json]:
        nonlocal found
        async with aclosing(follow(cluster, kind, found)) as changes:
            async for found in changes:
                if "status" in found:
                    unseen.cancel()
                    yield found["status"]
                if finished(found):
                    return

    try:
        await show(statuses(), err=form is not None)
    except asyncio.CancelledError:
        note(f"It goes on. To stop it: {stop} -n {cluster.namespace}")
        raise
    if form:
        print_data(found, form)
    raise click.exceptions.Exit(0 if found["status"]["phase"] == "Succeeded" else 1)
