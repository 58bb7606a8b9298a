import asyncio
import re
from random import Random

import pytest

from dev.operators import Metrics as Scrape
from dev.shell import ROOT
from dev.sim import Behaviour, Faults, Simulation
from tidemill.api import kinds
from tidemill.daemon.monitoring import in_turns
from tidemill.kube.errors import ApiError
from tidemill.server.metrics import Metrics as ServerMetrics

TASK = {"name": "a", "shell": "x"}
GAUGES = re.compile(r"tidemill_(workflow_|runs_active|runs_late|tasks_active|task_starting|pool_|dataset_(fresh|upd))")


def scrape(sim):
    return Scrape("".join(sim.operators[0].metrics.text()))


def series(metrics, name, by):
    return {sample.labels[by]: sample.value for sample in metrics.samples if sample.name == f"tidemill_{name}"}


def restart(sim):
    sim.stop_operators()
    sim.start_operator()
    sim.run_for(5)


@pytest.fixture
def busy():
    """Something of everything, and then nothing that changes for an hour."""
    behaviours = {"bad": Behaviour(exit_code=1), "slow": Behaviour(duration=7200), "good": Behaviour(duration=30)}
    with Simulation(lambda job: behaviours.get(job.workflow, Behaviour())) as sim:
        sim.create(kinds.POOL, "db", {"slots": 2})
        sim.create(kinds.DATASET, "orders", {"freshness": "1d"})
        sim.create(kinds.DATASET, "forgotten", {"freshness": "1s"})
        sim.workflow("good", [TASK | {"outlets": ["orders"]}], schedule={"cron": "@daily"}, owner='a "b"\\\nc')
        sim.workflow("bad", [TASK | {"retries": 1}], suspend=True)
        sim.workflow("cyclic", [TASK | {"dependsOn": ["a"]}])
        fan = TASK | {"forEach": [1, 2, 3, 4, 5], "pool": "db"}
        sim.workflow("slow", [fan, {"name": "b", "wait": {"delay": "1d"}}], maxActiveRuns=1, alertAfter="1m")
        for name in ("good", "bad"):
            sim.finish(sim.start_run(name))
        sim.start_run("slow")
        sim.start_run("slow")
        sim.run_for(90)
        yield sim


def test_gauges_describe_what_is_stored(busy):
    metrics = scrape(busy)
    assert series(metrics, "workflow_ready", "workflow") == {"good": 1, "bad": 1, "cyclic": 0, "slow": 1}
    assert series(metrics, "workflow_suspended", "workflow") == {"good": 0, "bad": 1, "cyclic": 0, "slow": 0}
    assert series(metrics, "runs_late", "workflow") == {"good": 0, "bad": 0, "cyclic": 0, "slow": 2}
    assert metrics("tidemill_workflow_info", namespace="default", workflow="good", owner='a "b"\\\nc') == 1
    assert series(metrics, "workflow_next_run_timestamp_seconds", "workflow") == {"good": 1_709_683_200}
    assert series(metrics, "workflow_last_success_timestamp_seconds", "workflow") == {
        "good": pytest.approx(1_709_640_030, abs=10)
    }
    assert series(metrics, "dataset_updated_timestamp_seconds", "dataset") == {
        "orders": pytest.approx(1_709_640_030, abs=10)
    }
    assert series(metrics, "dataset_fresh", "dataset") == {"orders": 1, "forgotten": 0}
    assert [metrics("tidemill_runs_active", phase=phase) for phase in ("Queued", "Running")] == [1, 1]
    assert series(metrics, "tasks_active", "phase") == {
        "Queued": 3,
        "Starting": 0,
        "Running": 2,
        "Waiting": 1,
        "Retrying": 0,
    }
    assert [metrics(f"tidemill_pool_slots{part}", pool="db") for part in ("", "_used")] == [2, 2]
    assert metrics("tidemill_pool_slots_waiting") > 0
    assert metrics("tidemill_leader") == 1


def test_counters_and_histograms_count_once(busy):
    metrics = scrape(busy)
    assert metrics("tidemill_runs_total") == 2
    assert metrics("tidemill_runs_total", workflow="bad", phase="Failed") == 1
    assert metrics("tidemill_task_attempts_total", workflow="bad", result="Failed") == 2
    assert series(metrics, "dataset_events_total", "dataset") == {"orders": 1, "forgotten": 0}
    for name in ("tidemill_run_duration_seconds", "tidemill_task_duration_seconds"):
        assert [metrics(f"{name}_bucket", workflow="good", le=bound) for bound in ("10", "60", "+Inf")] == [0, 1, 1]
        assert metrics(f"{name}_count", workflow="good") == 1
        assert metrics(f"{name}_sum", workflow="good") == pytest.approx(30, abs=10)


def test_a_restart_changes_no_gauge(busy):
    def gauges():
        return sorted(line for line in scrape(busy).text.splitlines() if GAUGES.match(line))

    before = gauges()
    restart(busy)
    assert gauges() == before != []


def test_a_deleted_object_loses_its_series_and_its_namesake_starts_at_zero(busy):
    for kind, name in ((kinds.WORKFLOW, "bad"), (kinds.DATASET, "orders"), (kinds.POOL, "db")):
        assert f'"{name}"' in scrape(busy).text
        busy.delete(kind, name)
        busy.run_for(5)
        assert f'"{name}"' not in scrape(busy).text
    busy.workflow("bad", [TASK])
    busy.run_for(5)
    assert scrape(busy)("tidemill_runs_total", workflow="bad") == 0


