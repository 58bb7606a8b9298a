"""What the commands that use a cluster share."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import cache, wraps
from typing import Any, TypeVar

import click

from tidemill.cli import options
from tidemill.cli.output import note
from tidemill.client.cluster import Cluster, connect

T = TypeVar("T")


def on_cluster(command: Callable[..., Awaitable[None]]) -> Callable[..., None]:
    """Give an async command `--context` and `-n`, and a `Cluster` as its first argument."""

    @options.context
    @options.namespace
    @wraps(command)
    def run(**arguments: Any) -> None:
        asyncio.run(connected(lambda cluster: command(cluster, **arguments)))

    return run


async def connected(work: Callable[[Cluster], Awaitable[T]]) -> T:
    async with connect(settings().context, settings().namespace) as cluster:
        # Each warning is given once.
        warn = cache(lambda message: note(f"Warning: {message}"))
        return await work(replace(cluster, warn=warn, note=settings().note))


def settings() -> options.Settings:
    return click.get_current_context().ensure_object(options.Settings)
