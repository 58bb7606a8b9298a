"""The one Workflow that an offline command works on."""

import click

from tidemill.api.kinds import WORKFLOW
from tidemill.cli.files import read
from tidemill.engine.plan.plan import Plan
from tidemill.manifests.lint import check
from tidemill.manifests.objects import Manifest
from tidemill.text import one_line

argument = click.argument("file", type=click.Path(exists=True, allow_dash=True))
option = click.option("--workflow", metavar="NAME", help="Which workflow, if the file has several.")


def read_workflow(file: str, name: str | None) -> tuple[Manifest, Plan]:
    """Exits with lint's errors unless it is valid."""
    found, findings = read([file])
    workflows = {each.metadata("name"): each for each in found if each.kind == WORKFLOW.name}
    chosen, plans = [each for key, each in workflows.items() if name in (None, key)], dict[tuple[str, str], Plan]()
    if errors := [
        each for each in (check(chosen, plans) if len(chosen) == 1 else findings) if each.severity == "error"
    ]:
        click.echo("\n".join(map(str, errors)), err=True)
        raise click.exceptions.Exit(1)
    if not workflows:
        raise click.ClickException(one_line(f"there is no Workflow in {file}"))
    if len(chosen) != 1:
        raise click.UsageError(one_line(f"choose a workflow with --workflow: {', '.join(workflows)}"))
    return chosen[0], next(iter(plans.values()))
