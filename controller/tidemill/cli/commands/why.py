"""`tidemill why`."""

from dataclasses import asdict
from datetime import UTC, datetime

import click

from tidemill.cli import completion, options
from tidemill.cli.explaining import explanation_lines
from tidemill.cli.output import print_data
from tidemill.cli.session import on_cluster, settings
from tidemill.client.cluster import Cluster
from tidemill.client.why import explain


@click.command("why")
@click.argument("name", shell_complete=completion.runs)
@completion.task_argument
@options.output
@on_cluster
async def command(cluster: Cluster, name: str, task: str | None) -> None:
    """Explain what holds, or failed, the run of this NAME, or else the workflow, down to the root cause.

    workflow/NAME is always the workflow. With a TASK, a workflow stands for its latest run.
    """
    cause = await explain(cluster, name, task, datetime.now(UTC))
    if form := settings().output:
        print_data(asdict(cause), form)
    else:
        click.echo("\n".join(explanation_lines(cause, "", "")))
