"""A large run keeps a small status while it goes on, and is whole when it ends."""

from collections import Counter
from random import Random

import pytest

from dev.sim import Behaviour, Faults, Simulation
from tests.simulation import invariants
from tests.simulation.pipelines import task
from tests.simulation.scenarios import RULES
from tests.simulation.test_faults import SEEDS
from tidemill.api import kinds
from tidemill.engine.cluster.task_pages import Paging, pages_named
from tidemill.engine.task import advance_all

HOUR = 3600


def paged(behave=lambda job: Behaviour(), paging=Paging(above=5, page_size=3)):  # noqa: B008
    return Simulation(behave, faults=Faults(paging=paging), compare_walks=True)


def chain(length, **fields):
    return [task(f"t{n}", *([f"t{n - 1}"] if n else []), **fields) for n in range(length)]


def gate(*upstream, name="gate"):
    return {"name": name, "dependsOn": list(upstream), "wait": {"approval": {}}}


def at_gate(sim, workflow="w", **spec):
    run = sim.start_run(workflow, **spec)
    sim.run_until(lambda: sim.status(kinds.RUN, run).get("tasks", {}).get("gate", {}).get("phase") == "Waiting")
    sim.run_for(30)
    return run


def as_stored(sim, run):
    return sim.get(kinds.RUN, run)["status"]


def pages_in_cluster(sim):
    return {each["metadata"]["name"] for each in sim.objects(kinds.REVISION) if "tasks" in each["data"]}


def executions(sim):
    return Counter(each.job.task for each in sim.containers)


def restart(sim):
    sim.stop_operators()
    sim.start_operator()


def most_unsealed(sim):
    counts = [0]

    def note(_, run, __):
        if run.get("status", {}).get("phase") == "Running":
            counts.append(len(run["status"].get("tasks", ())))

    sim.store.subscribe(kinds.RUN, note)
    return lambda: max(counts)


def test_a_run_of_300_tasks_has_no_pages_and_one_of_301_has():
    with Simulation() as sim:
        for size in (300, 301):
            sim.workflow(f"w{size}", [*(task(f"t{n}", join=True) for n in range(size - 1)), gate("t0")])
        assert len(as_stored(sim, at_gate(sim, "w300"))["tasks"]) == 300
        status = as_stored(sim, at_gate(sim, "w301"))
        assert (list(status["tasks"]), status["progress"]) == (["gate"], "300/301")
        assert [entry["tasks"] for entry in status["stored"]] == [300]


def test_a_long_chain_writes_and_visits_only_its_last_tasks(monkeypatch):
    visits, agenda = [], advance_all.agenda

    def counted(*arguments):
        visits.append(0)
        for name in agenda(*arguments):
            visits[-1] += 1
            yield name

    monkeypatch.setattr(advance_all, "agenda", counted)
    with paged(paging=Paging(above=5, page_size=5)) as sim:
        most = most_unsealed(sim)
        sim.workflow("w", chain(40))
        status = sim.finish(sim.start_run("w"))
        assert most() <= 5 and 0 < max(visits) <= 7
        assert [each["phase"] for each in status["tasks"].values()] == ["Succeeded"] * 40
        assert all("finishedAt" in each for each in status["tasks"].values()) and "stored" not in status
        sim.run_for(30)
        assert not pages_in_cluster(sim)
        invariants.deleting_everything_leaves_nothing(sim)


def test_queued_tasks_are_sealed_and_start_by_priority():
    priorities = {f"t{n}": Random(n).randint(0, 5) for n in range(160)}
    with paged(paging=Paging(above=5, page_size=20)) as sim:
        most = most_unsealed(sim)
        sim.workflow("w", [task(name, priority=each) for name, each in priorities.items()], maxActiveTasks=10)
        run = sim.start_run("w")
        sim.run_until(lambda: sim.containers)
        reasons = Counter(each.get("reason") for each in sim.status(kinds.RUN, run)["tasks"].values())
        assert reasons["MaxActiveTasks"] == 150
        assert sim.finish(run)["phase"] == "Succeeded" and most() < 30
        started = [priorities[each["metadata"]["labels"]["tidemill.dev/task"]] for each in sim.history(kinds.JOB)]
        assert sorted(started[:10]) == [5] * 10 and len(started) == 160
        # Jobs that one pass decides on are created in any order.
        assert all(later <= earlier for earlier, later in zip(started, started[10:], strict=False))


