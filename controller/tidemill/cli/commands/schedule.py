"""`tidemill schedule`."""

from datetime import UTC, datetime, tzinfo

import click

from tidemill.api.times import format_time, parse_user_time
from tidemill.cli import inputs, options, workflow_file
from tidemill.cli.output import interval_data, local, note, print_data, print_table
from tidemill.engine.plan.plan import Plan
from tidemill.engine.schedule.from_spec import describe, timetable
from tidemill.engine.schedule.timetable import EXACT_COUNT, Due, Interval, Timetable
from tidemill.text import counted

_DUE_SHOWN, _COMING_SHOWN = 50, 5


@click.command("schedule")
@workflow_file.argument
@workflow_file.option
@inputs.time_option("--now", help="The moment to look from, at which the workflow is applied. Default: now.")
@inputs.time_option("--after", help="The end of the last interval that has run. Default: none has.")
@click.option(
    "--limit",
    type=click.IntRange(1, 100_000),
    metavar="N",
    help=f"The most runs to show. Default: {_DUE_SHOWN} that are due, and {_COMING_SHOWN} to come.",
)
@options.unused_context
@options.unused_namespace
@options.output
@options.pass_settings
def command(
    settings: options.Settings, file: str, workflow: str | None, now: str | None, after: str | None, limit: int | None
) -> None:
    """Show the runs that are due and those to come, each with its ds, with no cluster."""
    _, plan = workflow_file.read_workflow(file, workflow)
    moment = parse_user_time(now, plan.zone) if now else datetime.now(UTC).replace(microsecond=0)
    last_end = parse_user_time(after, plan.zone) if after else None
    table = timetable(plan, min(moment, last_end or moment))
    due = table.due(last_end, moment, limit or _DUE_SHOWN) if table else Due([], None, 0, None, None)
    if settings.output:
        runs = [interval_data(table, each) for each in due.runs] if table else []
        print_data({"runs": runs, "next": format_time(due.next.end) if due.next else None}, settings.output)
    elif table:
        _print_runs(plan, table, due, moment, limit - len(due.runs) if limit else _COMING_SHOWN)
    else:
        trigger = describe(plan.spec.schedule) if plan.spec.schedule else "only on request"
        click.echo(f"It has no cron or every; it runs {trigger}.")


def _print_runs(plan: Plan, table: Timetable, due: Due, now: datetime, room: int) -> None:
    zone, rows = plan.zone, list(due.runs)
    upcoming, behind = due.next, due.next and due.next.end <= now
    while upcoming and not behind and len(rows) < len(due.runs) + room:
        rows.append(upcoming)
        upcoming = table.due(upcoming.end, upcoming.end, 0).next
    if rows:
        print_table(
            ("STARTS", "DS", "INTERVAL"),
            (
                (
                    "at once" if each.end <= now else f"{each.end.astimezone(zone):%a} {local(each.end, zone)}",
                    table.logical_date(each).astimezone(plan.template_zone).date(),
                    _bounds(each, zone),
                )
                for each in rows
            ),
        )
    if due.skipped:
        count = "about " * (due.skipped_count > EXACT_COUNT) + counted(due.skipped_count, "interval")
        note(f"Skips {count} ({'maxLateness' if table.catchup else 'no catchup'}): {_bounds(due.skipped, zone)}.")
    if behind:
        note("More are due; raise --limit to see them.")
    elif not upcoming:
        note("Then the schedule ends." if rows else "The schedule has ended.")
    if plan.spec.schedule and plan.spec.schedule.combine == "And":
        note("Each run also waits for its datasets.")
    if plan.spec.suspend:
        note("None starts while spec.suspend is true.")


def _bounds(interval: Interval, zone: tzinfo) -> str:
    return f"{local(interval.start, zone)} to {local(interval.end, zone)}"
