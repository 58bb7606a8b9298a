"""`tidemill rerun --from --to`: its dry run, its progress and its summary."""

import asyncio
import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import aclosing, contextmanager
from datetime import UTC, datetime, tzinfo

import click
from rich.console import Console
from rich.live import Live
from rich.text import Text

from tidemill.api.base import Json
from tidemill.api.kinds import WORKFLOW
from tidemill.api.run import FINISHED
from tidemill.api.times import format_time
from tidemill.cli.board import bar
from tidemill.cli.output import local, note, print_data, print_table
from tidemill.cli.progress import can_redraw
from tidemill.cli.session import settings
from tidemill.client.cluster import Cluster
from tidemill.client.graph import Graph
from tidemill.client.history import runs_between, zone_in
from tidemill.client.lookup import spell
from tidemill.client.ranges import Chooser, Repeat, describe
from tidemill.client.repeating import ENDED, Repeater, runs_at_once
from tidemill.client.workflows import plan_of
from tidemill.kube.errors import KubeError, NotFound
from tidemill.text import counted, one_line

_FAILURES_SHOWN = 10


async def rerun_range(
    cluster: Cluster,
    name: str,
    tasks: Sequence[str],
    dates: tuple[str | None, str | None],
    request: Json,
    *,
    failed: bool,
    at_once: int,
    dry_run: bool,
) -> None:
    """Exits 1 unless every run that it repeats succeeds."""
    workflow = await cluster.get(WORKFLOW, name)
    latest = Graph.of(plan_of(workflow)) if request["latest"] else None
    async with aclosing(runs_between(cluster, name, *dates, complete=True)) as runs:
        repeats = await Chooser(cluster, tasks, failed=failed, latest=latest).choose(runs)
    if not repeats:
        raise NotFound(f"{name} has no run of these dates; `tidemill backfill` runs intervals that never ran")
    chosen, zone = [each for each in repeats if not each.passed_over], zone_in(workflow)
    plan = describe(repeats, tasks, failed=failed)
    if dry_run:
        _print_plan(repeats, zone)
        note(f"Would repeat {plan}")
        return
    note(f"Repeating {plan}")
    try:
        with _progress(chosen, zone) as changed:
            await Repeater(cluster, name, request, runs_at_once(workflow, at_once), changed).repeat(chosen)
    except (KubeError, asyncio.CancelledError):
        if left := [each for each in chosen if each.state == "Pending"]:
            again = "the command" if failed else f"the command with --from {shlex.quote(spell(left[0].date, zone))}"
            note(f"Stopped before {counted(len(left), 'run')}. To go on, repeat {again}.")
        raise
    finally:
        _summarise(repeats, chosen)
    raise click.exceptions.Exit(int(any(each.state != "Succeeded" for each in chosen)))


def _data(repeat: Repeat) -> Json:
    data = {"run": repeat.name, "logicalDate": format_time(repeat.date), "phaseBefore": repeat.phase_before}
    action = {"action": "pass", "message": repeat.passed_over} if repeat.passed_over else {"action": "repeat"}
    return data | {"live": not repeat.was_pruned} | action


def _print_plan(repeats: Sequence[Repeat], zone: tzinfo) -> None:
    if form := settings().output:
        print_data({"runs": list(map(_data, repeats))}, form)
        return
    rows = (
        (
            local(each.date, zone),
            each.name,
            each.phase_before,
            f"pass over: {why}" if (why := each.passed_over) else "repeat",
        )
        for each in repeats
    )
    print_table(("LOGICAL DATE", "RUN", "SO FAR", "ACTION"), rows)


@contextmanager
def _progress(chosen: Sequence[Repeat], zone: tzinfo) -> Iterator[Callable[[Repeat], None]]:
    """A progress bar on a terminal, and otherwise a line for each run that ends or is held."""
    err = settings().output is not None
    console, counts, states = Console(stderr=err), Counter(Pending=len(chosen)), dict[int, str]()
    held: dict[int, str] = {}

    def count(repeat: Repeat) -> None:
        counts[states.get(id(repeat), "Pending")] -= 1
        states[id(repeat)] = "Failed" if repeat.state == "Refused" else repeat.state
        counts[states[id(repeat)]] += 1

    def draw(repeat: Repeat) -> None:
        count(repeat)
        held.pop(id(repeat), None)
        if repeat.message and repeat.state not in ENDED:
            held[id(repeat)] = one_line(f"{repeat.name}: {repeat.message}")
        live.update(Text.from_ansi(f"{bar(counts)}\n{next(iter(held.values()), '')}".rstrip()), refresh=True)

    def say(repeat: Repeat) -> None:
        count(repeat)
        if repeat.state in ENDED or repeat.message:
            done = f"{sum(counts[phase] for phase in FINISHED)}/{len(chosen)}"
            words = done, local(repeat.date, zone), repeat.name, repeat.state, repeat.message
            click.echo(one_line(f"{datetime.now(UTC):%H:%M:%SZ}  {'  '.join(filter(None, words))}"), err=err)

    if chosen and can_redraw(console):
        with Live(Text.from_ansi(bar(counts)), console=console, auto_refresh=False) as live:
            yield draw
    else:
        yield say


def _summarise(repeats: Sequence[Repeat], chosen: Sequence[Repeat]) -> None:
    if form := settings().output:
        results = ({} if each.passed_over else {"result": each.state, "message": each.message} for each in repeats)
        print_data({"runs": [_data(each) | result for each, result in zip(repeats, results, strict=True)]}, form)
        return
    bad = [each for each in chosen if each.state in ENDED and each.state != "Succeeded"]
    for each in bad[:_FAILURES_SHOWN]:
        click.echo(one_line(f"{each.name}  {each.state}  {each.message}"))
    if len(bad) > _FAILURES_SHOWN:
        click.echo(f"and {len(bad) - _FAILURES_SHOWN:,} more")
    words = {"Pending": "not begun", "Queued": "still going", "Running": "still going"}
    counts = Counter(words.get(each.state, each.state.lower()) for each in chosen)
    if chosen:
        click.echo(f"{counted(len(chosen), 'run')}: {', '.join(f'{count:,} {word}' for word, count in counts.items())}")
