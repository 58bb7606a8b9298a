"""`tidemill cancel`."""

import click

from tidemill.api.kinds import BACKFILL
from tidemill.cli import completion, options, requesting
from tidemill.cli.output import report
from tidemill.cli.session import on_cluster
from tidemill.client.backfills import stop_backfill
from tidemill.client.cluster import Cluster
from tidemill.client.lookup import find_run
from tidemill.client.runs import finished
from tidemill.text import one_line


@click.command("cancel")
@completion.run_argument
@options.note
@options.output
@on_cluster
async def command(cluster: Cluster, name: str) -> None:
    """Stop a run's tasks, and start no more.

    RUN may be WORKFLOW@DATE, or a workflow's name for its latest run.
    With backfill/NAME, that backfill creates no more runs.
    """
    if name.startswith("backfill/"):
        backfill = await stop_backfill(cluster, await cluster.get(BACKFILL, name.removeprefix("backfill/")))
        report(backfill, f"{name} is being stopped; the runs that it has created go on")
        return
    run = await find_run(cluster, name)
    if finished(run):
        name = run["metadata"]["name"]
        raise click.ClickException(one_line(f"run {name} has already finished: {run['status']['phase']}"))
    requesting.done(await requesting.request(cluster, run, "Cancel"), "is being cancelled")
