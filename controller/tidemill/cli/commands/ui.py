"""`tidemill ui`."""

import asyncio
import errno
import os
import socket
import sys

import click

from tidemill.cli.output import note
from tidemill.cli.session import on_cluster, settings
from tidemill.client.cluster import Cluster
from tidemill.ui.guard import LOOPBACK
from tidemill.ui.log_link import FIELDS, LogLink
from tidemill.ui.server import serve

USUAL_PORT = 8470


@click.command("ui")
@click.option(
    "--port", type=click.IntRange(0, 65535), metavar="N", help=f"Default: {USUAL_PORT}, or any if that is taken."
)
@click.option(
    "--log-url",
    "log_link",
    type=LogLink,
    metavar="TEMPLATE",
    envvar="TIDEMILL_LOG_URL",
    show_envvar=True,
    help=f"Where a log is once its pod is gone. It may hold {', '.join(f'{{{field}}}' for field in FIELDS)}.",
)
@click.option("--open", "launch", is_flag=True, help="Also open it in the browser.")
@on_cluster
async def command(cluster: Cluster, port: int | None, log_link: LogLink | None, launch: bool) -> None:
    """Serve the web UI on this machine, with your own rights, and print its address.

    It shows every namespace if you may list them all and give no -n.
    """
    with _listen(port) as listener:
        async with serve(cluster, listener, one_namespace=bool(settings().namespace), log_link=log_link) as url:
            click.echo(url)
            if sys.stderr.isatty():
                note("Whoever has this address acts as you. Press Ctrl-C to stop.")
            if launch:
                click.launch(url)
            await asyncio.Event().wait()


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return _listen(0)
        cause = os.strerror(error.errno or 0)
        raise click.ClickException(f"cannot listen on port {port or USUAL_PORT}: {cause}; try --port 0") from None
