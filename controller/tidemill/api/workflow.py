"""Workflow: a graph of tasks, and when to run it."""

from datetime import timedelta
from typing import Annotated, Any, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from tidemill.api.acts import Act
from tidemill.api.airflow import AirflowDag
from tidemill.api.base import (
    DROP_NULLS,
    Condition,
    Count,
    FreeForm,
    GroupName,
    Identity,
    Json,
    Line,
    Model,
    ObjectName,
    Positive,
    Resource,
    Sha256,
    Short,
    WaitingFor,
    cel,
    documented,
)
from tidemill.api.dataset import DatasetCursor, DatasetEvent
from tidemill.api.limits import MAX_GROUPS, MAX_PARAMS, MAX_TASKS, MAX_TEMPLATES
from tidemill.api.notify import Notification, NotifyRule
from tidemill.api.run import PendingRun, RunPhase
from tidemill.api.take_over import TakeOver
from tidemill.api.task import Defaults, GroupDefaults, Task, Work
from tidemill.api.times import Duration, Limit, Period, Time

ParamType = Literal["string", "integer", "number", "boolean", "array", "object"]
UNOBSERVED = 0
"""The API server's default for `status.observedGeneration`."""
DatasetMode = Literal["Each", "Batch", "Partition"]
COMBINE_REQUIRED = "with both a time and datasets, set combine: Or (either starts a run) or And (a run needs both)"
CRON_OR_EVERY = "a schedule has cron or every, not both"
CATCHUP_REQUIRED = "with startDate, set catchup: true to run every interval since then, or false to run only the newest"


class Param(Model):
    nullable = frozenset({"default"})

    default: Annotated[Any, Field(json_schema_extra={"nullable": True})] = None
    """The value when a run gives none. With no default the parameter is required, unless it is `optional`."""
    optional: bool = False
    """A run may leave it out, and it is then null. `default: null` means the same, but Helm 3 drops that."""
    type: ParamType | None = None
    """The value's type. Unset, any value is accepted."""
    enum: Annotated[list[Any], Field(min_length=1, max_length=1000)] | None = None
    """The only values allowed."""
    pattern: Line | None = None
    """An RE2 expression that a text value must contain. Anchor it with `^` and `$` to match the whole."""
    description: Line | None = None
    """What the parameter is for."""

    @property
    def required(self) -> bool:
        return not self.optional and "default" not in self.model_fields_set

    @property
    def has_null_default(self) -> bool:
        return self.default is None and "default" in self.model_fields_set


def without_null_default(declaration: Json) -> Json:
    """A parameter's declaration, spelled so that every tool keeps its meaning."""
    if declaration.get("default", ...) is not None:
        return declaration
    return {"optional": True} | {key: value for key, value in declaration.items() if key not in ("default", "optional")}


class DatasetTrigger(Model):
    all: Annotated[list[ObjectName], Field(max_length=100)] | None = None
    """Every one of these Datasets needs a new event."""
    any: Annotated[list[ObjectName], Field(max_length=100)] | None = None
    """One of these needs a new event."""
    mode: DatasetMode | None = None
    """`Each`: one run for each event. `Batch`: one run takes all waiting events. `Partition`: one run for each logical
    date that all have reached. Unset: `Each` for one dataset or `any` alone; `Batch` otherwise, or with `And`."""

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys((*(self.all or ()), *(self.any or ()))))


class Schedule(Model):
    model_config = cel(
        ("!(has(self.cron) && has(self.every))", CRON_OR_EVERY),
        ("!has(self.datasets) || !has(self.cron) && !has(self.every) || has(self.combine)", COMBINE_REQUIRED),
        (
            "!has(self.startDate) || has(self.catchup) || has(self.cron) && self.cron.lowerAscii() == '@once'",
            CATCHUP_REQUIRED,
        ),
    )

    cron: Short | None = None
    """Five cron fields, or `@hourly`, `@daily`, `@weekly`, `@monthly`, `@yearly` or `@once`."""
    every: Period | None = None
    """A period, counted from `startDate`, or else from the Workflow's creation. Whole days or weeks follow the clock of
    `timezone`; `24h` is elapsed time."""
    start_date: Time | None = None
    """The earliest logical date. Unset, the first run comes at the first tick after creation."""
    end_date: Time | None = None
    """The latest logical date. A bare date covers its whole day."""
    catchup: bool | None = None
    """True runs every due interval, oldest first; false runs only the newest. Required with `startDate`."""
    max_lateness: Duration | None = None
    """An interval whose run has not started this long after it was due is skipped."""
    logical_date: Literal["Start", "End"] = "Start"
    """Which end of its interval gives a run its logical date, and so its `ds`."""
    datasets: DatasetTrigger | None = None
    """Start runs when these Datasets have new events."""
    combine: Literal["Or", "And"] | None = None
    """With both a time and `datasets`. `Or`: either starts a run. `And`: an interval's run also needs new events."""
    take_over: TakeOver | None = None
    """What another scheduler has run. `tidemill deploy` sets it from Airflow's list of runs."""

    @property
    def dataset_mode(self) -> DatasetMode | None:
        if self.datasets is None:
            return None
        single = not self.datasets.all or len(self.datasets.names) == 1
        return self.datasets.mode or ("Each" if single and self.combine != "And" else "Batch")


