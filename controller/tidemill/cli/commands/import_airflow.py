"""`tidemill import-airflow`."""

import re
from pathlib import Path

import click

from tidemill.airflow_import import loading, report
from tidemill.airflow_import.convert import convert
from tidemill.airflow_import.scope import Options
from tidemill.cli import options
from tidemill.cli.output import note, print_data
from tidemill.sdk.functions import PYTHON_IMAGE
from tidemill.sdk.manifests import to_yaml
from tidemill.text import one_line


def _pairs(given: tuple[str, ...], pattern: str, option: str, example: str) -> dict[str, str]:
    for each in given:
        if not re.fullmatch(pattern, each):
            raise click.BadParameter(f"{each!r} should look like {example}", param_hint=option)
    return dict(each.rsplit("=", 1) for each in given)


@click.command("import-airflow")
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@click.option("--image", default=PYTHON_IMAGE, show_default=True, help="The image of Bash and Python tasks.")
@click.option("--python", metavar="PROGRAM", help="The Python that has Airflow. Default: this one, or that of airflow.")
@click.option("--pool", "pools", metavar="NAME=SLOTS", multiple=True, help="The size of one of Airflow's pools.")
@click.option("--mount", "mounts", metavar="PATH=CLAIM", multiple=True, help="A folder that the workers shared.")
@options.unused_context
@options.unused_namespace
@options.output
@options.pass_settings
def command(
    settings: options.Settings,
    path: Path,
    image: str,
    python: str | None,
    pools: tuple[str, ...],
    mounts: tuple[str, ...],
) -> None:
    """Print manifests for the DAGs in a file or folder, and report on each.

    Your Airflow, 2 or 3, loads the files, which runs their top-level code. The report goes to standard error, and the
    exit code is 1 if a DAG needs work or a file does not load. The workflows start suspended.

    \b
      tidemill import-airflow dags/ --image my/tasks:1 > workflows.yaml
    """
    sizes = {name: int(slots) for name, slots in _pairs(pools, r".+=[1-9][0-9]{0,5}", "--pool", "database=4").items()}
    chosen = Options(image, sizes, _pairs(mounts, r"/.*=.+", "--mount", "/data=my-claim"))
    try:
        dump = loading.load(path, python or loading.airflow_python())
    except loading.LoadError as error:
        raise click.ClickException(one_line(str(error))) from None
    if not dump.dags and not dump.failures:
        raise click.ClickException(one_line(f"Airflow {dump.version} found no DAG in {path}"))
    shared, imported = convert(dump, chosen)
    manifests = [*shared, *(each.workflow for each in imported)]
    if settings.output == "json":
        print_data({"manifests": manifests, **report.as_data(imported, dump.failures)}, "json")
    else:
        click.echo(to_yaml(manifests).encode(), nl=False)
        for line in report.as_lines(imported, dump.failures):
            note(line)
    raise click.exceptions.Exit(1 if dump.failures or any(each.result == "needs work" for each in imported) else 0)
