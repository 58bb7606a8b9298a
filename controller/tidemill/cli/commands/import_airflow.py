"""`tidemill import-airflow`."""

from pathlib import Path

import click

from tidemill.airflow_import import report
from tidemill.airflow_import.importer import import_dags
from tidemill.airflow_import.loading import LoadError
from tidemill.airflow_import.scope import Options
from tidemill.cli import airflow_options, options
from tidemill.cli.output import note, print_data
from tidemill.project.airflow.layout import Layout
from tidemill.project.airflow.options import DagOptions
from tidemill.project.project import Project
from tidemill.sdk.manifests import to_yaml
from tidemill.text import one_line


@click.command("import-airflow")
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@airflow_options.for_import
@options.unused_context
@options.unused_namespace
@options.output
@options.pass_settings
def command(settings: options.Settings, path: Path, dag_options: DagOptions) -> None:
    """Print manifests for the DAGs in a file or folder, and report on each.

    Your Airflow, 2 or 3, loads the files, which runs their top-level code. The report goes to standard error, and the
    exit code is 1 if a DAG needs work or a file does not load. The workflows start suspended.

    \b
      tidemill import-airflow dags/ --image my/tasks:1 > workflows.yaml

    With --variables or --connections, the manifests begin with Secrets that hold their values.
    """
    given, exports = dag_options, airflow_options.exports_in(dag_options)
    source = Layout.of(Project.at(path), named=False).source(given, exports)
    try:
        conversion = import_dags(source, Options(given.image, given.pools, given.claims, given.dags_folder))
    except LoadError as error:
        raise click.ClickException(one_line(str(error))) from None
    manifests = [*exports.secrets(), *conversion.manifests]
    if settings.output == "json":
        print_data({"manifests": manifests, **report.as_data(conversion)}, "json")
    else:
        click.echo(to_yaml(manifests).encode(), nl=False)
        for line in report.as_lines(conversion):
            note(line)
    if names := " and ".join(each["metadata"]["name"] for each in exports.secrets()):
        note(f"The manifests begin with the Secret {names}, so keep them out of Git.")
    raise click.exceptions.Exit(int(conversion.needs_work))
