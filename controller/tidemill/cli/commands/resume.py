"""`tidemill resume`."""

import click

from tidemill.api.kinds import WORKFLOW
from tidemill.cli import completion, options
from tidemill.cli.output import report
from tidemill.cli.session import on_cluster
from tidemill.client import workflows
from tidemill.client.cluster import Cluster
from tidemill.engine.cluster.stored import Stored
from tidemill.engine.workflow.triggers import is_suspended


@click.command("resume")
@completion.workflow_argument
@options.note
@options.output
@on_cluster
async def command(cluster: Cluster, name: str) -> None:
    """Undo `suspend`, and release a workflow that is held because it was restored from a backup."""
    before = await cluster.get(WORKFLOW, name)
    workflow = await workflows.resume(cluster, before)
    if workflow["spec"].get("suspend"):
        raise click.ClickException(f"{name} is still suspended by spec.suspend; set that to false in its manifest")
    if workflows.is_restored(before):
        report(workflow, f"{name} is released, and goes on from its next tick")
    else:
        report(workflow, f"{name} {'is resumed' if is_suspended(Stored.of(WORKFLOW, before)) else 'was not suspended'}")