class Retention(Model):
    succeeded: Count = 20
    """How many succeeded runs are kept."""
    failed: Count = 20
    """How many failed and cancelled runs are kept."""
    jobs: Duration = timedelta(hours=24)
    """How long after a run ends its succeeded Jobs and their pods are kept. Failed Jobs stay with their run."""


class Group(Model):
    name: GroupName
    """Unique among tasks and groups. Dots nest it: `extract.eu` lies in `extract`."""
    depends_on: Annotated[list[GroupName], Field(max_length=MAX_TASKS)] | None = None
    """The tasks and groups that come before its first tasks."""
    defaults: GroupDefaults | None = None
    """Fields for its tasks, over those of the groups around it: any but `name`, `use`, `group` and an action."""


class Code(Model):
    archive: Sha256
    """The SHA-256 of the project's archive in the store."""
    commit: Short | None = None
    """The Git commit that it was made from."""


class WorkflowSpec(Model):
    description: Line | None = None
    """What the workflow is for."""
    owner: Short | None = None
    """The team or person that is responsible for the workflow."""
    tags: Annotated[list[Short], Field(max_length=100)] | None = None
    """Words to filter on."""
    timezone: Short = "UTC"
    """The IANA zone of the cron, of times without an offset, and of dates in templates."""
    template_timezone: Short | None = None
    """Another zone for dates in templates. `UTC` is what Airflow does."""
    schedule: Schedule | None = None
    """When runs start. Without it the workflow runs only on request."""
    suspend: bool = False
    """Start no scheduled or dataset runs. Started runs finish, manual runs still start, and events wait."""
    params: Annotated[dict[str, Param], Field(max_length=MAX_PARAMS), DROP_NULLS] | None = None
    """Values that each run may set, by name."""
    vars: FreeForm | None = None
    """Constants that templates read as `vars.NAME`. A run cannot override them."""
    vars_from: Annotated[list[ObjectName], Field(max_length=20)] | None = None
    """ConfigMaps whose keys are more `vars`, read at a run's start. Later ones win, and `vars` over all."""
    max_active_runs: Positive = 16
    """How many runs may be running at once. Others stay `Queued`, oldest logical date first."""
    max_active_tasks: Positive = 256
    """How many task Jobs one run has at once."""
    timeout: Limit | None = None
    """The limit for a run, from its start. Past it the tasks are stopped and the run fails."""
    alert_after: Limit | None = None
    """Report `RunLate`, once, if a run is unfinished this long after it was due. It stops nothing."""
    notify: Annotated[list[NotifyRule], Field(max_length=10)] | None = None
    """Whom to tell about what."""
    history: Retention | None = None
    """What is kept of finished runs. A run that a user created under a fixed name is never pruned."""
    code: Code | None = None
    """The project's code, which tasks find at `$TIDEMILL_CODE`. Deploying uploads it and sets this."""
    airflow: AirflowDag | None = None
    """The DAG that its `airflow` tasks belong to."""
    defaults: Defaults | None = None
    """Fields for every task: any but `name`, `use` and an action. Maps merge; lists and scalars are replaced."""
    templates: Annotated[dict[str, Work], Field(max_length=MAX_TEMPLATES), DROP_NULLS] | None = None
    """Task fields by name, action included, for tasks to `use`."""
    groups: Annotated[list[Group], Field(max_length=MAX_GROUPS)] | None = None
    """Named sets of tasks, to depend on together and to share settings."""
    tasks: Annotated[
        list[Task],
        Field(
            min_length=1,
            max_length=MAX_TASKS,
            json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]},
        ),
    ]
    """The tasks, in any order."""


@documented
class LastRun(TypedDict):
    name: str
    """The WorkflowRun's name."""
    phase: RunPhase
    """Its phase."""
    logicalDate: str
    """Its logical date."""
    startedAt: str
    """When it started, or failed to."""
    dataThrough: NotRequired[str]
    """The later of its logical date and its interval's end, but no later than its start. Runs are compared by this."""
    finishedAt: NotRequired[str]
    """When it ended."""


