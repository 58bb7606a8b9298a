"""`tidemill logs`."""

from contextlib import aclosing

import click

from tidemill.cli import completion
from tidemill.cli.output import note
from tidemill.cli.session import on_cluster, settings
from tidemill.client.cluster import Cluster
from tidemill.client.logs import Absent, Heading, read_logs
from tidemill.client.lookup import find_run
from tidemill.text import one_line


@click.command("logs")
@completion.run_argument
@completion.task_argument
@click.option("-f", "--follow", is_flag=True, help="Wait for pods, and keep printing, through retries, to the end.")
@click.option("--attempt", type=click.IntRange(min=1), metavar="N", help="Only this attempt. Default: the latest.")
@on_cluster
async def command(cluster: Cluster, name: str, task: str | None, follow: bool, attempt: int | None) -> None:
    """Print the log of TASK, or of each of the run's tasks in turn.

    RUN may be WORKFLOW@DATE, or a workflow's name for its latest run.
    TASK may be a group, or an instance: 'load[3]'.
    """
    if attempt and task is None:
        raise click.UsageError("--attempt needs a TASK")
    if settings().output:
        raise click.UsageError("a log is plain text; leave out -o")
    run = await find_run(cluster, name)
    line_open = missing = False
    async with aclosing(read_logs(cluster, run, task, attempt=attempt, follow=follow)) as pieces:
        async for piece in pieces:
            if isinstance(piece, bytes):
                click.echo(piece, nl=False)
                line_open = not piece.endswith(b"\n")
                continue
            if line_open:
                click.echo()
            line_open, missing = False, isinstance(piece, Absent)
            if not isinstance(piece, Heading):
                note(piece.why)
            elif not piece.alone or piece.check or (piece.attempt > 1 and not attempt):
                numbers = [f"attempt {piece.attempt}"] * (piece.attempt > 1) + [f"check {piece.check}"] * bool(
                    piece.check
                )
                title = piece.task + (f" ({', '.join(numbers)})" if numbers else "")
                # One task's log stays exactly what the task printed.
                click.secho(f"==> {one_line(title)} <==", bold=True, err=piece.alone)
    raise click.exceptions.Exit(1 if missing and task is not None else 0)
