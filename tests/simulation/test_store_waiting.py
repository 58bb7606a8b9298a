"""Pruning waits for the server's mark, up to its limits."""

from random import Random

import pytest

from dev.sim import Behaviour, Faults, Simulation
from tests.simulation.invariants import deleting_everything_leaves_nothing
from tests.simulation.storing import storing
from tests.simulation.test_faults import SEEDS
from tests.simulation.test_metrics import scrape
from tests.simulation.test_schedules import HOUR, TASKS, daily, day, failing_once
from tests.simulation.test_why import Snapshot, lines
from tidemill.api import kinds
from tidemill.engine.common.status import find_condition
from tidemill.engine.workflow import retention
from tidemill.kube.errors import ApiError
from tidemill.operator.cache import unstored

KEEP_ONE = {"succeeded": 1, "failed": 1, "jobs": "1m"}


def live_days(sim):
    return sorted(int(run["spec"]["logicalDate"][8:10]) for run in sim.objects(kinds.RUN))


def job_days(sim):
    return [day(each.job) for each in sim.containers if sim.exists(each.job.body)]


def held(sim):
    return find_condition(sim.status(kinds.WORKFLOW, "w"), "Stored")


def test_runs_go_on_and_stay_while_the_server_is_down(monkeypatch):
    with storing(monkeypatch, failing_once(2, 3)) as (sim, server):
        server.up = False
        sim.workflow("w", TASKS, schedule=daily(1, 6), maxActiveRuns=1, history=KEEP_ONE)
        sim.run_for(120)
        assert not held(sim)
        sim.run_for(HOUR)
        assert live_days(sim) == job_days(sim) == [1, 2, 3, 4, 5, 6]
        assert (held(sim)["status"], held(sim)["reason"]) == ("False", "WaitingForStore")
        cluster = Snapshot({kind.name: sim.objects(kind) for kind in (kinds.WORKFLOW, kinds.RUN)}, sim.now)
        assert list(lines(cluster.why("workflow/w"))) == ["server"]
        metrics = scrape(sim)
        assert metrics("tidemill_runs_unstored", workflow="w") == 6
        assert metrics("tidemill_runs_unstored_oldest_seconds") > HOUR
        assert metrics("tidemill_store_backlog_ratio") == 4 / 1000
        server.come_back()
        sim.run_for(60)
        assert (live_days(sim), job_days(sim), held(sim), server.lost) == ([3, 6], [3], None, [])
        metrics = scrape(sim)
        assert metrics("tidemill_runs_unstored") == metrics("tidemill_store_backlog_ratio") == 0
        assert metrics("tidemill_pruned_unstored_total") == 0


def test_the_mark_costs_the_operator_no_write(monkeypatch):
    def writes(sim):
        sim.workflow("w", TASKS, schedule={"cron": "*/2 * * * *"}, history={"succeeded": 2})
        sim.run_for(HOUR + 60)
        return sim.network.writes

    with Simulation() as sim:
        without_server = writes(sim)
    with storing(monkeypatch) as (sim, server):
        assert writes(sim) == without_server
        assert len(server.marks) == len(sim.history(kinds.RUN))


def test_a_rerun_outdates_the_mark(monkeypatch):
    with storing(monkeypatch, failing_once(5)) as (sim, server):
        sim.workflow("w", TASKS, history={"succeeded": 0})
        run = sim.start_run("w")
        sim.run_for(60)
        server.up = False
        sim.request(run, "MarkSucceeded")
        sim.run_for(HOUR)
        assert sim.status(kinds.RUN, run)["phase"] == "Succeeded"
        server.come_back()
        sim.run_for(60)
        assert sim.objects(kinds.RUN) == server.lost == []


def test_past_the_limit_the_oldest_succeeded_runs_go_and_are_counted(monkeypatch):
    monkeypatch.setattr(retention, "MAX_UNSTORED_RUNS", 3)
    with storing(monkeypatch, failing_once(1, 2)) as (sim, server):
        server.up = False
        sim.workflow("w", TASKS, schedule=daily(1, 9), maxActiveRuns=1, history=KEEP_ONE)
        sim.run_for(HOUR)
        assert live_days(sim) == [1, 2, 7, 8, 9]
        assert scrape(sim)("tidemill_pruned_unstored_total", kind="WorkflowRun") == 4


def test_a_workflow_that_fills_the_room_of_all_gives_way_to_a_small_one(monkeypatch):
    monkeypatch.setattr(unstored, "MAX_UNSTORED_BYTES", 50_000)
    with storing(monkeypatch) as (sim, server):
        server.up = False
        for name, size, runs in (("large", 10_000, 8), ("small", 2000, 4)):
            sim.workflow(name, TASKS, params={"p": {"default": ""}}, history={"succeeded": 0})
            for _ in range(runs):
                sim.finish(sim.start_run(name, params={"p": "x" * size}))
            sim.run_for(60)
        assert sorted(run["spec"]["workflow"] for run in sim.objects(kinds.RUN)) == ["large"] * 3 + ["small"] * 4
        deleting_everything_leaves_nothing(sim)