@documented
class ScheduleEnd(TypedDict, total=False):
    atMidnightOf: str
    """The schedule ended while this bare `endDate` meant midnight, and stays ended until that is edited."""


@documented
class StoredResults(TypedDict, total=False):
    results: list[str]
    """`START/END RESULT` for a range of intervals, and `DATE RESULT` for a run that is of no interval."""
    earlierIntervals: str
    """The results of older ranges, compressed."""
    earlierDates: str
    """The results of older dates, compressed."""
    intervalsForgottenBefore: str
    """Older ranges were dropped to keep the ledger small."""
    datesForgottenBefore: str
    """Older dates were dropped to keep the ledger small."""


@documented
class Ledger(TypedDict, total=False):
    runs: StoredResults
    """The results of the runs. `Missed` was skipped by the schedule, and `Deleted` went before it finished."""
    tasks: dict[str, StoredResults]
    """The results of the tasks that later runs ask about."""
    entered: list[str]
    """Digests of the existing runs that have been entered."""
    unfinished: dict[str, str]
    """`START/END` for each unfinished run, by a digest of its name, so that its deletion is noticed."""


@documented
class WorkflowStatus(TypedDict, total=False):
    conditions: list[Condition]
    """`Ready`: the workflow can run. If false, the message names the place and the cure. `Stalled`: it is invalid.
    `Stored`, which is only ever false: pruning waits for the server."""
    observedGeneration: int
    """The generation that this status describes."""
    reason: str
    """Why no run is being created, in one word."""
    message: str
    """The same in full."""
    waitingFor: WaitingFor
    """What the reason is about, in fields that a program can follow."""
    warnings: list[str]
    """The first of the warnings that `tidemill lint` gives: what is allowed, but probably a mistake."""
    schedule: str
    """What starts runs, in a few words."""
    nextRunAt: str
    """When the next scheduled run is due."""
    lastRun: LastRun
    """The started run of the newest data. A cancelled run shows only if there is no other."""
    lastResult: LastRun
    """Of the runs that succeeded or failed, that of the newest data. If it failed, the workflow is failing."""
    lastSuccessAt: str
    """When a run last succeeded that was not for older data than `lastResult`."""
    totals: dict[str, int]
    """How many runs have ended in each phase, and the `SkippedIntervals`. Pruning does not lower them."""
    counted: dict[str, str]
    """When the last runs in `totals` ended, by a digest of each, so that none is counted twice."""
    countedThrough: str
    """Runs that ended by this time are in `totals`."""
    lastFailures: dict[str, str]
    """When it or a run last had `RunFailed`, `IntervalsSkipped`, `EventsDropped` or `NotificationFailed`."""
    activeRuns: int
    """How many runs are queued or running."""
    cursor: str
    """The end of the last interval that was run or skipped."""
    catchupUntil: str
    """When it took over from another scheduler. No interval that was due by then is skipped for lack of `catchup`."""
    scheduledSince: str
    """Since when the workflow has had a `cron` or `every`."""
    scheduleEnd: ScheduleEnd
    """How the schedule's `endDate` is read."""
    releasedAt: str
    """When a `Restored` hold was lifted, until the cursor has been moved there."""
    lateThrough: str
    """Runs that were due by this time have been reported late."""
    notifications: list[Notification]
    """Its last notifications, about runs that were late before they existed."""
    datasets: dict[str, DatasetCursor]
    """For each Dataset that triggers it, the events that it has yet to take."""
    datasetCursors: dict[str, int]
    """What version 0.1.0 stored in place of `datasets`: for each Dataset's UID, the number of the last event taken."""
    partialEvents: list[DatasetEvent]
    """Copies of a few waiting events: those of incomplete partitions and skipped runs, and one for any dropped."""
    ledger: Ledger
    """The results of finished runs, which outlive their pruning."""
    lateCreateUntil: str
    """Until when a request to create a run, which got no reply, may still arrive. No run is pruned before then."""
    pruned: str
    """Digests of the names of the last pruned runs, so that none of them runs again."""
    outbox: list[PendingRun]
    """Runs that were decided on and are being created."""
    acts: list[Act]
    """Who deployed, suspended and resumed it, oldest first."""
    actsDropped: int
    """How many older acts no longer fit."""
    identity: Identity
    """What it was before any restore from a backup."""


def written_status(body: Json) -> Json:
    """A copy of an object's status without the API server's default, and so empty until somebody writes it."""
    status = dict(body.get("status", {}))
    if status.get("observedGeneration") == UNOBSERVED:
        del status["observedGeneration"]
    return status


class Workflow(Resource):
    """A graph of tasks, and when to run it."""

    spec: WorkflowSpec
    """What to run, and when."""
    status: WorkflowStatus | None = None
    """What the operator has seen and decided."""
