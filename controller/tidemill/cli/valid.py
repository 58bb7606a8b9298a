"""Reading files for a command that needs all of their objects to be valid."""

from collections.abc import Sequence

import click

from tidemill.cli.files import read
from tidemill.cli.output import note
from tidemill.manifests.lint import check
from tidemill.manifests.objects import Manifest
from tidemill.text import one_line


def read_valid(files: Sequence[str]) -> list[Manifest]:
    """Prints what `lint` would, and exits 1 on an error."""
    found, findings = read(files)
    findings = sorted(dict.fromkeys([*findings, *check(found)]), key=lambda each: (each.file, each.line))
    for finding in findings:
        note(str(finding))
    if any(each.severity == "error" for each in findings):
        raise click.exceptions.Exit(1)
    if not found:
        raise click.ClickException(one_line(f"found no Workflow or Dataset in {', '.join(files)}"))
    return found
