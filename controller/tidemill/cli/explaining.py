"""Printing a tree of explanations."""

from collections.abc import Iterator

import click

from tidemill.cli.output import LOOKS
from tidemill.client.explanation import Explanation
from tidemill.text import one_line, printable

_LOG_LINES = 5


def cure_line(cure: str) -> str:
    return click.style(f"→ {one_line(cure)}", fg="cyan")


def explanation_lines(cause: Explanation, first: str, rest: str) -> Iterator[str]:
    message, *log = printable(cause.message).rstrip().split("\n")
    state = click.style(one_line(cause.state), fg=LOOKS[cause.state][1] if cause.state in LOOKS else "yellow")
    subject = click.style(one_line(f"{cause.kind} {cause.name}".strip()), bold=True)
    yield first + "  ".join(filter(None, (subject, cause.state and state, message)))
    margin = rest + ("│  " if cause.causes else "   ")
    yield from (margin + click.style(f"> {line}", dim=True) for line in log[-_LOG_LINES:])
    yield from (margin + cure_line(each) for each in (cause.advice, cause.cure) if each)
    for each in cause.causes:
        branch, stem = ("└─ ", "   ") if each is cause.causes[-1] else ("├─ ", "│  ")
        yield from explanation_lines(each, rest + branch, rest + stem)
