"""`tidemill backfill`."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import get_args

import click

from tidemill.api.backfill import BackfillSpec, Rerun
from tidemill.api.kinds import WORKFLOW
from tidemill.api.times import parse_time
from tidemill.cli import completion, inputs, options
from tidemill.cli.output import interval_data, local, note, print_data, print_table, report
from tidemill.cli.session import on_cluster, settings
from tidemill.cli.watching import watch_backfill
from tidemill.client import backfills
from tidemill.client.cluster import Cluster
from tidemill.client.workflows import plan_of
from tidemill.engine.backfill.reconcile import Range
from tidemill.engine.common.problems import Invalid, parse
from tidemill.engine.plan.plan import Plan
from tidemill.text import counted

_ACTIONS = {"run": "run", "pass": "pass over", "wait": "wait for its run", "unknown": "stop: use --rerun All"}


@click.command("backfill")
@completion.workflow_argument
@inputs.time_option("--from", "first", required=True, help="The first logical date.")
@inputs.time_option("--to", "last", required=True, help="The last logical date. A bare date covers its whole day.")
@click.option(
    "--rerun",
    type=click.Choice(get_args(Rerun), case_sensitive=False),
    default="Missing",
    help="Run the intervals that never ran (the default), those and the failed ones, or all.",
)
@click.option("--max-active-runs", type=click.IntRange(1, 1000), metavar="N", help="Runs at once. Default: 4.")
@inputs.param
@inputs.no_emit
@click.option("--dry-run", is_flag=True, help="Only list what it would do with each interval.")
@click.option("-d", "--detach", is_flag=True, help="Do not wait for it.")
@options.note
@options.output
@on_cluster
async def command(
    cluster: Cluster,
    name: str,
    first: str,
    last: str,
    rerun: Rerun,
    max_active_runs: int | None,
    texts: dict[str, str],
    emit: bool,
    dry_run: bool,
    detach: bool,
) -> None:
    """Run WORKFLOW for past intervals, show the progress, and exit 1 unless all succeed."""
    workflow = await cluster.get(WORKFLOW, name)
    plan = plan_of(workflow)
    given = {"workflow": name, "from": first, "to": last, "rerun": rerun, "maxActiveRuns": max_active_runs}
    spec = parse(BackfillSpec, given | {"params": inputs.read_params(plan.spec, texts) or None, "emit": emit})
    try:
        wanted = Range(spec, plan, parse_time(workflow["metadata"]["creationTimestamp"]), datetime.now(UTC))
        if not next(wanted.after(), None):
            raise click.UsageError(f"no interval of {name} that has ended has a logical date from {first} to {last}")
        if dry_run:
            _print_steps(
                backfills.foresee(wanted, rerun, await backfills.history_of(cluster, workflow, plan)), wanted, plan
            )
            return
    except Invalid as invalid:
        [(*_, field), message], *_ = invalid.problems
        raise click.UsageError(f"{name if field == 'workflow' else f'--{field}'}: {message}") from None
    backfill = await backfills.start_backfill(cluster, spec.manifest())
    if detach or not settings().output:
        report(backfill, backfill["metadata"]["name"])
    if not detach:
        await watch_backfill(cluster, backfill)


def _print_steps(foreseen: Iterable[backfills.Step], wanted: Range, plan: Plan) -> None:
    steps = list(foreseen)
    if form := settings().output:
        data = [interval_data(wanted.table, each) | {"results": past, "action": need} for each, past, need in steps]
        print_data({"intervals": data}, form)
        return
    print_table(
        ("LOGICAL DATE", "SO FAR", "ACTION"),
        (
            (local(wanted.table.logical_date(each), plan.zone), ", ".join(past) or "no run", _ACTIONS[need])
            for each, past, need in steps
        ),
    )
    note(f"Would run {sum(step.need == 'run' for step in steps):,} of {counted(len(steps), 'interval')}.")
