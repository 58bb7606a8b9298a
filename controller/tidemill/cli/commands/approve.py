"""`tidemill approve`."""

import click

from tidemill.cli import completion, options, requesting
from tidemill.cli.session import on_cluster
from tidemill.client.cluster import Cluster


@click.command("approve")
@completion.run_argument
@completion.tasks_argument
@options.note
@options.output
@on_cluster
async def command(cluster: Cluster, name: str, tasks: tuple[str, ...]) -> None:
    """Let the tasks that wait for approval succeed: these, or else all of the run's.

    RUN may be a workflow's name, if only one of its runs waits for approval.
    """
    run = await requesting.awaiting_approval(cluster, name)
    requesting.done(await requesting.request(cluster, run, "Approve", tasks), "is approved")
