"""`tidemill status`."""

import shutil
from datetime import UTC, datetime

import click

from tidemill.api.kinds import BACKFILL, WORKFLOW
from tidemill.cli import completion, options
from tidemill.cli.acts import show_record
from tidemill.cli.board import Board
from tidemill.cli.output import print_data
from tidemill.cli.session import on_cluster, settings
from tidemill.cli.watching import watch_run
from tidemill.client.cluster import Cluster
from tidemill.client.lookup import find_run
from tidemill.client.runs import run_graph

_OTHER_KINDS = {"workflow": WORKFLOW, "backfill": BACKFILL}


@click.command("status")
@completion.run_argument
@completion.task_argument
@click.option("-t", "--timeline", is_flag=True, help="Draw when each task ran, instead of its details.")
@click.option("-w", "--watch", is_flag=True, help="Follow it to its end, and exit 1 unless it succeeds.")
@options.output
@on_cluster
async def command(cluster: Cluster, name: str, task: str | None, timeline: bool, watch: bool) -> None:
    """Show a run's tasks, and why each is held or failed. Exits 1 if the run failed or was cancelled.

    With a TASK, show its attempts, with the times and the command of each.
    RUN may be WORKFLOW@DATE, or a workflow's name for its latest run.
    workflow/NAME and backfill/NAME show who has acted on that.
    """
    if timeline and watch:
        raise click.UsageError("give --timeline or --watch, not both")
    if task is not None and (timeline or watch):
        raise click.UsageError("--timeline and --watch show the whole run; leave out TASK")
    prefix, slash, bare = name.partition("/")
    if slash and (kind := _OTHER_KINDS.get(prefix.lower())):
        if task is not None or timeline or watch:
            raise click.UsageError("TASK, --timeline and --watch need a run")
        found = await cluster.get(kind, bare)
        if form := settings().output:
            print_data(found, form)
        else:
            show_record(found)
        return
    run = await find_run(cluster, name)
    status = run.get("status", {})
    if task is not None:
        from tidemill.cli.attempts import show_attempts

        status = {"phase": await show_attempts(cluster, run, task)}
    elif watch:
        await watch_run(cluster, run, await run_graph(cluster, run))
    elif form := settings().output:
        print_data(run, form)
    else:
        board = Board(run["metadata"]["name"], await run_graph(cluster, run))
        now, width = datetime.now(UTC), shutil.get_terminal_size().columns
        click.echo("\n".join(board.timeline(status, now, width) if timeline else board.full(status, now)))
    raise click.exceptions.Exit(1 if status.get("phase") in ("Failed", "Cancelled") else 0)
