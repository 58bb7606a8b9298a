"""Who acted on a run, a workflow or a backfill, as lines of text."""

from collections.abc import Iterator, Mapping
from typing import Any

import click
from click import style

from tidemill.api.base import Json
from tidemill.api.times import format_time, parse_time
from tidemill.client.acts import told
from tidemill.text import counted, one_line


def act_lines(status: Mapping[str, Any]) -> Iterator[str]:
    for at, who, what, note in map(told, status.get("acts", ())):
        when = style(format_time(parse_time(at).replace(microsecond=0)), dim=True)
        yield f"{when}  {style(one_line(who), bold=True)} {one_line(what + (f': {note}' if note else ''))}"
    if dropped := status.get("actsDropped"):
        yield style(f"and {counted(dropped, 'older act')} that no longer fit", dim=True)


def show_record(found: Json) -> None:
    """Of a workflow or a backfill."""
    status = found.get("status", {})
    state = " · ".join(status[key] for key in ("phase", "progress", "message") if key in status)
    head = f"{style(found['metadata']['name'], bold=True)}  {one_line(state)}".rstrip()
    click.echo("\n".join([head, "", *(list(act_lines(status)) or ["Nobody has signed an act on it."])]))