def test_a_full_pool_holds_up_no_task_behind_its_line():
    with paged(lambda job: Behaviour(duration=HOUR if job.task.startswith("p") else 0)) as sim:
        sim.create(kinds.POOL, "db", {"slots": 1})
        pooled = [task(f"p{n}", pool="db", priority=1) for n in range(120)]
        sim.workflow("w", [*pooled, *(task(f"free{n}") for n in range(8))], maxActiveTasks=3)
        run = sim.start_run("w")
        sim.run_for(600)
        status = sim.status(kinds.RUN, run)
        assert (status["progress"], status["tasks"]["p119"]["reason"]) == ("8/128", "PoolFull")


def test_a_new_operator_reads_the_pages_and_repeats_nothing():
    with paged(lambda job: Behaviour(output='{"rows": 1.50}')) as sim:
        last = task("last", "gate", env={"ROWS": "{{ tasks.t0.output.rows }} {{ tasks.t1.phase }}"})
        sim.workflow("w", [*chain(8), gate("t7"), last])
        run = at_gate(sim)
        assert "t0" not in as_stored(sim, run)["tasks"]
        restart(sim)
        sim.request(run, "Approve")
        assert sim.finish(run)["phase"] == "Succeeded"
        assert set(executions(sim).values()) == {1}
        assert sim.containers[-1].job.env["ROWS"] == "1.50 Succeeded"


def test_sealed_tasks_can_be_rerun_and_marked_and_the_pages_stay_few():
    with paged(paging=Paging(above=5, page_size=3, most_pages=4)) as sim:
        sim.workflow("w", [*chain(6), gate()])
        run = at_gate(sim)
        for _ in range(4):
            sim.request(run, "Rerun", tasks=["t1"])
            sim.run_for(120)
            assert pages_in_cluster(sim) == set(pages_named(as_stored(sim, run)))
            assert 0 < len(pages_in_cluster(sim)) <= 4
        assert executions(sim) == {"t0": 1} | {f"t{n}": 5 for n in range(1, 6)}
        sim.request(run, "MarkFailed", tasks=["t0"], downstream=False)
        sim.request(run, "Approve")
        status = sim.finish(run)
        assert (status["phase"], status["tasks"]["t5"]["attempt"]) == ("Failed", 5)


def test_a_rerun_with_latest_drops_sealed_tasks_that_the_definition_lacks():
    with paged() as sim:
        sim.workflow("w", [*chain(9), gate("t8")])
        run = at_gate(sim)
        tasks = [task("t0"), *(task(f"new{n}", "t0") for n in range(5))]
        sim.patch(kinds.WORKFLOW, "w", {"spec": {"tasks": tasks}})
        sim.run_for(5)
        sim.request(run, "Rerun", latest=True)
        status = sim.finish(run)
        assert (status["phase"], set(status["tasks"])) == ("Succeeded", {each["name"] for each in tasks})
        assert set(executions(sim).values()) == {1}


def test_cancelling_reaches_sealed_tasks_and_runs_the_clean_up():
    with paged(lambda job: Behaviour(duration=0 if job.task == "tidy" else HOUR)) as sim:
        work = [task(f"t{n}") for n in range(10)]
        sim.workflow("w", [*work, task("tidy", "t9", cleanup={})], maxActiveTasks=1)
        run = sim.start_run("w")
        sim.run_for(60)
        assert list(as_stored(sim, run)["tasks"]) == ["t0"]
        sim.request(run, "Cancel")
        phases = Counter(each["phase"] for each in sim.finish(run)["tasks"].values())
        assert phases == {"Cancelled": 10, "Succeeded": 1}


@pytest.mark.parametrize("restarts", [False, True])
def test_a_sensor_sees_a_sealed_task_of_a_run_that_goes_on(restarts):
    with paged() as sim:
        sim.workflow("w", [*chain(8), gate("t7")])
        sim.workflow("a", [{"name": "sense", "wait": {"workflow": {"name": "w", "task": "t0"}}}])
        date = "2024-03-01T00:00:00Z"
        assert "t0" not in as_stored(sim, at_gate(sim, logicalDate=date))["tasks"]
        if restarts:
            sim.stop_operators()
        sensing = sim.start_run("a", logicalDate=date)
        if restarts:
            sim.start_operator()
        assert sim.finish(sensing, within=30)["phase"] == "Succeeded"