def test_a_replica_that_stops_leading_says_nothing_of_objects(busy):
    metrics = busy.operators[0].metrics
    busy.stop_operators()
    busy.run_for(1)
    standby = Scrape("".join(metrics.text()))
    assert "tidemill_leader 0" in standby.text
    assert not [sample for sample in standby.samples if "namespace" in sample.labels]


def test_the_manual_lists_exactly_the_metrics_that_exist(busy, tmp_path):
    text = scrape(busy).text + "".join(ServerMetrics(tmp_path).text())
    manual = (ROOT / "docs/monitoring.md").read_text().partition("\n## Metrics\n")[2]
    listed = re.findall(r"^\| `(\w+)", manual, re.MULTILINE)
    assert sorted(re.findall(r"^# TYPE tidemill_(\w+)", text, re.MULTILINE)) == sorted(listed)
    assert "_created gauge" not in text


def test_counters_exist_at_zero_before_the_first_run():
    with Simulation() as sim:
        sim.workflow("w", [TASK], notify=[{"events": ["RunFailed"], "connection": "chat"}])
        sim.run_for(1)
        metrics = scrape(sim)
        assert series(metrics, "runs_total", "phase") == {"Succeeded": 0, "Failed": 0, "Cancelled": 0}
        assert series(metrics, "notifications_total", "result") == {"Succeeded": 0, "Retrying": 0, "Failed": 0}
        assert series(metrics, "task_attempts_total", "result")["Failed"] == 0
        assert series(metrics, "intervals_skipped_total", "workflow") == {"w": 0}
        assert series(metrics, "run_duration_seconds_count", "workflow") == {"w": 0}


def test_a_run_that_is_not_even_created_is_late_and_its_interval_is_then_skipped():
    with Simulation(lambda job: Behaviour(duration=4 * 3600)) as sim:
        sim.workflow("w", [TASK], schedule={"cron": "@hourly"}, maxActiveRuns=1, alertAfter="10m")
        sim.run_for(2 * 3600 + 300)
        assert scrape(sim)("tidemill_runs_late") == 1
        sim.run_for(600)
        assert scrape(sim)("tidemill_runs_late") == 2
        sim.run_for(3600)
        assert scrape(sim)("tidemill_intervals_skipped_total", workflow="w") == 1


def test_the_wait_to_start_survives_a_restart_and_ends_with_the_start():
    with Simulation(lambda job: Behaviour(start_delay=700, duration=600)) as sim:
        sim.workflow("w", [TASK])
        sim.start_run("w")
        sim.run_for(600)
        restart(sim)
        assert scrape(sim)("tidemill_task_starting_seconds") == pytest.approx(605, abs=3)
        sim.run_for(200)
        assert series(scrape(sim), "task_starting_seconds", "workflow") == {"w": 0}


def test_a_task_whose_job_a_quota_refuses_is_seen_to_wait():
    def quota(call):
        if call.verb == "create" and call.kind is kinds.JOB:
            raise ApiError(403, "exceeded quota: jobs")

    with Simulation() as sim:
        sim.server.admission.append(quota)
        sim.workflow("w", [TASK])
        sim.start_run("w")
        for expected in (0, 600, 1200):
            sim.run_for(600)
            assert scrape(sim)("tidemill_task_starting_seconds") == expected


def test_objects_may_come_and_go_during_a_scrape(busy):
    pieces = []
    for number, piece in enumerate(busy.operators[0].metrics.text()):
        pieces.append(piece)
        busy.workflow(f"new-{number}", [TASK])
        if number == 3:
            busy.delete(kinds.WORKFLOW, "slow")
        busy.run_for(1)
    assert Scrape("".join(pieces))("tidemill_runs_total") == 2


def test_other_work_goes_on_during_a_scrape(monkeypatch):
    clock, order = [0], []

    def pieces():
        for number in range(3):
            clock[0] += 1
            order.append("piece")
            asyncio.get_running_loop().call_soon(order.append, "other")
            yield str(number)

    async def body():
        return b"".join([chunk async for chunk in in_turns(pieces())])

    monkeypatch.setattr("tidemill.daemon.monitoring.perf_counter", lambda: clock[0])
    assert asyncio.run(body()) == b"012"
    assert order == ["piece", "other"] * 3


@pytest.mark.parametrize("seed", range(30))
def test_runs_are_counted_once_under_faults_and_pruning(seed):
    history = {"succeeded": seed % 3, "failed": seed % 3}
    with Simulation(lambda job: Behaviour(exit_code=1), faults=Faults.drawn(Random(seed)), seed=seed) as sim:
        sim.workflow("w", [TASK], history=history)
        for _ in range(7):
            sim.start_run("w")
            sim.run_for(4)
        sim.run_for(3600)
        status = sim.status(kinds.WORKFLOW, "w")
    assert status["totals"] == {"Failed": 7}
    assert list(status["lastFailures"]) == ["RunFailed"]


def test_a_broken_connection_is_a_failure_within_minutes_that_outlives_the_leader_and_the_run():
    def failures():
        return series(scrape(sim), "workflow_last_failure_timestamp_seconds", "reason")

    with Simulation(lambda job: Behaviour(exit_code=1)) as sim:
        sim.workflow("w", [TASK], notify=[{"events": ["RunFailed"], "connection": "chat"}], history={"failed": 0})
        sim.start_run("w")
        sim.run_for(60)
        failed_at = failures()["RunFailed"]
        assert list(failures()) == ["RunFailed"]
        sim.run_for(120)
        assert "NotificationFailed" in failures()
        sim.run_for(3600)
        restart(sim)
        assert not sim.objects(kinds.RUN)
        assert failures()["RunFailed"] == failed_at < failures()["NotificationFailed"] - 600
        assert scrape(sim)("tidemill_runs_total", phase="Failed") == 1
