"""`tidemill status RUN TASK`: a task's attempts, and the command of each."""

from datetime import UTC, datetime
from itertools import groupby
from textwrap import indent

import click

from tidemill.api.base import Json
from tidemill.cli.output import elapsed, note, print_data, print_table
from tidemill.cli.session import settings
from tidemill.client.attempts import read_attempts
from tidemill.client.cluster import Cluster
from tidemill.client.runs import run_graph
from tidemill.client.tasks import describe_status, resolve, status_of
from tidemill.engine.common.ui_links import task_link
from tidemill.engine.task.table import TaskRef
from tidemill.text import one_line, printable, some


async def show_attempts(cluster: Cluster, run: Json, name: str) -> str:
    """Gives the task's phase."""
    graph, ref = await run_graph(cluster, run), TaskRef.parse(name)
    if (refs := resolve(name, graph, run.get("status", {}))) != [ref]:
        raise click.UsageError(f"{name} is a group; name one of its tasks: {some(list(map(str, refs)))}")
    task, status = graph.task(ref.task), status_of(ref, run.get("status", {}))
    if ref.map_index is None and (task.is_mapped if task else "count" in status):
        raise click.UsageError(f"{name} has a forEach; name one of its instances: '{name}[0]'")
    attempts = await read_attempts(cluster, run, ref, task, status) if task is None or task.has_pod else []
    if form := settings().output:
        print_data({"run": run["metadata"]["name"], "task": name, "status": status, "attempts": attempts}, form)
    elif attempts:
        _print(attempts)
    else:
        note(f"{name} has had no pod; it is {describe_status(status)}")
    if not form and (url := run.get("status", {}).get("url")):
        click.echo(f"\n{one_line(task_link(url, name))}")
    return status.get("phase", "")


def _print(attempts: list[Json]) -> None:
    now = datetime.now(UTC)

    def row(each: Json) -> tuple[object, ...]:
        started, finished = each.get("startedAt", ""), each.get("finishedAt", "")
        took = elapsed(started, finished, now) if finished or each.get("phase") == "Running" else ""
        facts = (each.get(key, "") for key in ("exitCode", "pod", "node"))
        return each["number"], each.get("phase", "Unknown"), started, finished, took, *facts

    print_table(("ATTEMPT", "PHASE", "STARTED", "FINISHED", "TOOK", "EXIT CODE", "POD", "NODE"), map(row, attempts))
    known = (each for each in attempts if "command" in each)
    for (image, command, values), same in groupby(known, lambda each: (each["image"], each["command"], each["values"])):
        numbers = [str(each["number"]) for each in same]
        title = f"Attempt {numbers[0]}" if len(numbers) == 1 else f"Attempts {some(numbers, 10)}"
        click.secho(f"\n{title}, in {one_line(str(image))}:", bold=True)
        lines = [*(f"{key}={value}" for key, value in values.items()), command or "(the image's own command)"]
        click.echo(indent(printable("\n".join(lines)).rstrip(), "  "))
