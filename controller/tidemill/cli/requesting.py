"""What the commands that hand a request to a run share."""

from collections.abc import Sequence

import click

from tidemill.api.base import Json
from tidemill.api.run import RequestAction
from tidemill.cli.output import report
from tidemill.client.approvals import pending_approvals
from tidemill.client.cluster import Cluster
from tidemill.client.lookup import find_run
from tidemill.client.requests import ask
from tidemill.client.runs import list_runs
from tidemill.text import one_line

no_downstream = click.option(
    "--no-downstream", "downstream", flag_value=False, default=True, help="Leave the tasks that follow as they are."
)


async def request(cluster: Cluster, run: Json, action: RequestAction, tasks: Sequence[str] = (), **flags: bool) -> Json:
    """The run, once the operator has done it. Exits 1 if it refuses or does not answer."""
    name = run["metadata"]["name"]
    answered = await ask(cluster, run, {"action": action, **({"tasks": list(tasks)} if tasks else {}), **flags})
    if answered is None:
        why = "its tasks are still stopping" if "stopping" in run.get("status", ()) else "is an operator running?"
        raise click.ClickException(f"no answer yet ({why}); the request stays on {name} until it is handled")
    if answered.answer != "Done":
        raise click.ClickException(one_line(f"{name}: {answered.answer.removeprefix('Refused: ')}"))
    return answered.run


def done(run: Json, words: str) -> None:
    name = run["metadata"]["name"]
    report({"run": name, "answer": "Done"}, f"{name} {words}")


async def awaiting_approval(cluster: Cluster, name: str) -> Json:
    """A workflow's name must not let somebody approve another run than the one that they looked at."""
    run = await find_run(cluster, name)
    if run["spec"]["workflow"] != name or run["metadata"]["name"] == name:
        return run
    waiting = [each for each in await list_runs(cluster, name) if any(pending_approvals(each.get("status", {})))]
    if len(waiting) > 1:
        names = ", ".join(each["metadata"]["name"] for each in waiting)
        raise click.UsageError(f"several runs of {name} wait for approval; name one: {names}")
    return waiting[0] if waiting else run