def test_depends_on_past_sees_a_sealed_task_of_the_previous_run():
    with paged() as sim:
        sim.workflow("w", [*chain(8, dependsOnPast=True), gate("t7")], maxActiveRuns=2)
        first = at_gate(sim, logicalDate="2024-03-01T00:00:00Z")
        at_gate(sim, logicalDate="2024-03-02T00:00:00Z")
        assert as_stored(sim, first)["phase"] == "Running" and set(executions(sim).values()) == {2}


def test_a_deleted_page_fails_the_run_and_repeats_nothing():
    with paged() as sim:
        sim.workflow("w", [*chain(8), gate("t7")])
        run = at_gate(sim)
        sim.delete(kinds.REVISION, page := pages_named(as_stored(sim, run))[0])
        restart(sim)
        status = sim.finish(run)
        assert (status["phase"], status["reason"]) == ("Failed", "PageLost") and page in status["message"]
        assert set(executions(sim).values()) == {1} and status["tasks"]["t7"]["phase"] == "Succeeded"


def test_a_large_run_that_was_stored_with_no_pages_goes_on():
    with paged(paging=Paging()) as sim:
        sim.workflow("w", [*chain(8), gate("t7"), task("last", "gate"), gate("last", name="end")])
        run = at_gate(sim)
        assert len(as_stored(sim, run)["tasks"]) == 9
        sim.network.faults = Faults(paging=Paging(above=5, page_size=3))
        restart(sim)
        sim.request(run, "Approve")
        sim.run_for(60)
        assert set(as_stored(sim, run)["tasks"]) == {"last", "end"}
        sim.request(run, "Approve")
        assert len(sim.finish(run)["tasks"]) == 11 and set(executions(sim).values()) == {1}


def test_long_messages_are_spread_over_pages_that_fit():
    with Simulation(lambda job: Behaviour(exit_code=1, log="<&>" * 2000), faults=Faults(watch_batch=2)) as sim:
        sim.workflow("w", [*(task(f"t{n}") for n in range(310)), gate()], maxActiveTasks=400)
        run = at_gate(sim)
        sim.run_until(lambda: as_stored(sim, run)["progress"] == "310/311")
        assert len(pages_in_cluster(sim)) > 3
        assert all("<&><&>" in sim.status(kinds.RUN, run)["tasks"][f"t{n}"]["message"] for n in (0, 309))


def random_graph(random, size):
    """Wide enough for lines longer than their fronts, with every kind of edge."""
    tasks, mapped = [], []
    for number in range(size):
        names = [each["name"] for each in tasks]
        upstream = random.sample(names, min(number, random.choice((0, 0, 0, 0, 1, 3))))
        fields = {"priority": random.choice((0, 0, 0, 1)), "triggerRule": random.choice(RULES)}
        match random.randrange(16):
            case 0:
                fields["forEach"] = [1, 2]
                mapped.append(f"t{number}")
            case 1 if mapped:
                fields["dependsOnEach"], upstream = random.choice(mapped), []
            case 2 if upstream:
                fields = {"cleanup": {"of": upstream[:1]}}
            case 3 | 4:
                fields["pool"] = "db"
            case 5:
                fields["workers"] = 1
            case 6:
                fields["group"], upstream = "first", []
        tasks.append(task(f"t{number}", *upstream, **fields))
    return [*tasks, task("member", group="first"), task("after", "first", triggerRule="all_done")]


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 10 + 1])
def test_visiting_some_tasks_decides_what_visiting_all_does(seed):
    """The simulation compares the two in every pass."""
    random = Random(seed)
    with paged(lambda job: Behaviour(exit_code=int(random.random() < 0.1)), Paging(5, random.choice((2, 10)))) as sim:
        sim.create(kinds.POOL, "db", {"slots": 2})
        sim.workflow("w", random_graph(random, 70), groups=[{"name": "first"}], maxActiveTasks=4)
        run = sim.start_run("w")
        sim.run_until(lambda: pages_in_cluster(sim))
        sim.run_for(random.uniform(0, 15))
        sim.request(run, "Rerun", tasks=[f"t{random.randrange(10)}"])
        sim.run_for(1)
        assert sim.finish(run)["progress"] == "72/72"
