"""`tidemill build`."""

from collections.abc import Iterable

import click
import orjson

from tidemill.api.base import Json
from tidemill.cli import airflow_options, options
from tidemill.cli.output import print_data
from tidemill.cli.valid import exit_on_errors, read_valid
from tidemill.project.airflow.handover import Handover
from tidemill.project.airflow.options import DagOptions
from tidemill.project.definitions import Definitions
from tidemill.project.pinning import cannot_do_without_code
from tidemill.sdk.manifests import to_yaml
from tidemill.text import one_line


@click.command("build")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(exists=True))
@airflow_options.for_project
@options.unused_context
@options.unused_namespace
@options.output
@options.pass_settings
def command(settings: options.Settings, paths: tuple[str, ...], dag_options: DagOptions) -> None:
    """Print the manifests of the Workflows, Datasets and Pools of a Python file, or of a project's folder.

    Python files are run, and their objects get every check of `lint`. Nothing is printed unless all pass:

    \b
      tidemill build orders.py | kubectl apply -f -

    Functions must be self-contained. For others, and for Airflow's operators, see `tidemill deploy`.
    """
    exports = airflow_options.exports_in(dag_options)
    read = read_valid(paths, dag_options, exports).values()
    if any(each.refused for each in read):
        raise click.exceptions.Exit(1)
    for each in read:
        _suspend_dags(each)
    found = [manifest for each in read for manifest in each.manifests]
    exit_on_errors(each.needs_code for each in found if each.needs_code)
    # Two files may both declare a Dataset.
    print_manifests({orjson.dumps(each.document.body): each.document.body for each in found}.values(), settings.output)


def _suspend_dags(found: Definitions) -> None:
    handover = Handover(found, resume=False)
    for manifest in (each for each in found.manifests if (each.kind, each.metadata("name")) in found.of_dags):
        if why := cannot_do_without_code(manifest):
            need = f"workflow {manifest.metadata('name')} needs the project's code, since {why}"
            raise click.ClickException(one_line(f"{need}. `tidemill deploy --print` uploads that and prints manifests"))
        handover.amend_printed(manifest.document.body, None)


def print_manifests(bodies: Iterable[Json], form: str | None) -> None:
    if form == "json":
        print_data({"apiVersion": "v1", "kind": "List", "items": list(bodies)}, "json")
    else:
        click.echo(to_yaml(bodies).encode(), nl=False)
