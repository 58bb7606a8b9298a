"""`tidemill run`."""

import click

from tidemill.api.kinds import WORKFLOW
from tidemill.cli import completion, inputs, options
from tidemill.cli.output import print_data
from tidemill.cli.session import on_cluster, settings
from tidemill.cli.watching import watch_run
from tidemill.client import runs
from tidemill.client.cluster import Cluster
from tidemill.client.graph import Graph
from tidemill.client.workflows import plan_of


@click.command("run")
@completion.workflow_argument
@inputs.param
@inputs.logical_date
@inputs.no_emit
@click.option("-w", "--watch", is_flag=True, help="Show its progress, and exit 1 unless it succeeds.")
@options.note
@options.output
@on_cluster
async def command(
    cluster: Cluster, name: str, texts: dict[str, str], logical_date: str | None, emit: bool, watch: bool
) -> None:
    """Start a run of WORKFLOW, and print the run's name."""
    await start(cluster, name, texts, logical_date, emit=emit, watch=watch)


async def start(
    cluster: Cluster, name: str, texts: dict[str, str], logical_date: str | None, *, emit: bool, watch: bool
) -> None:
    plan = plan_of(await cluster.get(WORKFLOW, name))
    run = await runs.start_run(cluster, name, inputs.read_params(plan.spec, texts), logical_date, emit=emit)
    if form := settings().output:
        if not watch:
            print_data(run, form)
    else:
        click.echo(run["metadata"]["name"])
    if watch:
        await watch_run(cluster, run, Graph.of(plan))
