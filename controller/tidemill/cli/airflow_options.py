"""The options of the commands that read Airflow DAGs."""

import re
from collections.abc import Callable
from pathlib import Path

import click

from tidemill.airflow_import.exports import ExportError, Exports, read_exports
from tidemill.text import one_line

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def pairs(pattern: str, example: str) -> Callable[[click.Context, click.Parameter, tuple[str, ...]], dict[str, str]]:
    def read(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
        for each in given:
            if not re.fullmatch(pattern, each):
                raise click.BadParameter(f"{each!r} should look like {example}")
        return dict(each.rsplit("=", 1) for each in given)

    return read


variables = click.option(
    "--variables", metavar="FILE", multiple=True, type=_FILE, help="What `airflow variables export` wrote."
)
connections = click.option(
    "--connections", metavar="FILE", multiple=True, type=_FILE, help="What `airflow connections export` wrote."
)


def exports_in(variables: tuple[Path, ...], connections: tuple[Path, ...]) -> Exports:
    try:
        return read_exports(variables, connections)
    except ExportError as error:
        raise click.ClickException(one_line(str(error))) from None
