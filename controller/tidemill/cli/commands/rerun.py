"""`tidemill rerun`."""

import click

from tidemill.cli import completion, inputs, options, requesting
from tidemill.cli.output import note
from tidemill.cli.session import on_cluster, settings
from tidemill.cli.watching import watch_run
from tidemill.client.cluster import Cluster
from tidemill.client.effects import is_outdated
from tidemill.client.lookup import find_run
from tidemill.client.runs import run_graph

_AT_ONCE = 4


@click.command("rerun")
@completion.run_argument
@completion.tasks_argument
@inputs.time_option("--from", "first", help="Repeat the workflow's runs from this logical date on.")
@inputs.time_option("--to", "last", help="Repeat its runs up to this logical date. A bare date covers its whole day.")
@click.option("--failed", is_flag=True, help="Only what failed, could not run or was cancelled.")
@requesting.no_downstream
@click.option("--latest", is_flag=True, help="Follow the workflow as it is today, not as it was when the run started.")
@click.option(
    "--max-active-runs", type=click.IntRange(1, 100), metavar="N", help=f"Runs of a range at once. Default: {_AT_ONCE}."
)
@click.option("--dry-run", is_flag=True, help="Only list what it would do with each run of a range.")
@click.option("-w", "--watch", is_flag=True, help="Show its progress, and exit 1 unless it succeeds, as a range does.")
@options.note
@options.output
@on_cluster
async def command(
    cluster: Cluster,
    name: str,
    tasks: tuple[str, ...],
    first: str | None,
    last: str | None,
    failed: bool,
    downstream: bool,
    latest: bool,
    max_active_runs: int | None,
    dry_run: bool,
    watch: bool,
) -> None:
    """Repeat these tasks of a run, or else the failed ones, and all that follow them.

    RUN may be WORKFLOW@DATE, or a workflow's name for its latest run. It may have been pruned.
    TASK may be a group, or an instance: 'load[3]'.

    With --from or --to, RUN is a workflow, and each of its runs of those dates is repeated, oldest first.
    Then no TASK means every task, unless --failed is given.
    """
    flags = {"downstream": downstream, "latest": latest} | ({"failed": True} if failed and tasks else {})
    if first is not None or last is not None:
        from tidemill.cli.rerunning import rerun_range

        if "@" in name or "" in (first, last):
            raise click.UsageError("a range needs a workflow's name, and a date for each of --from and --to")
        request, at_once = {"action": "Rerun", **flags}, max_active_runs or _AT_ONCE
        await rerun_range(cluster, name, tasks, (first, last), request, failed=failed, at_once=at_once, dry_run=dry_run)
        return
    if dry_run or max_active_runs:
        raise click.UsageError(f"{'--dry-run' if dry_run else '--max-active-runs'} needs --from or --to")
    found = await find_run(cluster, name)
    run = await requesting.request(cluster, found, "Rerun", tasks, **flags)
    if not latest and await is_outdated(cluster, found):
        note("The workflow has changed since this run began. It keeps its old definition, unless you give --latest.")
    if not (watch and settings().output):
        what = f"{'what failed of ' * failed}{', '.join(tasks)}" if tasks else "what failed"
        requesting.done(run, f"repeats {what}{' and what follows' * downstream}")
    if watch:
        await watch_run(cluster, run, await run_graph(cluster, run))
