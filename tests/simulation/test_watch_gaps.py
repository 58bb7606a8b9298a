"""What is deleted while nobody watches."""

import pytest

from dev.sim import Behaviour, Simulation
from tidemill.api import kinds


def test_a_job_that_came_and_went_in_a_gap_is_not_taken_for_one_that_never_had_a_pod():
    with Simulation(lambda job: Behaviour(duration=1)) as sim:
        sim.workflow("w", [{"name": "a", "shell": "work"}])
        sim.run_for(2)
        for kind in (kinds.JOB, kinds.POD):
            sim.operators[0].feeds[kind].interrupt(60)
        run = sim.start_run("w")
        sim.run_for(20)
        (job,) = sim.objects(kinds.JOB)
        sim.delete(kinds.JOB, job["metadata"]["name"])
        assert sim.finish(run)["tasks"]["a"]["reason"] == "Disrupted"
        assert len(sim.containers) == 1


def test_an_evicted_command_that_exits_0_is_no_success_though_only_the_job_was_seen():
    with Simulation(lambda job: Behaviour(duration=100, stop_code=0, disruption="silent", disrupted_after=2)) as sim:
        sim.workflow("w", [{"name": "a", "command": ["work"]}])
        sim.run_for(1)
        for kind in (kinds.POD, kinds.EVENT):
            sim.operators[0].feeds[kind].interrupt(30)
        assert sim.finish(sim.start_run("w"))["tasks"]["a"]["reason"] == "Disrupted"


@pytest.mark.parametrize(("disruption", "phase"), [(None, "Succeeded"), ("silent", "Failed")])
def test_a_running_pod_that_ends_and_is_collected_in_a_gap_is_judged_by_its_job(disruption, phase):
    with Simulation(lambda job: Behaviour(duration=10, stop_code=0, disruption=disruption, disrupted_after=6)) as sim:
        sim.workflow("w", [{"name": "a", "command": ["work"]}])
        run = sim.start_run("w")
        sim.run_for(4)
        for kind in (kinds.POD, kinds.EVENT):
            sim.operators[0].feeds[kind].interrupt(60 if kind is kinds.POD else 120)
        sim.run_for(30)
        sim.delete(kinds.POD, sim.objects(kinds.POD)[0]["metadata"]["name"])
        assert sim.finish(run)["phase"] == phase


def test_a_job_once_read_before_it_had_a_pod_is_not_later_taken_to_have_lost_it():
    for seed in range(10):
        with Simulation(lambda job: Behaviour(duration=20), seed=seed) as sim:
            sim.workflow("w", [{"name": "a", "shell": "work"}])
            sim.start_operator()
            sim.run_for(2)
            for kind in (kinds.JOB, kinds.POD):
                sim.operators[1].feeds[kind].interrupt(10)
            assert sim.finish(sim.start_run("w"))["phase"] == "Succeeded"
