"""`tidemill lint`."""

import gc
from pathlib import Path

import click

from tidemill.api.kinds import WORKFLOW
from tidemill.cli import airflow_options, options
from tidemill.cli.files import read
from tidemill.cli.output import note, print_data
from tidemill.manifests.lint import check
from tidemill.manifests.objects import Finding, Manifest
from tidemill.project.airflow.options import DagOptions
from tidemill.project.definitions import is_dag_file
from tidemill.text import counted


@click.command("lint")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(exists=True, allow_dash=True))
@airflow_options.for_project
@options.unused_context
@options.unused_namespace
@options.output
@options.pass_settings
def command(settings: options.Settings, files: tuple[str, ...], dag_options: DagOptions) -> None:
    """Check manifests as the API server and the operator would, with no cluster.

    FILE may be a folder, or - for standard input. Objects of other projects are passed over. A folder of Airflow
    DAGs is loaded with Airflow, which runs its files.
    """
    # Nearly all that is built here stays in use, so looking for garbage would only cost time.
    gc.disable()
    click.get_current_context().call_on_close(gc.enable)
    found, findings = _read(files, dag_options)
    findings = sorted(dict.fromkeys([*findings, *check(found)]), key=lambda each: (each.file, each.line))
    errors = sum(each.severity == "error" for each in findings)
    if not found and not errors:
        raise click.ClickException("found nothing with apiVersion: tidemill.dev/v1")
    if settings.output:
        print_data({"objects": len(found), "problems": [each._asdict() for each in findings]}, settings.output)
    else:
        for finding in findings:
            click.echo(str(finding))
        note(f"Found {counted(errors, 'error')}." if errors else f"Checked {counted(len(found), 'object')}: no errors.")
    raise click.exceptions.Exit(1 if errors else 0)


def _read(files: tuple[str, ...], dag_options: DagOptions) -> tuple[list[Manifest], list[Finding]]:
    dag_files = [each for each in files if is_dag_file(Path(each))]
    found, findings = read([each for each in files if each not in dag_files])
    has_workflows = bool(findings) or any(each.kind == WORKFLOW.name for each in found)
    folders = [each for each in files if Path(each).is_dir() and (dag_options.dags or not has_workflows)]
    if dag_files or folders:
        # This takes as long to import as most files take to check.
        from tidemill.cli.dags import lint_dags

        found, of_dags = lint_dags([*dag_files, *folders], found, dag_options)
        findings += of_dags
    return found, findings
