"""`tidemill list`."""

from datetime import UTC, datetime
from itertools import chain
from typing import get_args

import click

from tidemill.api.base import Json
from tidemill.api.kinds import BACKFILL, DATASET, POOL, RUN, WORKFLOW
from tidemill.api.run import RunPhase
from tidemill.api.times import format_time
from tidemill.cli import completion, inputs, options
from tidemill.cli.output import elapsed, note, print_list, print_table
from tidemill.cli.session import on_cluster, settings
from tidemill.client.cluster import Cluster
from tidemill.client.history import Dates, zone_of
from tidemill.client.listing import Search
from tidemill.client.workflows import matches
from tidemill.engine.common.status import find_condition, timed_from
from tidemill.text import some

_MESSAGE_WIDTH = 100
_USUAL_LIMIT = 100

_KINDS = {"workflows": WORKFLOW, "runs": RUN, "backfills": BACKFILL, "pools": POOL, "datasets": DATASET}


class _What(click.Choice[str]):
    def normalize_choice(self, choice: object, ctx: click.Context | None) -> str:
        return str(choice).lower().removesuffix("s") + "s"


@click.command("list")
@click.argument("what", type=_What(list(_KINDS)), default="workflows")
@click.argument("workflow", required=False, shell_complete=completion.workflows)
@click.option("--tag", "tags", metavar="TAG", multiple=True, help="Only of workflows with this tag. May be repeated.")
@click.option("--owner", metavar="NAME", help="Only of this owner's workflows.")
@inputs.first_date
@inputs.last_date
@click.option(
    "--phase",
    "phases",
    type=click.Choice(get_args(RunPhase), case_sensitive=False),
    multiple=True,
    help="Only runs in this phase. May be repeated.",
)
@click.option(
    "--limit",
    type=click.IntRange(min=0),
    metavar="N",
    help=f"Only the newest N runs, or with 0 all. Default: the newest {_USUAL_LIMIT}, and every live one.",
)
@click.option("-A", "--all-namespaces", "everywhere", is_flag=True, help="Look in every namespace.")
@options.output
@on_cluster
async def command(
    cluster: Cluster,
    what: str,
    workflow: str | None,
    tags: tuple[str, ...],
    owner: str | None,
    first: str | None,
    last: str | None,
    phases: tuple[str, ...],
    limit: int | None,
    everywhere: bool,
) -> None:
    """List objects of one kind. Runs and backfills may be those of one WORKFLOW.

    Runs come by logical date, oldest first. Dates are read in the time zone of each run's workflow.
    """
    kind, tagged, narrowed = _KINDS[what], bool(tags) or owner is not None, bool(first or last or phases)
    if workflow and kind not in (RUN, BACKFILL):
        raise click.UsageError("only runs and backfills are listed by workflow: tidemill list runs WORKFLOW")
    if tagged and kind in (POOL, DATASET):
        raise click.UsageError(f"{what} have no tags and no owner")
    if kind is not RUN and (narrowed or limit is not None):
        raise click.UsageError("--from, --to, --phase and --limit are for runs: tidemill list runs")
    workflows = await cluster.all(WORKFLOW, everywhere=everywhere) if tagged or kind is WORKFLOW else []
    keys, following = {_workflow_key(each) for each in workflows if matches(each, tags, owner)}, None

    def chosen(each: Json) -> bool:
        return (not tagged or _workflow_key(each) in keys) and (not workflow or each["spec"]["workflow"] == workflow)

    if kind is RUN:
        found, following = await Search(workflow, first, last, phases, keys if tagged else None).newest(
            cluster, _USUAL_LIMIT if limit is None else limit or None, everywhere=everywhere, all_live=limit is None
        )
    else:
        found = filter(chosen, workflows if kind is WORKFLOW else await cluster.all(kind, everywhere=everywhere))
    if oldest := next(found, None):
        found = chain([oldest], found)
    if workflow and not oldest and not everywhere:
        # Refuses a name that no workflow has or had, and bounds in the wrong order.
        Dates.read(first, last, await zone_of(cluster, workflow))
    if form := settings().output:
        print_list(found, form)
    elif not oldest:
        where = "any namespace" if everywhere else f"namespace {cluster.namespace}"
        note(f"No {'such ' * (tagged or narrowed)}{what} in {where}.")
    else:
        now, columns = datetime.now(UTC), _COLUMNS[kind]
        rows = [
            {"NAMESPACE": each["metadata"]["namespace"] if everywhere else "", "NAME": each["metadata"]["name"]}
            | columns(each, now)
            for each in found
        ]
        print_table(list(rows[0]), (list(row.values()) for row in rows))
    if following:
        note(f"There are older runs. For the next: --to {format_time(following)}. For all: --limit 0.")


