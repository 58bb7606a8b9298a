"""`tidemill mark`."""

import click

from tidemill.api.run import RequestAction
from tidemill.cli import completion, options, requesting
from tidemill.cli.session import on_cluster
from tidemill.client.cluster import Cluster
from tidemill.client.lookup import find_run

_ACTIONS: dict[str, RequestAction] = {"succeeded": "MarkSucceeded", "failed": "MarkFailed"}


@click.command("mark")
@completion.run_argument
@completion.tasks_argument
@click.argument("result", type=click.Choice(list(_ACTIONS), case_sensitive=False))
@requesting.no_downstream
@options.note
@options.output
@on_cluster
async def command(cluster: Cluster, name: str, tasks: tuple[str, ...], result: str, downstream: bool) -> None:
    """Give tasks a result by hand, stopping those that run. Tasks after them that never ran are decided again.

    With no TASK, "succeeded" marks the failed tasks, and "failed" the unfinished ones.
    RUN may be WORKFLOW@DATE, or a workflow's name for its latest run.
    TASK may be a group, or an instance: 'load[3]'.
    """
    run = await requesting.request(
        cluster, await find_run(cluster, name), _ACTIONS[result], tasks, downstream=downstream
    )
    default = "its failed tasks" if result == "succeeded" else "its unfinished tasks"
    requesting.done(run, f"has {', '.join(tasks) or default} marked as {result}")
