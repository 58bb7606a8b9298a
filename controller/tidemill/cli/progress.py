"""Showing a run or a backfill as it goes, from any source of statuses."""

from collections import Counter
from collections.abc import AsyncIterable, Callable
from contextlib import nullcontext
from datetime import UTC, datetime

import click
from rich.console import Console
from rich.live import Live
from rich.text import Text

from tidemill.api.backfill import BackfillStatus
from tidemill.api.run import FINISHED, RunStatus
from tidemill.cli.board import Board, bar, detail, unsent
from tidemill.cli.output import elapsed
from tidemill.client.graph import Graph
from tidemill.engine.common.status import timed_from
from tidemill.text import one_line

Clock = Callable[[], datetime]
_FRAMES_PER_SECOND = 8
_CAUSES_SHOWN = 3


async def show_progress(
    name: str,
    graph: Graph,
    statuses: AsyncIterable[RunStatus],
    *,
    err: bool = False,
    clock: Clock = lambda: datetime.now(UTC),
) -> None:
    """A live view on a terminal, and otherwise a line for each change. Ends when the statuses do."""
    board, console = Board(name, graph), Console(stderr=err)
    if can_redraw(console):
        status = await _live(board, statuses, console, clock)
    else:
        status = await _lines(name, board, statuses, err, clock)
    failed = [task for task, task_status in status.get("tasks", {}).items() if task_status["phase"] == "Failed"]
    for line in (*board.causes(status, failed[:_CAUSES_SHOWN]), *unsent(status)):
        click.echo(line, err=err)


async def show_backfill(statuses: AsyncIterable[BackfillStatus], *, err: bool = False) -> None:
    """A progress bar on a terminal, and otherwise a line for each change."""
    console, said = Console(stderr=err), ""
    with Live(console=console, auto_refresh=False) if can_redraw(console) else nullcontext() as live:
        async for status in statuses:
            counts = Counter(
                Succeeded=status.get("succeeded", 0),
                Skipped=status.get("passedOver", 0),
                Failed=status.get("failed", 0),
                Running=len(status.get("active", ())),
            )
            counts["Pending"] = max(0, status.get("intervals", 0) - counts.total())
            message = one_line(status.get("message", ""))
            if live:
                live.update(Text.from_ansi(f"{bar(counts)}\n{message}".rstrip()), refresh=True)
            elif (line := f"{status['phase']}  {status.get('progress', '')}  {message}".rstrip()) != said:
                click.echo(f"{datetime.now(UTC):%H:%M:%SZ}  {(said := line)}", err=err)


def can_redraw(console: Console) -> bool:
    return console.file.isatty() and not console.is_dumb_terminal


async def _live(board: Board, statuses: AsyncIterable[RunStatus], console: Console, clock: Clock) -> RunStatus:
    status: RunStatus = {"phase": "Queued"}

    def frame() -> Text:
        lines = board.fitted(status, clock(), console.height - 2)
        return Text("\n", no_wrap=True, overflow="ellipsis").join(map(Text.from_ansi, lines))

    with Live(console=console, get_renderable=frame, refresh_per_second=_FRAMES_PER_SECOND):
        async for current in statuses:
            status = current
    return status


async def _lines(name: str, board: Board, statuses: AsyncIterable[RunStatus], err: bool, clock: Clock) -> RunStatus:
    said: dict[str, object] = {}
    status: RunStatus = {}

    def say(subject: str, significant: object, *words: str) -> None:
        if said.get(subject) != significant:
            said[subject] = significant
            click.echo(one_line(f"{now:%H:%M:%SZ}  {subject}  {'  '.join(filter(None, words))}"), err=err)

    async for status in statuses:
        now, task_statuses = clock(), status.get("tasks", {})
        phase, message = status.get("phase", "Queued"), status.get("message", "")
        if phase not in FINISHED:
            say(f"run/{name}", (phase, message), phase, message)
        for task in board.tasks(status):
            task_status = task_statuses.get(task)
            significant = task_status and (
                task_status["phase"],
                task_status.get("attempt"),
                task_status.get("reason"),
                task_status.get("progress"),
            )
            if task_status and said.get(task) != significant:
                took = (
                    elapsed(task_status.get("startedAt"), task_status["finishedAt"], now)
                    if "finishedAt" in task_status
                    else ""
                )
                say(task, significant, task_status["phase"], took, detail(task_status, now))
        if phase in FINISHED:
            say(f"run/{name}", phase, phase, elapsed(timed_from(status), status.get("finishedAt"), now), message)
    return status
