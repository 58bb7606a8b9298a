"""Which run tells how a workflow is doing."""

import pytest

from dev.sim import Behaviour, Simulation
from tests.simulation.test_backfills import backfill, ended
from tests.simulation.test_dates import store
from tests.simulation.test_schedules import HOUR, TASKS, day, failing_once
from tidemill.api import kinds
from tidemill.ui.views.summaries import last_run, workflow_summary

NIGHTLY = {"cron": "0 2 * * *", "startDate": "2024-03-04", "catchup": True}


def shown(sim):
    """The phase and date of the last run, and whether the workflow is failing. The UI must agree."""
    sim.run_for(60)
    workflow = sim.get(kinds.WORKFLOW, "w")
    run = workflow["status"]["lastRun"]
    assert last_run(workflow, sim.objects(kinds.RUN), has_store=False)["name"] == run["name"]
    return run["phase"], run["logicalDate"][5:10], workflow_summary(workflow)["failing"]


@pytest.mark.parametrize("kept", [0, 20])
def test_only_a_result_for_data_as_new_hides_a_failure(kept):
    behave = failing_once(4)
    with Simulation(lambda job: Behaviour(duration=HOUR) if day(job) == 5 else behave(job)) as sim:
        sim.workflow("w", TASKS, schedule=NIGHTLY, history={"succeeded": kept, "failed": kept})
        assert shown(sim) == ("Failed", "03-04", True)
        backfill(sim, 1, 3)
        ended(sim)
        sim.finish(sim.start_run("w", logicalDate="2024-03-03 02:00"))
        assert shown(sim) == ("Failed", "03-04", True)
        assert "lastSuccessAt" not in sim.status(kinds.WORKFLOW, "w")

        manual = sim.start_run("w")
        assert shown(sim) == ("Running", "03-05", True)
        sim.request(manual, "Cancel")
        assert shown(sim) == ("Failed", "03-04", True)

        backfill(sim, 1, 1, "again", rerun="Failed", **{"from": "2024-03-04", "to": "2024-03-04"})
        assert shown(sim) == ("Succeeded", "03-04", False)
        assert "lastSuccessAt" in sim.status(kinds.WORKFLOW, "w")


def test_a_failed_old_day_leaves_a_workflow_healthy():
    with Simulation(failing_once(3)) as sim:
        sim.workflow("w", TASKS, schedule=NIGHTLY)
        sim.run_for(60)
        backfill(sim, 1, 3)
        assert ended(sim)["phase"] == "Failed"
        assert shown(sim) == ("Succeeded", "03-04", False)


def test_a_manual_run_of_yesterday_does_not_hide_last_nights_failure():
    with Simulation(lambda job: Behaviour(exit_code=int("T02:00" in job.env["TIDEMILL_LOGICAL_DATE"]))) as sim:
        sim.workflow("w", TASKS, schedule={"cron": "0 2 * * *"})
        sim.start_run("w")
        sim.run_for(15 * HOUR)
        assert shown(sim) == ("Failed", "03-05", True)


def test_a_status_that_names_a_backfills_run_is_put_right():
    with Simulation(failing_once(4)) as sim:
        sim.workflow("w", TASKS, schedule=NIGHTLY)
        sim.run_for(60)
        run = sim.start_run("w", logicalDate="2024-01-01 02:00")
        ran = sim.finish(run)
        sim.stop_operators()
        status = {key: value for key, value in sim.status(kinds.WORKFLOW, "w").items() if key != "lastResult"}
        old = {"name": run} | {key: ran[key] for key in ("phase", "logicalDate", "startedAt")}
        store(sim, kinds.WORKFLOW, "w", status | {"lastRun": old})
        sim.start_operator()
        assert shown(sim) == ("Failed", "03-04", True)
