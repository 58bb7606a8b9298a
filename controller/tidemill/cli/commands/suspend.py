"""`tidemill suspend`."""

import click

from tidemill.api.kinds import WORKFLOW
from tidemill.cli import completion, options
from tidemill.cli.output import report
from tidemill.cli.session import on_cluster
from tidemill.client import workflows
from tidemill.client.cluster import Cluster


@click.command("suspend")
@completion.workflow_argument
@options.note
@options.output
@on_cluster
async def command(cluster: Cluster, name: str) -> None:
    """Start no scheduled or dataset runs of WORKFLOW. Started runs finish, and manual runs still start."""
    workflow = await workflows.suspend(cluster, await cluster.get(WORKFLOW, name))
    report(workflow, f"{name} is suspended; started runs finish, and dataset events wait")
