"""A task: one action, and the settings that it may inherit."""

from datetime import timedelta
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from tidemill.api.airflow import AirflowTask, CallbackEvent
from tidemill.api.base import (
    Count,
    FreeForm,
    GroupName,
    Line,
    Model,
    ObjectName,
    Positive,
    Sha256,
    Short,
    TaskName,
    Text,
    cel,
    count_set,
)
from tidemill.api.limits import MAX_FOR_EACH_ITEMS, MAX_TASKS, MAX_WORKERS
from tidemill.api.pod import PodFields, Quantity
from tidemill.api.sensor import IN_POD, Wait
from tidemill.api.times import Duration, Limit
from tidemill.runner.python_task import RUNNER_MODULE

TriggerRule = Literal[
    "all_success",
    "all_failed",
    "all_done",
    "all_done_min_one_success",
    "all_skipped",
    "one_success",
    "one_failed",
    "one_done",
    "none_failed",
    "none_failed_min_one_success",
    "none_skipped",
    "always",
]
TaskKind = Literal["container", "sensor", "pod sensor", "child run", "join"]
Arguments = Annotated[list[Text], Field(max_length=1000)]

_ACTIONS_BESIDE_COMMAND = ("shell", "bash", "python", "call", "airflow", "wait", "run", "join")
ACTIONS = (*_ACTIONS_BESIDE_COMMAND, "command")
ONE_ACTION = f"a task needs exactly one action: {', '.join(ACTIONS)} (or args)"
_ACTION_COUNT = f"{count_set(*_ACTIONS_BESIDE_COMMAND)} + (has(self.command) || has(self.args) ? 1 : 0)"


class Call(Model):
    function: Annotated[Line, Field(pattern=r"^[^\s:]+:[^\s:]+$")]
    """The function to call, as `package.module:function`."""
    kwargs: FreeForm | None = None
    """Its keyword arguments. Each is a template, and one that is a single expression keeps its type."""


class ChildRun(Model):
    workflow: ObjectName
    """The Workflow to start, for the same logical date."""
    params: FreeForm | None = None
    """Its parameters. Each is a template, and one that is a single expression keeps its type."""
    wait: bool = True
    """Take the run's result. If false, succeed as soon as the run exists."""


class OnOutOfMemory(Model):
    multiply: Annotated[float, Field(ge=1, le=100)] = 2
    """The factor for the container's memory request and limit, for each kill."""
    up_to: Quantity
    """The most that either may reach, such as `8Gi`."""


class Cleanup(Model):
    of: Annotated[list[TaskName], Field(max_length=100)] | None = None
    """The setup tasks that it undoes. It is skipped unless one of them started."""


def _items(given: Any) -> Any:
    if not isinstance(given, str | list):
        raise ValueError("should be a list, or an expression that gives one")
    if isinstance(given, list) and len(given) > MAX_FOR_EACH_ITEMS:
        raise ValueError(f"has {len(given):,} items, and the limit is {MAX_FOR_EACH_ITEMS:,}")
    return given


def _not_a_number(given: Any) -> Any:
    """To Python 1 is true, but not to the API server."""
    if type(given) in (int, float):
        raise ValueError("should be true")
    return given


class Settings(PodFields):
    trigger_rule: TriggerRule = "all_success"
    """Which results of the tasks in `dependsOn` let this one run."""
    when: Line | None = None
    """An expression, checked once the trigger rule allows the task. False skips it."""
    inputs: FreeForm | None = None
    """Values that the task's templates read as `inputs.NAME`. Each is itself a template."""
    retries: Count = 0
    """How many more attempts follow a failed one."""
    retry_delay: Duration = timedelta(seconds=30)
    """The wait before the first retry."""
    retry_backoff: Annotated[float, Field(ge=1, le=100)] = 1
    """Each further wait is this many times longer."""
    max_retry_delay: Duration = timedelta(hours=1)
    """The longest wait that back-off reaches. It never cuts `retryDelay`."""
    retry_on_disruption: bool | None = None
    """Run again, without spending a retry, after the pod is evicted, preempted or deleted (5 times at most).
    Unset, it is true if the task has `retries`."""
    timeout: Limit | None = None
    """The limit for one attempt, from the container's start."""
    start_timeout: Limit = timedelta(minutes=15)
    """The limit for an attempt that cannot start. Waiting for quota, a node, a volume or Kueue does not count."""
    on_out_of_memory: OnOutOfMemory | None = None
    """Give the retry more memory after the container is killed for it."""
    skip_exit_codes: Annotated[list[Annotated[int, Field(ge=1, le=255)]], Field(max_length=255)] | None = None
    """Exit codes that mean `Skipped`."""
    allow_failure: bool = False
    """A failure of this task does not fail the run. Downstream rules still see it."""
    depends_on_past: bool = False
    """Wait until this task succeeded or was skipped in the previous run by logical date."""
    pool: ObjectName | None = None
    """The Pool whose slots the task needs."""
    pool_slots: Positive = 1
    """How many of the Pool's slots the task takes."""
    priority: Annotated[int, Field(ge=-1_000_000, le=1_000_000)] = 0
    """Higher starts first, in its pool and within the run's `maxActiveTasks`."""
    workers: Annotated[int, Field(ge=0, le=MAX_WORKERS)] = 0
    """Let the run's tasks that have the same pod share up to this many workers. With 0, each attempt gets a Job."""
    code: bool | None = None
    """Unpack the workflow's `code` at `$TIDEMILL_CODE`. Unset, it is true for `python`, `call` and `airflow`, with
    `packages`, and where the task's text names that variable."""
    packages: Annotated[list[Line], Field(max_length=200)] | None = None
    """Python requirements of the task's own, such as `pandas>=2`, which deploying locks and installs."""
    environment: Sha256 | None = None
    """The installed packages that the task gets from the store. Deploying sets it."""
    files: bool | None = None
    """Keep what the task leaves in `$TIDEMILL_FILES`. Unset, it is true where the task's text names that variable,
    where a template reads `tasks.NAME.files`, and for a Python function in a workflow with `code`."""
    airflow_callbacks: Annotated[list[CallbackEvent], Field(max_length=4)] | None = None
    """The callbacks that the task has in its DAG file. One that no pod of the task has run gets a pod afterwards."""


