"""What each part of a page shows, as JSON."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from tidemill.api.base import Json
from tidemill.ui.backend import Backend, Query
from tidemill.ui.views import (
    alerted,
    backfills,
    calendar,
    changes,
    datasets,
    effect,
    home,
    manifest,
    project,
    run,
    subject,
    task,
    timeline,
    workflow,
)


class View(NamedTuple):
    show: Callable[[Backend, Query], Awaitable[Json]]
    depends_on: Callable[[Backend, Query], object] | None = None
    """For a costly view: it is made again when this changes, and not at every change in the cluster."""


VIEWS = {
    "session": View(home.session),
    "workflows": View(home.workflows),
    "workflow": View(workflow.overview),
    "alerted": View(alerted.run_of),
    "runs": View(workflow.listed_runs),
    "grid": View(workflow.grid),
    "durations": View(workflow.durations),
    "backfills": View(backfills.listed),
    "backfill": View(backfills.details),
    "calendar": View(calendar.year, calendar.results),
    "form": View(workflow.form, subject.definition),
    "yaml": View(manifest.as_yaml, subject.definition),
    "graph": View(subject.graph, subject.definition),
    "why": View(subject.why, subject.version),
    "operator": View(subject.operator, subject.generation),
    "effect": View(effect.of_request, effect.versions),
    "run": View(run.overview, subject.version),
    "timeline": View(timeline.lanes, subject.version),
    "attempts": View(timeline.earlier_attempts, timeline.retries),
    "changes": View(changes.since_last_good, changes.progress),
    "task": View(task.details, task.state_of),
    "items": View(task.items, task.state_of),
    "files": View(project.files, task.state_of),
    "source": View(project.source, task.state_of),
    "datasets": View(datasets.overview),
    "dataset": View(datasets.details),
}
