"""Pruning, the cap on finished Jobs, and restores."""

import pytest

from dev.sim import Simulation, process
from tests.simulation.test_schedules import HOUR, TASKS, daily, day, days, failing_once
from tidemill.api import kinds, names
from tidemill.operator.options import Options

FOREIGN = {"annotations": {names.UID_ANNOTATION: "from-another-cluster"}}
RELEASE = {"metadata": {"annotations": {names.UID_ANNOTATION: None}}}


def test_the_newest_of_each_result_are_kept_and_then_nothing_is_written():
    with Simulation(failing_once(2, 3, 5)) as sim:
        sim.workflow("w", TASKS, schedule=daily(1, 8), maxActiveRuns=1, history={"succeeded": 2, "failed": 1})
        sim.run_for(HOUR)
        assert sorted(run["spec"]["logicalDate"][8:10] for run in sim.objects(kinds.RUN)) == ["05", "07", "08"]
        assert len(sim.objects(kinds.JOB)) == 3
        calls = sim.network.calls.copy()
        sim.run_for(10 * HOUR)
        assert sim.network.calls == calls


def test_succeeded_jobs_go_after_a_day_even_across_a_restart():
    with Simulation(failing_once(2)) as sim:
        sim.workflow("w", TASKS, schedule=daily(1, 2))
        sim.run_for(23 * HOUR)
        sim.stop_operators()
        sim.start_operator()
        sim.run_for(60)
        assert len(sim.objects(kinds.JOB)) == 2
        sim.run_for(HOUR)
        assert [day(each.job) for each in sim.containers if sim.exists(each.job.body)] == [2]


@pytest.mark.parametrize(("cap", "kept"), [(4, [1, 2, 5, 6]), (1, [2])])
def test_the_cap_drops_the_oldest_succeeded_jobs_first(monkeypatch, cap, kept):
    monkeypatch.setattr(process, "_OPTIONS", Options(max_finished_jobs=cap))
    with Simulation(failing_once(1, 2)) as sim:
        sim.workflow("w", TASKS, schedule=daily(1, 6), maxActiveRuns=1)
        sim.run_for(HOUR)
        assert [day(each.job) for each in sim.containers if sim.exists(each.job.body)] == kept
    assert days(sim) == [1, 2, 3, 4, 5, 6]


def test_depends_on_past_does_not_guess_what_was_pruned():
    with Simulation() as sim:
        sim.workflow("w", TASKS, schedule=daily(1, 1), history={"succeeded": 0})
        sim.run_for(60)
        sim.patch(kinds.WORKFLOW, "w", {"spec": {"defaults": {"dependsOnPast": True}}})
        assert sim.finish(sim.start_run("w", logicalDate="2024-01-02"))["tasks"]["a"]["reason"] == "HistoryPruned"


def test_a_released_workflow_goes_on_from_its_next_tick():
    with Simulation() as sim:
        schedule = {"cron": "@daily", "startDate": "2024-01-01", "catchup": True}
        spec = {"schedule": schedule, "defaults": {"image": "busybox"}, "tasks": TASKS}
        sim.create(kinds.WORKFLOW, "w", spec, metadata={"name": "w"} | FOREIGN)
        sim.run_for(48 * HOUR)
        assert sim.status(kinds.WORKFLOW, "w")["reason"] == "Restored"
        sim.patch(kinds.WORKFLOW, "w", RELEASE)
        sim.run_for(24 * HOUR)
    assert days(sim) == [7]


@pytest.mark.parametrize(
    ("kind", "spec"),
    [(kinds.RUN, {"logicalDate": "2024-01-09"}), (kinds.BACKFILL, {"from": "2024-01-09", "to": "2024-01-09"})],
    ids=["run", "backfill"],
)
def test_a_restored_request_waits_for_its_release_and_takes_no_place(kind, spec):
    with Simulation() as sim:
        sim.workflow("w", TASKS, schedule={"cron": "@daily"}, maxActiveRuns=1)
        sim.create(kind, "old", {"workflow": "w", **spec}, metadata={"name": "old"} | FOREIGN)
        sim.run_for(13 * HOUR)
        assert sim.status(kind, "old")["reason"] == "Restored"
        sim.patch(kind, "old", RELEASE)
        sim.run_for(60)
    assert days(sim) == [5, 9]


def test_suspending_makes_no_new_revision():
    with Simulation() as sim:
        sim.workflow("w", [{"name": "a", "join": True}])
        before = sim.finish(sim.start_run("w"))["revision"]
        sim.patch(kinds.WORKFLOW, "w", {"spec": {"suspend": True}})
        assert sim.finish(sim.start_run("w"))["revision"] == before