def test_the_cap_takes_stored_jobs_first_and_others_only_past_a_further_limit(monkeypatch):
    monkeypatch.setattr(retention, "MAX_UNSTORED_JOBS", 2)
    with storing(monkeypatch, failing_once(1), max_finished_jobs=2) as (sim, server):
        sim.workflow("w", TASKS)
        seen = []
        for number in range(1, 8):
            server.up = number < 3
            sim.start_run("w", logicalDate=f"2024-01-0{number}")
            sim.run_for(60)
            seen.append(job_days(sim))
        assert seen[1:] == [[1, 2], [1, 3], [3, 4], [3, 4, 5], [3, 4, 5, 6], [4, 5, 6, 7]]
        assert scrape(sim)("tidemill_pruned_unstored_total", kind="Job") == 1
        server.come_back()
        sim.run_for(60)
        assert job_days(sim) == [6, 7]


def test_a_run_with_more_jobs_than_the_cap_keeps_a_bounded_number_and_raises_no_alarm(monkeypatch):
    monkeypatch.setattr(retention, "MAX_UNSTORED_JOBS", 4)
    tasks = [
        {"name": "a", "shell": "x", "forEach": list(range(20))},
        {"name": "b", "dependsOn": ["a"], "wait": {"delay": "1h"}},
    ]
    with storing(monkeypatch, max_finished_jobs=2) as (sim, _):
        sim.workflow("w", tasks, maxActiveTasks=2)
        run = sim.start_run("w")
        sim.run_for(HOUR)
        assert len(sim.objects(kinds.JOB)) == 6
        metrics = scrape(sim)
        assert metrics("tidemill_store_backlog_ratio") == metrics("tidemill_pruned_unstored_total") == 0
        sim.finish(run)
        sim.run_for(60)
        assert len(sim.objects(kinds.JOB)) == 2


def test_jobs_that_wait_never_keep_their_own_run_out_of_a_quota(monkeypatch):
    with storing(monkeypatch, max_finished_jobs=2) as (sim, _):

        def quota(call):
            if (call.verb, call.kind) == ("create", kinds.JOB) and len(sim.objects(kinds.JOB)) >= 4:
                raise ApiError(403, "jobs.batch is forbidden: exceeded quota: q, requested: count/jobs.batch=1")

        sim.server.admission.append(quota)
        sim.workflow("w", [{"name": "a", "shell": "x", "forEach": list(range(10))}], maxActiveTasks=1)
        assert sim.finish(sim.start_run("w"), within=HOUR)["phase"] == "Succeeded"


@pytest.mark.parametrize("behind", [(kinds.POD,), (kinds.POD, kinds.JOB)], ids=["pods", "pods and jobs"])
def test_a_new_leader_whose_cache_is_behind_deletes_no_job_that_has_a_log(monkeypatch, behind):
    with storing(monkeypatch, lambda job: Behaviour(start_delay=10)) as (sim, server):
        server.up = False
        sim.workflow("w", TASKS)
        run = sim.start_run("w")
        sim.run_for(5)
        late = sim.start_operator()
        sim.run_for(2)
        for kind in behind:
            late.feeds[kind].interrupt(60)
        assert sim.finish(run)["phase"] == "Succeeded"
        sim.run_for(120)
        assert server.lost == []


def test_a_run_that_changes_just_as_it_is_pruned_is_still_pruned(monkeypatch):
    with Simulation() as sim:
        answer, touched = sim.network.server.answer, []

        def touch_first(call):
            if (call.verb, call.kind) == ("delete", kinds.RUN) and len(touched) < 10:
                touched.append(sim.patch(kinds.RUN, call.name, {"metadata": {"labels": {"n": str(len(touched))}}}))
            return answer(call)

        monkeypatch.setattr(sim.network.server, "answer", touch_first)
        sim.workflow("w", TASKS, history={"succeeded": 0})
        sim.start_run("w")
        sim.run_for(HOUR)
        assert touched and sim.objects(kinds.RUN) == []


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_nothing_unstored_is_pruned_as_the_server_comes_and_goes(monkeypatch, seed):
    random = Random(seed)

    def behave(job):
        return Behaviour(exit_code=int(random.random() < 0.3), duration=random.uniform(0, 10))

    with storing(monkeypatch, behave, max_finished_jobs=3, seed=seed, faults=Faults.drawn(random)) as (sim, server):
        history = {"succeeded": random.choice((0, 1)), "failed": 1, "jobs": "10s"}
        sim.workflow("w", TASKS, schedule=daily(1, 10), maxActiveRuns=2, history=history)
        for _ in range(12):
            server.up = False
            if random.random() < 0.5:
                server.come_back()
            if runs := sim.objects(kinds.RUN):
                sim.request(random.choice(runs)["metadata"]["name"], random.choice(("Rerun", "MarkSucceeded")))
            sim.run_for(random.uniform(1, 40))
        server.come_back()
        sim.run_for(HOUR)
        assert server.lost == []
        assert len(sim.history(kinds.RUN)) >= 10
        assert len(sim.objects(kinds.RUN)) <= 2
