"""`tidemill backup`."""

import click
import orjson

from tidemill.cli.session import on_cluster
from tidemill.client import backups
from tidemill.client.cluster import Cluster


@click.command("backup")
@on_cluster
async def command(cluster: Cluster) -> None:
    """Print the namespace's workflows, runs, backfills, pools and datasets as of one moment, for `restore`."""
    backup = await backups.take(cluster.api, cluster.namespace)
    if not backup["items"]:
        raise click.ClickException(f"there is nothing to back up in namespace {cluster.namespace}; check -n")
    click.echo(orjson.dumps(backup))
