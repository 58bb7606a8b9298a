"""Pods that do not stop when asked, and Jobs that are suspended while they have a pod."""

import re
from dataclasses import replace

import pytest

from dev.shell import ROOT
from dev.sim import Behaviour, Faults, Simulation, process
from dev.sim.kubelet import _PodWorker
from tidemill.api import kinds
from tidemill.kube.errors import ApiError

TASK = {"name": "a", "command": ["work"]}
HOUR = 3600


def refuse_deadlines(code):
    def admit(call):
        if (call.verb, call.kind) == ("patch", kinds.POD):
            raise ApiError(code, "exceeded quota: terminating")

    return admit


@pytest.mark.parametrize(("code", "ends_after"), [(403, 10), (500, 70)])
@pytest.mark.parametrize(("settings", "reason"), [({"timeout": 10}, "Timeout"), ({}, "Cancelled")])
def test_a_pod_whose_deadline_is_refused_loses_its_job(code, ends_after, settings, reason):
    with Simulation(lambda job: Behaviour(duration=HOUR)) as sim:
        sim.server.admission.append(refuse_deadlines(code))
        sim.workflow("w", [TASK | settings])
        run = sim.start_run("w")
        sim.run_for(11)
        if not settings:
            sim.request(run, "Cancel")
        assert sim.finish(run)["tasks"]["a"]["reason"] == reason
    (container,) = sim.containers
    assert ends_after <= (container.ended - container.started).total_seconds() < ends_after + 12


@pytest.mark.parametrize("restart", [False, True])
def test_a_pod_that_ignores_its_deadline_loses_its_job(monkeypatch, restart):
    kill = _PodWorker.kill
    monkeypatch.setattr(_PodWorker, "kill", lambda worker, cause: cause == "deadline" or kill(worker, cause))
    with Simulation(lambda job: Behaviour(duration=HOUR, log="so far\n")) as sim:
        sim.workflow("w", [TASK | {"timeout": 10}])
        run = sim.start_run("w")
        sim.run_for(20)
        if restart:
            sim.roll(sim.operators[0])
        sim.run_for(45)
        assert sim.objects(kinds.JOB)
        task = sim.finish(run, within=30)["tasks"]["a"]
    assert (task["reason"], task["exitCode"], task["message"][-6:]) == ("Timeout", 143, "so far")


def suspend(sim, value):
    (job,) = sim.objects(kinds.JOB)
    sim.patch(kinds.JOB, job["metadata"]["name"], {"spec": {"suspend": value}})


@pytest.mark.parametrize("lagging", [kinds.JOB, kinds.POD])
@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize(("settings", "start_delay"), [({"retries": 1, "timeout": 70}, 1), ({}, 30)])
def test_a_job_that_is_preempted_again_and_again_is_kept(settings, start_delay, restart, lagging):
    behaviour = Behaviour(duration=60, start_delay=start_delay, stop_code=0)
    with Simulation(lambda job: behaviour, faults=Faults(watch_lag={lagging: 5})) as sim:
        sim.workflow("w", [TASK | settings])
        run = sim.start_run("w")
        for _ in range(7):
            sim.run_for(20)
            if restart:
                sim.stop_operators()
            suspend(sim, True)
            sim.run_for(10)
            if restart:
                sim.start_operator()
            sim.run_for(HOUR)
            task = sim.status(kinds.RUN, run)["tasks"]["a"]
            assert (task["phase"], task["reason"]) == ("Starting", "Suspended")
            suspend(sim, False)
        task = sim.finish(run)["tasks"]["a"]
        assert (task["phase"], task["attempt"], len(sim.history(kinds.JOB))) == ("Succeeded", 1, 1)
        assert sim.containers[-1].succeeded
        assert not task.keys() & {"failures", "disruptions", "losses"}


def test_a_task_that_is_not_safe_to_repeat_does_not_run_again_when_its_job_is_resumed():
    with Simulation(lambda job: Behaviour(duration=60)) as sim:
        sim.workflow("w", [TASK])
        run = sim.start_run("w")
        sim.run_for(20)
        suspend(sim, True)
        task = sim.finish(run)["tasks"]["a"]
        sim.run_for(10)
        assert (task["reason"], sim.objects(kinds.JOB)) == ("Disrupted", [])
        assert "the Job was suspended" in task["message"]


def test_a_preempted_task_can_be_cancelled():
    with Simulation(lambda job: Behaviour(duration=60)) as sim:
        sim.workflow("w", [TASK | {"retries": 1}])
        run = sim.start_run("w")
        sim.run_for(20)
        suspend(sim, True)
        sim.run_for(20)
        sim.request(run, "Cancel")
        assert sim.finish(run, within=10)["phase"] == "Cancelled"
        sim.run_for(10)
        assert not sim.objects(kinds.JOB)


def fail_job(sim, job):
    """As a sidecar does that is stopped, or that exits 1."""
    sim.store.set_status(kinds.JOB, job, job["status"] | {"conditions": [{"type": "Failed", "status": "True"}]})


@pytest.mark.parametrize(("history", "cap"), [({"jobs": 600}, 100), ({}, 1)])
def test_the_failed_job_of_a_task_that_succeeded_goes_as_a_succeeded_one(monkeypatch, history, cap):
    with Simulation(lambda job: Behaviour(exit_code=int(job.task == "bad"))) as sim:
        tasks = [TASK | {"name": "bad", "allowFailure": True}, TASK | {"dependsOn": ["bad"]}]
        sim.workflow("w", [*tasks, TASK | {"name": "each", "dependsOn": ["a"], "forEach": [1, 2]}], history=history)
        sim.finish(sim.start_run("w"))
        sim.run_for(10)
        sim.stop_operators()
        for job in sim.objects(kinds.JOB):
            fail_job(sim, job)
        monkeypatch.setattr(process, "_OPTIONS", replace(process._OPTIONS, max_finished_jobs=cap))
        sim.start_operator()
        sim.run_for(700)
        assert [each.job.task for each in sim.containers if sim.exists(each.job.body)] == ["bad"]


def test_the_manuals_route_for_kube_job_failed_matches_the_jobs_of_tasks_and_not_of_cron_jobs():
    pattern = re.search(r'job_name=~"(.+?)"', (ROOT / "docs/monitoring.md").read_text())[1]
    with Simulation() as sim:
        sim.workflow("w", [TASK, TASK | {"name": "each", "forEach": [1]}])
        sim.finish(sim.start_run("w"))
    assert [bool(re.fullmatch(pattern, each.job.name)) for each in sim.containers] == [True, True]
    assert not re.fullmatch(pattern, "backup-2-28491720")
