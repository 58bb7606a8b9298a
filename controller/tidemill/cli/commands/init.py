"""`tidemill init`."""

import shlex
from pathlib import Path

import click

from tidemill.cli import options
from tidemill.project.starter import write_starter
from tidemill.text import one_line


@click.command("init")
@click.argument("folder", default=".", type=click.Path(file_okay=False, path_type=Path))
@options.unused_context
@options.unused_namespace
def command(folder: Path) -> None:
    """Write a small project into FOLDER, ready for `test` and `deploy`. No file is overwritten."""
    workflow, written, kept = write_starter(folder)
    for verb, names in (("Wrote", written), ("Kept your", kept)):
        for name in names:
            click.echo(one_line(f"{verb} {folder / name}"))
    path = one_line(shlex.quote(str(folder)))
    click.echo(f"\nNext:\n  tidemill test {path}\n  tidemill deploy {path}\n  tidemill run {workflow} --watch")
