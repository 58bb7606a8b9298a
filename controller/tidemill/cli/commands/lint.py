"""`tidemill lint`."""

import gc

import click

from tidemill.cli import options
from tidemill.cli.files import read
from tidemill.cli.output import note, print_data
from tidemill.manifests.lint import check
from tidemill.text import counted


@click.command("lint")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(exists=True, allow_dash=True))
@options.unused_context
@options.unused_namespace
@options.output
@options.pass_settings
def command(settings: options.Settings, files: tuple[str, ...]) -> None:
    """Check manifests as the API server and the operator would, with no cluster.

    FILE may be a folder, or - for standard input. Objects of other projects are passed over.
    """
    # Nearly all that is built here stays in use, so looking for garbage would only cost time.
    gc.disable()
    click.get_current_context().call_on_close(gc.enable)
    found, findings = read(files)
    findings = sorted(dict.fromkeys([*findings, *check(found)]), key=lambda each: (each.file, each.line))
    errors = sum(each.severity == "error" for each in findings)
    if not found and not errors:
        raise click.ClickException(
            "found nothing with apiVersion: tidemill.dev/v1. A Python file is read only if it is named"
        )
    if settings.output:
        print_data({"objects": len(found), "problems": [each._asdict() for each in findings]}, settings.output)
    else:
        for finding in findings:
            click.echo(str(finding))
        note(f"Found {counted(errors, 'error')}." if errors else f"Checked {counted(len(found), 'object')}: no errors.")
    raise click.exceptions.Exit(1 if errors else 0)
