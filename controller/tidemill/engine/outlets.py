"""A run's dataset events. Each is stored with the success that causes it, and cleared once its Dataset has it."""

from collections.abc import Iterator
from typing import cast

from tidemill.api.dataset import DatasetEvent
from tidemill.api.names import digest
from tidemill.api.run import RunStatus
from tidemill.api.task_status import TaskStatus
from tidemill.engine.plan import Plan
from tidemill.engine.records import StoredRun
from tidemill.engine.status import carried
from tidemill.engine.value_fields import OUTPUT_FIELDS, OutputFields, fits_in_event, has_output
from tidemill.engine.world import World


def emit(run: StoredRun, status: RunStatus, plan: Plan) -> None:
    """Add an event for each outlet of each task that has just succeeded."""
    if plan.outlets and run.spec.get("emit", True) and (events := list(_new_events(run, status, plan))):
        status["outbox"] = [*status.get("outbox", ()), *events]


def _new_events(run: StoredRun, status: RunStatus, plan: Plan) -> Iterator[DatasetEvent]:
    for name, task in plan.tasks.items():
        state = status["tasks"].get(name, {}) if task.outlets else {}
        if state.get("phase") != "Succeeded" or state is run.status.get("tasks", {}).get(name):
            continue
        # As in Airflow: a task that is only marked has produced nothing.
        if all(each.get("reason") == "Marked" for each in state.get("instances", {name: state}).values()):
            continue
        event: DatasetEvent = {
            "key": f"{run.uid}:{digest(name, state.get('attempt'), state['finishedAt'])}",
            "time": state["finishedAt"],
            "source": f"{run.name}/{name}",
            "logicalDate": status["logicalDate"],
            "intervalStart": status["intervalStart"],
            "intervalEnd": status["intervalEnd"],
        }
        if _output_is_too_large(state):
            event["outputTooLarge"] = True
        else:
            event = {**event, **cast(OutputFields, carried(state, OUTPUT_FIELDS))}
        yield from (event | {"dataset": dataset} for dataset in dict.fromkeys(task.outlets or ()))


def _output_is_too_large(state: TaskStatus) -> bool:
    if has_output(state):
        return not fits_in_event(state)
    # A task's state leaves out the list of its instances' outputs where that is long.
    return any(has_output(each) or "outputStored" in each for each in (state, *state.get("instances", {}).values()))


def clear_delivered(status: RunStatus, world: World) -> None:
    outbox = status.pop("outbox", [])
    stored = {
        (name, event["key"])
        for name in dict.fromkeys(event["dataset"] for event in outbox)
        if (dataset := world.dataset(name))
        for event in dataset.status.get("events", ())
    }
    if left := [event for event in outbox if (event["dataset"], event["key"]) not in stored]:
        status["outbox"] = left
