"""`unshare --net python -m dev.dags FOLDER --python PROGRAM`."""

import socket
from pathlib import Path

import click

from dev.dags.measure import measure
from tidemill.airflow_import.scope import Options
from tidemill.cli import airflow_options
from tidemill.project.airflow.layout import Layout
from tidemill.project.airflow.options import DagOptions
from tidemill.project.project import Project


@click.command()
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@airflow_options.for_import
def main(folder: Path, dag_options: DagOptions) -> None:
    """Count the DAGs that need no work, and compare how their tasks render. Exits 1 if a rendering differs."""
    if not dag_options.python:
        raise click.UsageError("name the Python that has Airflow with --python")
    if any(name == "eth0" or name.startswith(("en", "wl")) for _, name in socket.if_nameindex()):
        raise click.UsageError("this runs the folder's code, so start it under `unshare --net`")
    source = Layout.of(Project.at(folder), named=False).source(dag_options, airflow_options.exports_in(dag_options))
    found = measure(source, Options(dag_options.image, dag_options.pools, dag_options.claims))
    needing_work = (f"{name} needs work: {why}" for name, why in found.needing_work.items())
    unloaded = (f"Airflow does not load {file}: {why.strip().splitlines()[-1]}" for file, why in found.unloaded.items())
    for line in (*unloaded, *needing_work, *found.unrendered, *found.differences):
        click.echo(line)
    ready, counts = len(found.loaded) - len(found.needing_work), found.renderings
    click.echo(
        f"Airflow {found.conversion.version} loads {len(found.loaded)} DAGs, of which {ready} need no work"
        f" ({ready / max(len(found.loaded), 1):.1%}). Of {counts.total()} airflow tasks, {counts['same']} render as in"
        f" Airflow, {counts['differs']} differ, and Airflow cannot render {counts['needs a run']} outside a run."
    )
    raise click.exceptions.Exit(int(bool(found.differences)))


main()
