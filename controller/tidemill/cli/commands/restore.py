"""`tidemill restore`."""

from datetime import UTC, datetime
from typing import BinaryIO

import click
import orjson

from tidemill.cli.session import on_cluster
from tidemill.client import backups
from tidemill.client.cluster import Cluster
from tidemill.client.presence import has_operator
from tidemill.engine.common.problems import Invalid
from tidemill.text import counted


@click.command("restore")
@click.argument("file", type=click.File("rb"))
@click.option("--operator-stopped", is_flag=True, help="Vouch for it, if you may not list the cluster's Leases.")
@on_cluster
async def command(cluster: Cluster, file: BinaryIO, operator_stopped: bool) -> None:
    """Put back what `backup` printed, statuses included. Stop the operator first, and start it afterwards."""
    running = await has_operator(cluster, datetime.now(UTC))
    if running:
        raise click.ClickException(
            f"an operator is running for namespace {cluster.namespace}, and would act on half a restore;"
            " scale its Deployment to 0 first"
        )
    if running is None and not operator_stopped:
        raise click.ClickException(
            "you may not list Leases, which tell whether an operator is running; stop it, and add --operator-stopped"
        )
    try:
        written, kept = await backups.restore(cluster.api, cluster.namespace, orjson.loads(file.read()))
    except (orjson.JSONDecodeError, Invalid) as error:
        cause = str(error).splitlines()[0]
        raise click.ClickException(f"{file.name} is not what `tidemill backup` prints: {cause}") from None
    for name in kept:
        click.echo(f"{name} is still there, and was left as it is")
    restored = ", ".join(counted(count, kind.name) for kind, count in written.items())
    click.echo(f"restored {restored or 'nothing'}; start the operator again")
