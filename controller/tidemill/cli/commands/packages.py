"""`tidemill packages`."""

import click

from tidemill.api.kinds import WORKFLOW
from tidemill.cli import completion, options
from tidemill.cli.output import note, print_data
from tidemill.cli.session import on_cluster, settings
from tidemill.client.cluster import Cluster
from tidemill.client.environments import read_environment
from tidemill.client.lookup import find_run
from tidemill.client.runs import definition_of
from tidemill.client.server import find_server
from tidemill.client.workflows import plan_of
from tidemill.engine.common.suggest import did_you_mean
from tidemill.kube.errors import NotFound
from tidemill.text import printable


@click.command("packages")
@click.argument("name", metavar="WORKFLOW|RUN", shell_complete=completion.runs)
@click.argument("task", required=False, shell_complete=completion.tasks)
@options.output
@on_cluster
async def command(cluster: Cluster, name: str, task: str | None) -> None:
    """Print the locked versions that the tasks of a workflow or a run get, as a requirements file."""
    subject = await cluster.find(WORKFLOW, name) or await find_run(cluster, name)
    definition = await definition_of(cluster, subject) if "workflow" in subject["spec"] else subject
    if not definition:
        raise NotFound(f"the definition of {name} cannot be read")
    tasks = plan_of(subject | {"spec": definition["spec"]}).tasks
    if task and task not in tasks:
        raise NotFound(f'there is no task "{task}".{did_you_mean(task, tasks)}')
    users: dict[str, list[str]] = {}
    for each in tasks.values():
        if each.environment and task in (None, each.name):
            users.setdefault(each.environment, []).append(each.name)
    found = []
    for pinned, names in users.items():
        if not (server := await find_server(cluster)):
            raise NotFound(f"no server keeps packages for namespace {cluster.namespace}")
        found.append((names, await read_environment(server, pinned)))
    if form := settings().output:
        print_data([{"tasks": names, "python": each.python, "packages": each.packages} for names, each in found], form)
        return
    if not found:
        note(f"{task or name} has no packages but those of its images.")
    for names, environment in found:
        click.echo(printable(f"# Python {environment.python}, for {', '.join(names)}"))
        for package, version in environment.packages.items():
            click.echo(printable(f"{package}=={version}"))
