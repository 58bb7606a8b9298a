"""`tidemill output`."""

import sys

import click

from tidemill.cli import completion, options
from tidemill.cli.output import note, print_data
from tidemill.cli.session import on_cluster, settings
from tidemill.client.cluster import Cluster
from tidemill.client.lookup import find_run
from tidemill.client.runs import run_graph
from tidemill.client.tasks import read_outputs, resolve
from tidemill.engine.common import written
from tidemill.text import printable


@click.command("output")
@completion.run_argument
@click.argument("task", shell_complete=completion.tasks)
@options.output
@on_cluster
async def command(cluster: Cluster, name: str, task: str) -> None:
    """Print a task's output: as the task wrote it, or with -o as data.

    A forEach task gives a list, an instance ('load[3]') its own, and a group a map by task.
    """
    run = await find_run(cluster, name)
    status = run.get("status", {})
    outputs = await read_outputs(cluster, run, resolve(task, await run_graph(cluster, run), status))
    value, form = outputs.get(task, written.WrittenMap(outputs)), settings().output
    if form == "yaml":
        print_data(written.plain(value), form)
    elif form:
        click.echo(written.laid_out(value, indent=2))
    elif value is None:
        note(f"{task} wrote nothing to $TIDEMILL_OUTPUT.")
    else:
        text = written.text_of(value)
        click.echo(printable(text) if sys.stdout.isatty() else text, color=True)
