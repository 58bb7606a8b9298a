"""`tidemill build`."""

from collections.abc import Iterable

import click
import orjson

from tidemill.api.base import Json
from tidemill.cli import options
from tidemill.cli.output import print_data
from tidemill.cli.valid import exit_on_errors, read_valid
from tidemill.sdk.manifests import to_yaml


@click.command("build")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(exists=True))
@options.unused_context
@options.unused_namespace
@options.output
@options.pass_settings
def command(settings: options.Settings, paths: tuple[str, ...]) -> None:
    """Print the manifests of the Workflows, Datasets and Pools of a Python file, or of a project's folder.

    Python files are run, and their objects get every check of `lint`. Nothing is printed unless all pass:

    \b
      tidemill build orders.py | kubectl apply -f -

    Functions must be self-contained. For those that use their module, see `tidemill deploy`.
    """
    found = [manifest for each in read_valid(paths).values() for manifest in each.manifests]
    exit_on_errors(each.needs_code for each in found if each.needs_code)
    # Two files may both declare a Dataset.
    print_manifests({orjson.dumps(each.document.body): each.document.body for each in found}.values(), settings.output)


def print_manifests(bodies: Iterable[Json], form: str | None) -> None:
    if form == "json":
        print_data({"apiVersion": "v1", "kind": "List", "items": list(bodies)}, "json")
    else:
        click.echo(to_yaml(bodies).encode(), nl=False)
