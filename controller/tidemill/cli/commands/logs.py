"""`tidemill logs`."""

from contextlib import aclosing

import click

from tidemill.api.limits import MAX_SEARCH_TEXT_BYTES
from tidemill.cli import completion, inputs
from tidemill.cli.output import note
from tidemill.cli.session import on_cluster, settings
from tidemill.client.attempt_log import Gap
from tidemill.client.cluster import Cluster
from tidemill.client.logs import Absent, Heading, read_logs
from tidemill.client.lookup import find_run
from tidemill.text import one_line


def _search_text(ctx: click.Context, option: click.Parameter, text: str | None) -> str | None:
    if text is not None and (not text or "\n" in text or not inputs.is_utf8(text)):
        raise click.BadParameter("give some text of one line, in UTF-8")
    if text and len(text.encode()) > MAX_SEARCH_TEXT_BYTES:
        raise click.BadParameter(f"it is longer than the limit of {MAX_SEARCH_TEXT_BYTES:,} bytes")
    return text


@click.command("logs")
@completion.run_argument
@completion.task_argument
@click.option("-f", "--follow", is_flag=True, help="Wait for pods, and keep printing, through retries, to the end.")
@click.option("--attempt", type=click.IntRange(min=1), metavar="N", help="Only this attempt. Default: the latest.")
@click.option("--tail", type=click.IntRange(min=1), metavar="N", help="Start each log N lines before its end.")
@click.option(
    "--grep",
    "text",
    metavar="TEXT",
    callback=_search_text,
    help="Print only the lines that hold this very text, from every attempt, as RUN:TASK:ATTEMPT:LINE:TEXT.",
)
@click.option("-i", "--ignore-case", is_flag=True, help="Let --grep match either case.")
@inputs.first_date
@inputs.last_date
@on_cluster
async def command(
    cluster: Cluster,
    name: str,
    task: str | None,
    follow: bool,
    attempt: int | None,
    tail: int | None,
    text: str | None,
    ignore_case: bool,
    first: str | None,
    last: str | None,
) -> None:
    """Print the log of TASK, or of each of the run's tasks and Airflow callbacks in turn.

    RUN may be WORKFLOW@DATE, or a workflow's name for its latest run.
    TASK may be a group, or an instance: 'load[3]'.

    With --grep, a workflow's name stands for all its runs, or those between --from and --to.
    The exit code is then 0 if a line matches, 1 if none does, and 2 if the search is incomplete.
    """
    if attempt and task is None:
        raise click.UsageError("--attempt needs a TASK")
    if settings().output:
        raise click.UsageError("a log is plain text; leave out -o")
    if text is not None:
        from tidemill.cli.searching import grep

        if follow or tail:
            raise click.UsageError("--grep searches whole logs as they are now; leave out --follow and --tail")
        if "@" in name and (first or last):
            raise click.UsageError(f"give either {name}, or the workflow's name with --from and --to")
        raise click.exceptions.Exit(
            await grep(cluster, name, task, text, attempt, first, last, ignore_case=ignore_case)
        )
    if first or last or ignore_case:
        raise click.UsageError("--from, --to and --ignore-case need --grep; WORKFLOW@DATE names the run of one date")
    run = await find_run(cluster, name)
    line_open = missing = False
    async with aclosing(read_logs(cluster, run, task, attempt=attempt, follow=follow, tail=tail)) as pieces:
        async for piece in pieces:
            if isinstance(piece, bytes):
                click.echo(piece, nl=False)
                line_open = not piece.endswith(b"\n")
                continue
            if line_open and isinstance(piece, Gap):
                # The log itself gets no byte that the task did not write.
                click.echo(err=True)
            if isinstance(piece, Gap):
                note(f"Warning: {piece.why}")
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
                about = ", ".join(filter(None, [piece.callback, *numbers]))
                title = piece.task + (f" ({about})" if about else "")
                # One task's log stays exactly what the task printed.
                click.secho(f"==> {one_line(title)} <==", bold=True, err=piece.alone)
    raise click.exceptions.Exit(1 if missing and task is not None else 0)
