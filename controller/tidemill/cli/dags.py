"""What the commands share for a project whose workflows are Airflow DAGs."""

from collections.abc import Sequence
from pathlib import Path

import click

from tidemill.airflow_import.exports import Exports
from tidemill.cli.airflow_options import exports_in
from tidemill.cli.output import note
from tidemill.manifests.objects import Finding, Manifest
from tidemill.project.airflow.layout import Layout
from tidemill.project.airflow.options import DagOptions
from tidemill.project.airflow.private_files import leave_out_exports
from tidemill.project.airflow.reading import Dags, has_dags, read_dags
from tidemill.project.definitions import Definitions, is_dag_file, python_files_in
from tidemill.project.project import Project
from tidemill.project.tree import walk
from tidemill.text import counted, some

_DIFFERENCES_SHOWN = 10


def with_dags(
    own: Definitions, options: DagOptions, exports: Exports, *, named: bool = False, local: bool = False
) -> Definitions:
    """A project's `own` objects, with those of its DAGs. With `local`, their tasks are to run on this machine."""
    assert own.project
    if has_dags(own, options):
        return read_dags(own, Layout.of(own.project, named=named), options, exports, note, local=local)
    if own.dag_files and not own.findings and not any(map(runs_airflow, own.manifests)):
        note(f"Did not read Airflow's {some(own.dag_files)}, since the folder has workflows. For both, give --dags.")
    if own.project.whole and (exports.variables or exports.connections):
        own.tree = own.tree or walk(own.project)
        leave_out_exports(own.tree, (*options.variables, *options.connections), exports, [own.project.root])
    return own


def lint_dags(
    paths: Sequence[str], manifests: list[Manifest], options: DagOptions
) -> tuple[list[Manifest], list[Finding]]:
    """These `manifests` with those of any DAGs in the paths. No other Python file of a folder is run."""
    exports, findings = exports_in(options), list[Finding]()
    for path in (path for path in dict.fromkeys(paths) if _is_for_airflow(Path(path), options)):
        own = Definitions(manifests, [], set())
        dags = read_dags(own, Layout.of(Project.at(path), named=False), options, exports, note, local=False)
        manifests, findings = dags.manifests, [*findings, *dags.refused, *dags.differences]
    return manifests, findings


def _is_for_airflow(path: Path, options: DagOptions) -> bool:
    if not path.is_dir():
        return is_dag_file(path)
    found = python_files_in(path)
    return bool(found.dags) and (options.dags or not found.workflows)


def runs_airflow(manifest: Manifest) -> bool:
    """For one that is not linted yet."""
    spec = manifest.document.body.get("spec")
    return isinstance(spec, dict) and "airflow" in spec


def report(found: Definitions, *, in_full: bool = False) -> None:
    """For a command that goes on with the DAGs that have a workflow. Exits if there are none."""
    for finding in found.refused:
        note(str(finding))
    if found.refused and not found.manifests:
        raise click.exceptions.Exit(1)
    if isinstance(found, Dags):
        for finding in (listed := found.differences[: None if in_full else _DIFFERENCES_SHOWN]):
            note(str(finding))
        if more := len(found.differences) - len(listed):
            note(f"Warning: {counted(more, 'more difference')} from Airflow. `lint` and `deploy --dry-run` list all.")
        for need in found.needs:
            note(f"To provide: {need}.")
