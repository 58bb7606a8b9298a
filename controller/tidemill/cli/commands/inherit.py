"""`tidemill inherit`."""

import click

from tidemill.cli import daemon_options
from tidemill.cli.session import on_cluster
from tidemill.client.cluster import Cluster
from tidemill.server.namespaces import NAMESPACE
from tidemill.store.errors import StoreError
from tidemill.store.inherit import inherit
from tidemill.store.records import logical_date_of
from tidemill.store.store import Store
from tidemill.text import counted


@click.command("inherit")
@click.argument("uid", required=False)
@daemon_options.store(required=True)
@on_cluster
async def command(cluster: Cluster, uid: str | None, store: Store) -> None:
    """Give the namespace the stored runs and logs of the earlier one with its name and this UID.

    With no UID, list those namespaces. It needs the store itself, so run it in the server's pod.
    """
    name = cluster.namespace
    if not (namespace := await cluster.api.get(NAMESPACE, "", name)):
        raise click.ClickException(f"there is no namespace {name}; create it first, or check -n")
    own = namespace["metadata"]["uid"]
    try:
        earlier = [each for stored, each in await store.namespaces() if stored == name and each != own]
        if not earlier or (uid and uid not in earlier):
            with_uid = f" with the UID {uid}" if uid else ""
            raise click.ClickException(f"the store has nothing of an earlier namespace {name}{with_uid}")
        if uid:
            runs = await inherit(store.namespace(name, uid), store.namespace(name, own))
            click.echo(f"Namespace {name} has inherited {counted(runs, 'run')}.")
            return
        for each in earlier:
            for run in (await store.namespace(name, each).list_runs(limit=1)).runs:
                click.echo(f"{each}  newest run: {run['metadata']['name']}, {logical_date_of(run)}")
    except StoreError as error:
        raise click.ClickException(f"{error}. Repeat the command once that is mended") from None
