"""`tidemill why`."""

from collections.abc import Iterator
from dataclasses import asdict
from datetime import UTC, datetime

import click

from tidemill.cli import completion, options
from tidemill.cli.output import LOOKS, print_data
from tidemill.cli.session import on_cluster, settings
from tidemill.client.cluster import Cluster
from tidemill.client.explanation import Explanation
from tidemill.client.why import explain
from tidemill.text import one_line, printable

_LOG_LINES = 5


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
        click.echo("\n".join(_lines(cause, "", "")))


def _lines(cause: Explanation, first: str, rest: str) -> Iterator[str]:
    message, *log = printable(cause.message).rstrip().split("\n")
    state = click.style(one_line(cause.state), fg=LOOKS[cause.state][1] if cause.state in LOOKS else "yellow")
    subject = click.style(one_line(f"{cause.kind} {cause.name}".strip()), bold=True)
    yield first + "  ".join(filter(None, (subject, cause.state and state, message)))
    margin = rest + ("│  " if cause.causes else "   ")
    yield from (margin + click.style(f"> {line}", dim=True) for line in log[-_LOG_LINES:])
    if cause.cure:
        yield margin + click.style(f"→ {one_line(cause.cure)}", fg="cyan")
    for each in cause.causes:
        branch, stem = ("└─ ", "   ") if each is cause.causes[-1] else ("├─ ", "│  ")
        yield from _lines(each, rest + branch, rest + stem)
