"""Arguments whose values a shell can complete from the cluster."""

from collections.abc import Awaitable, Callable, Iterable
from typing import TYPE_CHECKING

import click

from tidemill.api.kinds import DATASET, RUN, WORKFLOW, Kind
from tidemill.cli.options import Settings
from tidemill.kube.errors import KubeError

if TYPE_CHECKING:
    from tidemill.client.cluster import Cluster

Completer = Callable[[click.Context, click.Parameter, str], list[str]]
_PATIENCE_SECONDS = 3


def _completer(find: Callable[["Cluster", click.Context, str], Awaitable[Iterable[str]]]) -> Completer:
    def complete(ctx: click.Context, param: click.Parameter, typed: str) -> list[str]:
        import asyncio

        from tidemill.client.cluster import connect

        async def ask() -> Iterable[str]:
            settings = ctx.ensure_object(Settings)
            async with asyncio.timeout(_PATIENCE_SECONDS), connect(settings.context, settings.namespace) as cluster:
                return await find(cluster, ctx, typed)

        try:
            return [name for name in asyncio.run(ask()) if name.startswith(typed)]
        except (KubeError, TimeoutError):
            # A message would garble the line that is being typed.
            return []

    return complete


def _names(*kinds: Kind) -> Completer:
    async def find(cluster: "Cluster", ctx: click.Context, typed: str) -> list[str]:
        return [each["metadata"]["name"] for kind in kinds for each in await cluster.all(kind)]

    return _completer(find)


async def _tasks(cluster: "Cluster", ctx: click.Context, typed: str) -> Iterable[str]:
    from tidemill.client.lookup import find_run
    from tidemill.client.runs import run_graph

    return (await run_graph(cluster, await find_run(cluster, ctx.params["name"]))).upstream


async def _dates(cluster: "Cluster", ctx: click.Context, typed: str) -> Iterable[str]:
    from tidemill.client.lookup import dated_names

    return await dated_names(cluster, typed)


def runs(ctx: click.Context, param: click.Parameter, typed: str) -> list[str]:
    return (_completer(_dates) if "@" in typed else _names(WORKFLOW, RUN))(ctx, param, typed)


workflows, datasets, tasks = _names(WORKFLOW), _names(DATASET), _completer(_tasks)

run_argument = click.argument("name", metavar="RUN", shell_complete=runs)
workflow_argument = click.argument("name", metavar="WORKFLOW", shell_complete=workflows)
task_argument = click.argument("task", required=False, shell_complete=tasks)
tasks_argument = click.argument("tasks", metavar="[TASK]...", nargs=-1, shell_complete=tasks)
