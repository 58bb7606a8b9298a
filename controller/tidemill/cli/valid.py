"""Reading files for a command that needs all of their objects to be valid."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from tidemill.airflow_import.exports import Exports
from tidemill.cli.dags import report, with_dags
from tidemill.cli.output import note
from tidemill.manifests.lint import check
from tidemill.manifests.objects import Finding
from tidemill.project import definitions
from tidemill.project.airflow.options import DagOptions
from tidemill.project.definitions import Definitions
from tidemill.project.project import Project
from tidemill.project.reading import Reader
from tidemill.text import one_line


def read_valid(
    paths: Sequence[str], options: DagOptions, exports: Exports, *, local: bool = False
) -> dict[str, Definitions]:
    """By path. A folder is read as a project. Prints what `lint` would, and exits 1 on an error."""
    found = {
        path: with_dags(read_project(Project.at(path)), options, exports, local=local)
        for path in dict.fromkeys(paths)
        if Path(path).is_dir() or definitions.is_dag_file(Path(path))
    }
    for each in found.values():
        report(each)
    with Reader() as reader:
        for path in (path for path in dict.fromkeys(paths) if path not in found):
            found[path] = definitions.read_file(reader, path)
    manifests = [each for path in dict.fromkeys(paths) for each in found[path].manifests]
    exit_on_errors([*(finding for each in found.values() for finding in each.findings), *check(manifests)])
    if not manifests:
        raise nothing_found(paths)
    return {path: found[path] for path in paths}


def read_project(project: Project) -> Definitions:
    found = definitions.read(project)
    if found.note:
        note(found.note)
    return found


def exit_on_errors(findings: Iterable[Finding]) -> None:
    findings = sorted(dict.fromkeys(findings), key=lambda each: (each.file, each.line))
    for finding in findings:
        note(str(finding))
    if any(each.severity == "error" for each in findings):
        raise click.exceptions.Exit(1)


def nothing_found(paths: Sequence[str]) -> click.ClickException:
    return click.ClickException(one_line(f"found no Workflow or Dataset in {', '.join(paths)}"))
