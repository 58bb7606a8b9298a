"""Printing data, tables and times."""

import json
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta, tzinfo
from itertools import chain, repeat

import click

from tidemill.api.times import format_duration, format_time, parse_time
from tidemill.cli.options import Settings
from tidemill.engine.schedule.timetable import Interval, Timetable
from tidemill.manifests.dumper import dump
from tidemill.text import one_line

# The symbol and colour of each phase, in the order in which a summary counts them.
LOOKS = {
    "Succeeded": ("✔", "green"),
    "Skipped": ("↷", "magenta"),
    "Failed": ("✘", "red"),
    "UpstreamFailed": ("⊘", "red"),
    "Cancelled": ("■", "yellow"),
    "Running": ("●", "cyan"),
    "Starting": ("◐", "cyan"),
    "Retrying": ("↻", "yellow"),
    "Waiting": ("◇", "blue"),
    "Queued": ("○", "blue"),
    "Pending": ("·", "bright_black"),
}


def look(phase: str) -> tuple[str, str]:
    return LOOKS.get(phase, LOOKS["Pending"])


def print_data(data: object, form: str) -> None:
    if form == "json":
        click.echo(json.dumps(data, indent=2))
    else:
        click.echo(dump(data, with_libyaml=True), nl=False)


def print_list(items: Iterable[object], form: str) -> None:
    """A Kubernetes `List`, printed one item at a time, since it may hold a whole history."""
    rest = iter(items)
    if (first := next(rest, None)) is None:
        print_data({"apiVersion": "v1", "kind": "List", "items": []}, form)
    elif form == "json":
        click.echo('{\n  "apiVersion": "v1",\n  "kind": "List",\n  "items": [', nl=False)
        for comma, item in zip(chain([""], repeat(",")), chain([first], rest), strict=False):
            click.echo(comma + f"\n{json.dumps(item, indent=2)}".replace("\n", "\n    "), nl=False)
        click.echo("\n  ]\n}")
    else:
        click.echo("apiVersion: v1\nkind: List\nitems:")
        for item in chain([first], rest):
            print_data([item], form)


def report(data: object, words: str) -> None:
    """A command's result: the data with `-o`, and otherwise the words."""
    if form := click.get_current_context().ensure_object(Settings).output:
        print_data(data, form)
    else:
        click.echo(one_line(words))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Columns that are empty throughout are left out."""
    cells = [[one_line(str(cell)) for cell in row] for row in rows]
    widths = {
        column: max(len(title), widest)
        for column, title in enumerate(header)
        if (widest := max(len(row[column]) for row in cells))
    }
    last = max(widths)

    def line(row: Sequence[str]) -> str:
        padded = ((row[column] or "-").ljust(0 if column == last else width) for column, width in widths.items())
        return "   ".join(
            click.style(cell, fg=LOOKS[cell.rstrip()][1]) if cell.rstrip() in LOOKS else cell for cell in padded
        )

    click.echo("\n".join([click.style(line(header), bold=True), *map(line, cells)]))


def note(message: str) -> None:
    """Tell the user something that is not part of the command's result."""
    click.echo(one_line(message), err=True)


def span(length: timedelta) -> str:
    """A duration in its two largest units."""
    seconds = max(length.total_seconds(), 0)
    if seconds < 10:
        return f"{seconds:.1f}s"
    unit = 3600 if seconds >= 86_400 else 60 if seconds >= 3600 else 1
    return format_duration(timedelta(seconds=seconds // unit * unit))


def local(moment: datetime, zone: tzinfo) -> str:
    wall = moment.astimezone(zone)
    return f"{wall:%Y-%m-%d %H:%M}{f':{wall:%S}' if wall.second else ''} {wall:%Z}"


def interval_data(table: Timetable, interval: Interval) -> dict[str, object]:
    return {
        "logicalDate": format_time(table.logical_date(interval)),
        "intervalStart": format_time(interval.start),
        "intervalEnd": format_time(interval.end),
    }


def elapsed(started: str | None, finished: str | None, now: datetime) -> str:
    return span((parse_time(finished) if finished else now) - parse_time(started)) if started else ""
