"""`tidemill logs --grep`, with grep's exit codes."""

import sys
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

import click

from tidemill.api.base import Json
from tidemill.cli.output import note
from tidemill.client.cluster import Cluster
from tidemill.client.history import runs_between
from tidemill.client.log_search import Found, LogSearch
from tidemill.client.lookup import find_run
from tidemill.kube.errors import KubeError
from tidemill.text import counted, error_text, printable

_FOUND, _NOTHING, _TROUBLE = 0, 1, 2


async def grep(
    cluster: Cluster,
    name: str,
    task: str | None,
    text: str,
    attempt: int | None,
    first: str | None,
    last: str | None,
    *,
    ignore_case: bool,
) -> int:
    """Gives the exit code."""
    code, is_terminal = _NOTHING, sys.stdout.isatty()

    def warn(message: str) -> None:
        nonlocal code
        code = _TROUBLE
        cluster.warn(message)

    watched = replace(cluster, warn=warn)
    search = LogSearch(watched, text, task, attempt, ignore_case=ignore_case)
    try:
        async with aclosing(search.through(_runs(watched, name, first, last))) as results:
            async for found in results:
                if isinstance(found, Found):
                    code = _FOUND if code == _NOTHING else code
                    click.echo(_line(found, is_terminal), color=True)
                else:
                    note(found.why)
    except KubeError as error:
        click.echo(f"Error: {error_text(error)}", err=True)
        return _TROUBLE
    if code == _NOTHING:
        note(f"No line matches in {counted(search.searched, 'run')}.")
    return code


async def _runs(cluster: Cluster, name: str, first: str | None, last: str | None) -> AsyncGenerator[Json]:
    """A workflow's name stands for all its runs."""
    if not (first or last):
        run = await find_run(cluster, name)
        if run["spec"]["workflow"] != name:
            yield run
            return
    async with aclosing(runs_between(cluster, name, first, last, with_replaced=True)) as runs:
        async for run in runs:
            yield run


def _line(found: Found, is_terminal: bool) -> str:
    place = f"{found.run['metadata']['name']}:{found.task}:{found.attempt}:{found.line}:"
    return click.style(printable(place), fg="cyan") + printable(found.text) if is_terminal else place + found.text
