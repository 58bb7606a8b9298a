"""The options of the commands that read Airflow DAGs."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import Any

import click

from tidemill.airflow_import.exports import ExportError, Exports, read_exports
from tidemill.project.airflow.options import DEFAULTS_FILE, DagOptions
from tidemill.text import one_line

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _pairs(
    pattern: str, example: str, kind: Callable[[str], object]
) -> Callable[[click.Context, click.Parameter, tuple[str, ...]], dict[str, object]]:
    def read(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, object]:
        for each in given:
            if not re.fullmatch(pattern, each):
                raise click.BadParameter(f"{each!r} should look like {example}")
        return {name: kind(value) for name, value in (each.rsplit("=", 1) for each in given)}

    return read


_variables = click.option(
    "--variables", metavar="FILE", multiple=True, type=FILE, help="What `airflow variables export` wrote."
)
_connections = click.option(
    "--connections", metavar="FILE", multiple=True, type=FILE, help="What `airflow connections export` wrote."
)
_python = click.option("--python", metavar="PROGRAM", help="The Python that has Airflow, to load the DAGs.")
_image = click.option("--image", metavar="IMAGE", help="Your image with Airflow, for the DAGs' tasks.")
_dags_folder = click.option(
    "--dags-folder", metavar="PATH", help="Where that image has the DAG folder. Default: in the project's code."
)
_pools = click.option(
    "--pool",
    "pools",
    metavar="NAME=SLOTS",
    multiple=True,
    callback=_pairs(r".+=[1-9][0-9]{0,5}", "database=4", int),
    help="The size of one of Airflow's pools.",
)
_claims = click.option(
    "--mount",
    "claims",
    metavar="PATH=CLAIM",
    multiple=True,
    callback=_pairs(r"/.*=.+", "/data=my-claim", str),
    help="A folder that Airflow's workers shared.",
)
_defaults = click.option(
    "--defaults", metavar="FILE", type=FILE, help=f"Pod fields for the DAGs' tasks. Default: {DEFAULTS_FILE}."
)
_dags = click.option("--dags", is_flag=True, help="Read Airflow DAGs even in a folder that has workflows.")


def _gathered(*chosen: Callable[..., Any]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """A decorator that gives a command these options, all in its argument `dag_options`."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def run(*arguments: Any, **named: Any) -> None:
            own = {each.name: named.pop(each.name) for each in fields(DagOptions) if each.name in named}
            command(*arguments, dag_options=DagOptions(**own), **named)

        for option in reversed(chosen):
            option(run)
        return run

    return decorate


_FOR_LOADING, _FOR_A_CLUSTER = (_variables, _connections, _python), (_image, _dags_folder, _pools, _claims)
for_import = _gathered(*_FOR_LOADING, *_FOR_A_CLUSTER)
for_project = _gathered(*_FOR_LOADING, *_FOR_A_CLUSTER, _defaults, _dags)
for_this_machine = _gathered(*_FOR_LOADING, _defaults, _dags)


def exports_in(given: DagOptions) -> Exports:
    with explained():
        exports = read_exports(given.variables, given.connections)
        # This refuses what no Secret could hold.
        exports.secrets()
    return exports


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except ExportError as error:
        raise click.ClickException(one_line(str(error))) from None
