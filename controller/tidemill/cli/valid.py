"""Reading files for a command that needs all of their objects to be valid."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from tidemill.cli.files import read
from tidemill.cli.output import note
from tidemill.manifests.lint import check
from tidemill.manifests.objects import Finding, Manifest
from tidemill.project import definitions
from tidemill.project.project import Project
from tidemill.text import one_line


def read_valid(paths: Sequence[str]) -> list[Manifest]:
    """Prints what `lint` would, and exits 1 on an error. A folder is read as a project."""
    found, findings = read(path for path in paths if not Path(path).is_dir())
    for folder in dict.fromkeys(path for path in paths if Path(path).is_dir()):
        more = read_project(Project.at(folder))
        found, findings = found + more.manifests, findings + more.findings
    exit_on_errors([*findings, *check(found)])
    if not found:
        raise nothing_found(paths)
    return found


def read_project(project: Project) -> definitions.Definitions:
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
