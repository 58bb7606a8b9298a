"""`tidemill rerun`."""

import click

from tidemill.cli import completion, options, requesting
from tidemill.cli.session import on_cluster, settings
from tidemill.cli.watching import watch_run
from tidemill.client.cluster import Cluster
from tidemill.client.lookup import find_run
from tidemill.client.runs import run_graph


@click.command("rerun")
@completion.run_argument
@completion.tasks_argument
@requesting.no_downstream
@click.option("--latest", is_flag=True, help="Follow the workflow as it is today, not as it was when the run started.")
@click.option("-w", "--watch", is_flag=True, help="Show its progress, and exit 1 unless it succeeds.")
@options.output
@on_cluster
async def command(
    cluster: Cluster, name: str, tasks: tuple[str, ...], downstream: bool, latest: bool, watch: bool
) -> None:
    """Repeat these tasks, or else the failed ones, and all that follow them.

    RUN may be WORKFLOW@DATE, or a workflow's name for its latest run.
    TASK may be a group, or an instance: 'load[3]'.
    """
    run = await find_run(cluster, name)
    run = await requesting.request(cluster, run, "Rerun", tasks, downstream=downstream, latest=latest)
    if not (watch and settings().output):
        requesting.done(run, f"repeats {', '.join(tasks) or 'what failed'}{' and what follows' * downstream}")
    if watch:
        await watch_run(cluster, run, await run_graph(cluster, run))
