"""`tidemill graph`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from tidemill.api.run import RunStatus
from tidemill.cli import completion, drawing, options, workflow_file
from tidemill.cli.output import print_data
from tidemill.client.graph import Graph
from tidemill.project.reading import SUFFIXES

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

_FORMS = {"text": drawing.text, "mermaid": drawing.mermaid, "dot": drawing.dot}


def _complete(ctx: click.Context, param: click.Parameter, typed: str) -> "list[CompletionItem] | list[str]":
    return completion.runs(ctx, param, typed) or click.Path().shell_complete(ctx, param, typed)


@click.command("graph")
@click.argument("name", metavar="FILE|NAME", shell_complete=_complete)
@workflow_file.option
@click.option(
    "-f",
    "--format",
    "form",
    type=click.Choice(list(_FORMS), case_sensitive=False),
    default="text",
    help="For a terminal (the default), for Markdown, or for Graphviz.",
)
@options.context
@options.namespace
@options.output
@options.pass_settings
def command(settings: options.Settings, name: str, workflow: str | None, form: str) -> None:
    """Draw the tasks of a file, or of the run or else the workflow of this NAME. A run's have their phases.

    WORKFLOW@DATE is a run, and workflow/NAME is always the workflow.
    """
    status: RunStatus | None = None
    if name == "-" or Path(name).is_file() or Path(name).suffix.lower() in SUFFIXES:
        graph = Graph.of(workflow_file.read_workflow(name, workflow)[1])
    else:
        graph, status = _from_cluster(name)
    nodes = drawing.nodes_of(graph, status)
    if settings.output:
        print_data({"nodes": [node._asdict() | {"after": list(node.after)} for node in nodes]}, settings.output)
    else:
        click.echo("\n".join(_FORMS[form](nodes)))


def _from_cluster(name: str) -> tuple[Graph, RunStatus | None]:
    import asyncio

    from tidemill.api.kinds import RUN
    from tidemill.cli.session import connected
    from tidemill.client.cluster import Cluster
    from tidemill.client.lookup import find_subject
    from tidemill.client.runs import run_graph
    from tidemill.client.workflows import plan_of

    async def read(cluster: Cluster) -> tuple[Graph, RunStatus | None]:
        found = await find_subject(cluster, name)
        if found["kind"] == RUN.name:
            return await run_graph(cluster, found), found.get("status", {})
        return Graph.of(plan_of(found)), None

    return asyncio.run(connected(read))
