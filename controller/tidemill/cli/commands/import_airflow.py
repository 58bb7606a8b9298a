"""`tidemill import-airflow`."""

import re
from pathlib import Path

import click

from tidemill.airflow_import import report
from tidemill.airflow_import.importer import import_dags
from tidemill.airflow_import.loading import LoadError, Source
from tidemill.airflow_import.scope import Options
from tidemill.cli import airflow_options, options
from tidemill.cli.output import note, print_data
from tidemill.project.project import root_of
from tidemill.sdk.manifests import to_yaml
from tidemill.text import one_line


def _pairs(given: tuple[str, ...], pattern: str, option: str, example: str) -> dict[str, str]:
    for each in given:
        if not re.fullmatch(pattern, each):
            raise click.BadParameter(f"{each!r} should look like {example}", param_hint=option)
    return dict(each.rsplit("=", 1) for each in given)


@click.command("import-airflow")
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@click.option("--image", help="Your image with Airflow, for the DAGs' tasks.")
@click.option("--dags-folder", metavar="PATH", help="Where that image has the DAG folder. Default: in the project.")
@click.option("--python", metavar="PROGRAM", help="The Python that has Airflow. Default: this one, or that of airflow.")
@click.option("--pool", "pools", metavar="NAME=SLOTS", multiple=True, help="The size of one of Airflow's pools.")
@click.option("--mount", "mounts", metavar="PATH=CLAIM", multiple=True, help="A folder that the workers shared.")
@airflow_options.variables
@airflow_options.connections
@options.unused_context
@options.unused_namespace
@options.output
@options.pass_settings
def command(
    settings: options.Settings,
    path: Path,
    image: str | None,
    dags_folder: str | None,
    python: str | None,
    pools: tuple[str, ...],
    mounts: tuple[str, ...],
    variables: tuple[Path, ...],
    connections: tuple[Path, ...],
) -> None:
    """Print manifests for the DAGs in a file or folder, and report on each.

    Your Airflow, 2 or 3, loads the files, which runs their top-level code. The report goes to standard error, and the
    exit code is 1 if a DAG needs work or a file does not load. The workflows start suspended.

    \b
      tidemill import-airflow dags/ --image my/tasks:1 > workflows.yaml
    """
    sizes = {name: int(slots) for name, slots in _pairs(pools, r".+=[1-9][0-9]{0,5}", "--pool", "database=4").items()}
    chosen = Options(image, sizes, _pairs(mounts, r"/.*=.+", "--mount", "/data=my-claim"), dags_folder)
    exports = airflow_options.exports_in(variables, connections)
    root, _ = root_of(path.resolve())
    source = Source(path, root, python=python, exports=exports, has_all_variables=bool(variables))
    try:
        conversion = import_dags(source, chosen)
    except LoadError as error:
        raise click.ClickException(one_line(str(error))) from None
    if settings.output == "json":
        print_data({"manifests": conversion.manifests, **report.as_data(conversion)}, "json")
    else:
        click.echo(to_yaml(conversion.manifests).encode(), nl=False)
        for line in report.as_lines(conversion):
            note(line)
    raise click.exceptions.Exit(int(conversion.needs_work))