class GroupDefaults(Settings):
    depends_on: Annotated[list[GroupName], Field(max_length=MAX_TASKS)] | None = None
    """The tasks and groups that come before this one."""
    depends_on_each: TaskName | None = None
    """A `forEach` task. This one gets the same items, and each instance waits only for its counterpart."""
    for_each: Annotated[Any, AfterValidator(_items)] = None
    """A list of up to 10,000 items, or an expression that gives one. Each gets an instance, with `item` and `index`."""
    parallelism: Positive | None = None
    """The most instances of a `forEach` or `dependsOnEach` task that run or wait at once, in each run."""
    cleanup: Cleanup | None = None
    """Run once all tasks before it have ended in any way, also after a cancel or the run's timeout."""
    outlets: Annotated[list[ObjectName], Field(max_length=100)] | None = None
    """Datasets that get one event each time the task succeeds."""


class Defaults(GroupDefaults):
    group: GroupName | None = None
    """The group that it belongs to."""


class Work(Defaults):
    shell: Text | None = None
    """Action: a script for `/bin/sh -e`, with `pipefail` where the shell has it. A template."""
    bash: Text | None = None
    """Action: a script for `bash -eo pipefail`. A template."""
    python: Text | None = None
    """Action: source code for `python3 -u`. Never a template; pass values through `env`."""
    call: Call | None = None
    """Action: call a Python function in the image. Its return value is the task's output."""
    airflow: AirflowTask | None = None
    """Action: run one task of a DAG file with the image's Airflow. Its XComs are the task's output."""
    command: Arguments | None = None
    """Action: the container's command. Each word is a template."""
    args: Arguments | None = None
    """Action: the container's arguments, with or without `command`. `[]` runs the image as it is."""
    wait: Wait | None = None
    """Action: wait for a condition. A waiting task holds no pool slot."""
    run: ChildRun | None = None
    """Action: start another workflow. The run's name is the task's output."""
    join: Annotated[Literal[True], BeforeValidator(_not_a_number)] | None = None
    """Action: succeed at once, with no Job."""

    @property
    def kind(self) -> TaskKind:
        """Each kind has a handler in `engine/task/handlers.py`."""
        if self.wait:
            return "pod sensor" if self.wait.condition in IN_POD else "sensor"
        return "child run" if self.run else "join" if self.join else "container"

    @property
    def has_pod(self) -> bool:
        return self.kind in ("container", "pod sensor")

    @property
    def is_function(self) -> bool:
        """Whether it takes and returns Python values."""
        return self.call is not None or RUNNER_MODULE in (self.python or "")

    def actions(self) -> list[str]:
        """The actions that are set. A valid task has one."""
        named = [action for action in _ACTIONS_BESIDE_COMMAND if getattr(self, action) is not None]
        return named if self.command is None and self.args is None else [*named, "command"]


class Task(Work):
    model_config = cel((f"{_ACTION_COUNT} in (has(self.use) ? [0, 1] : [1])", ONE_ACTION))

    name: TaskName
    """Unique in the workflow: 1 to 100 letters, digits, `_` and `-`."""
    use: Short | None = None
    """The entry of `templates` to take its fields from."""

    @property
    def is_mapped(self) -> bool:
        return self.for_each is not None or self.depends_on_each is not None

    @property
    def instance_limit(self) -> int | None:
        """`parallelism`, where it has an effect."""
        return self.parallelism if self.parallelism and self.is_mapped and not self.join else None