def _workflow_key(found: Json) -> tuple[str, str]:
    return found["metadata"]["namespace"], found["spec"].get("workflow", found["metadata"]["name"])


def _workflow_columns(workflow: Json, now: datetime) -> Json:
    status = workflow.get("status", {})
    ready = find_condition(status, "Ready") or {"status": "Unknown", "message": "no operator has seen it yet"}
    return {
        "READY": ready["status"],
        "SCHEDULE": status.get("schedule", ""),
        "ACTIVE": status.get("activeRuns", ""),
        "LAST RUN": status.get("lastRun", {}).get("phase", ""),
        "NEXT RUN": status.get("nextRunAt", ""),
        "OWNER": workflow["spec"].get("owner", ""),
        "TAGS": ",".join(workflow["spec"].get("tags", ())),
        "MESSAGE": _brief(ready["message"] or status.get("message", "")),
    }


def _run_columns(run: Json, now: datetime) -> Json:
    status = run.get("status", {})
    return {
        "WORKFLOW": run["spec"]["workflow"],
        "PHASE": status.get("phase", "Queued"),
        "PROGRESS": status.get("progress", ""),
        "LOGICAL DATE": status.get("logicalDate", ""),
        "TOOK": elapsed(timed_from(status), status.get("finishedAt"), now),
        "AGE": elapsed(run["metadata"]["creationTimestamp"], None, now),
        "MESSAGE": _brief(status.get("message", "")),
    }


def _backfill_columns(backfill: Json, now: datetime) -> Json:
    spec, status = backfill["spec"], backfill.get("status", {})
    return {
        "WORKFLOW": spec["workflow"],
        "PHASE": status.get("phase", "Queued"),
        "PROGRESS": status.get("progress", ""),
        "FROM": spec["from"],
        "TO": spec["to"],
        "AGE": elapsed(backfill["metadata"]["creationTimestamp"], None, now),
        "MESSAGE": _brief(status.get("message", "")),
    }


def _pool_columns(pool: Json, now: datetime) -> Json:
    status = pool.get("status", {})
    return {"SLOTS": pool["spec"]["slots"], "USED": status.get("used", ""), "WAITING": status.get("waiting", "")}


def _dataset_columns(dataset: Json, now: datetime) -> Json:
    status = dataset.get("status", {})
    return {
        "FRESH": (find_condition(status, "Fresh") or {}).get("status", "Unknown"),
        "EVENTS": status.get("version", ""),
        "UPDATED": f"{elapsed(status['updatedAt'], None, now)} ago" if "updatedAt" in status else "never",
        "PRODUCERS": some(status.get("producers", [])),
        "CONSUMERS": some(status.get("consumers", [])),
        "MESSAGE": _brief(status.get("message", "")),
    }


_COLUMNS = {
    WORKFLOW: _workflow_columns,
    RUN: _run_columns,
    BACKFILL: _backfill_columns,
    POOL: _pool_columns,
    DATASET: _dataset_columns,
}


def _brief(message: str) -> str:
    line = message.partition("\n")[0]
    return line if len(line) <= _MESSAGE_WIDTH else line[: _MESSAGE_WIDTH - 1] + "…"
