"""The `run` action."""

import pytest

from dev.sim import Behaviour, Faults, Simulation, crash_points
from tests.simulation.scenarios import Scenario
from tests.simulation.test_datasets import NOTHING, WORK, datasets, producing, runs
from tests.simulation.test_faults import SEEDS
from tidemill.api import kinds
from tidemill.api.limits import MAX_STATUS_BYTES
from tidemill.api.run import FINISHED
from tidemill.engine.common.status import size_of
from tidemill.engine.run import size_limit
from tidemill.engine.task import capacity
from tidemill.kube.errors import ApiError

LONG = [{"name": "a", "wait": {"delay": "10d"}}]


def start_parent(sim, action=None, task=None, **run):
    sim.workflow("parent", [{"name": "a", "run": {"workflow": "w", **(action or {})}, **(task or {})}])
    name = sim.start_run("parent", **run)
    sim.run_for(5)
    return name


def state(sim, run):
    return sim.status(kinds.RUN, run)["tasks"]["a"]


@pytest.fixture
def sim():
    with Simulation() as sim:
        yield sim


def test_the_child_has_the_parents_date_its_params_and_its_silence(sim):
    datasets(sim, "d")
    parent = start_parent(sim, {"params": {"n": "{{ 1 + 2 }}"}}, logicalDate="2024-02-29", emit=False)
    assert state(sim, parent)["reason"] == "WorkflowNotFound"
    sim.workflow("w", producing("d"), params={"n": {"type": "integer"}})
    output = sim.finish(parent, 60)["tasks"]["a"]["output"]
    child = sim.get(kinds.RUN, output)
    assert (child["spec"]["params"], child["status"]["logicalDate"]) == ({"n": 3}, "2024-02-29T00:00:00Z")
    assert sim.status(kinds.DATASET, "d")["version"] == 0


def test_a_failed_child_fails_the_task_and_a_retry_starts_another():
    with Simulation(lambda job: Behaviour(exit_code=3)) as sim:
        sim.workflow("w", WORK)
        task = sim.finish(start_parent(sim, task={"retries": 1}))["tasks"]["a"]
        _, last = runs(sim)
        assert task["message"] == f"the run {last['metadata']['name']} ended as Failed: task a failed: exit code 3"


def test_without_wait_the_task_ends_once_the_child_exists(sim):
    sim.workflow("w", LONG)
    assert state(sim, start_parent(sim, {"wait": False}))["phase"] == "Succeeded"
    assert runs(sim)[0]["status"]["phase"] == "Running"


@pytest.mark.parametrize(("task", "reason"), [({}, "Cancelled"), ({"timeout": 60}, "Timeout")])
def test_a_cancel_or_a_timeout_passes_down(sim, task, reason):
    sim.workflow("w", LONG)
    parent = start_parent(sim, task=task)
    if not task:
        sim.request(parent, "Cancel")
    assert sim.finish(parent, 120)["tasks"]["a"]["reason"] == reason
    assert runs(sim)[0]["status"]["phase"] == "Cancelled"


def test_a_queued_child_says_why_and_a_deleted_one_fails_the_task(sim):
    sim.workflow("w", LONG, maxActiveRuns=1)
    sim.start_run("w")
    sim.run_for(5)
    parent = start_parent(sim)
    assert "maxActiveRuns" in state(sim, parent)["message"]
    sim.delete(kinds.RUN, state(sim, parent)["childRun"])
    assert sim.finish(parent, 120)["tasks"]["a"]["reason"] == "ChildRunDeleted"


def test_nesting_is_limited(sim):
    sim.workflow("w", [{"name": "a", "run": {"workflow": "w"}}])
    assert "to a depth of 5" in sim.finish(sim.start_run("w"), 60)["message"]
    assert len(runs(sim)) == 6


def live(sim):
    return [child for child in runs(sim) if child.get("status", {}).get("phase") not in FINISHED]


def test_10000_children_with_the_longest_names_fit_and_give_their_names():
    name, parents = "w" * 63, []
    with Simulation(faults=Faults(watch_batch=2)) as sim:
        sim.store.subscribe(kinds.RUN, lambda _, run, __: "origin" in run["spec"] or parents.append(run.get("status")))
        sim.workflow(name, NOTHING, maxActiveRuns=1000)
        each = {"name": "a", "forEach": "range(10000)", "run": {"workflow": name}}
        check = {"name": "b", "dependsOn": ["a"], "join": True, "when": "tasks.a.output | unique | length == 10000"}
        sim.workflow("parent", [each, check], maxActiveTasks=1)
        status = sim.finish(sim.start_run("parent"))

        assert (status["tasks"]["b"]["phase"], len(runs(sim, name))) == ("Succeeded", 10_000)
        assert max(map(size_of, parents)) < MAX_STATUS_BYTES


def test_children_past_the_limit_wait_and_their_timeout_has_not_begun(sim, monkeypatch):
    monkeypatch.setattr(capacity, "MAX_CHILD_RUNS", 2)
    sim.workflow("w", [{"name": "a", "wait": {"delay": "50s"}}])
    parent = start_parent(sim, task={"forEach": "range(5)", "timeout": 60})

    assert (len(runs(sim)), state(sim, parent)["instances"]["2-4"]["reason"]) == (2, "MaxChildRuns")
    assert (sim.finish(parent)["phase"], len(runs(sim))) == ("Succeeded", 5)


def outgrow(sim, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(size_limit, "MAX_STATUS_BYTES", 1000)
        sim.request(runs(sim)[0]["metadata"]["name"], "Cancel")
        sim.run_until(lambda: runs(sim, "parent")[0]["status"]["phase"] == "Failed")


def lose_definition(sim, monkeypatch):
    sim.stop_operators()
    sim.delete(kinds.REVISION, runs(sim, "parent")[0]["status"]["revision"])
    sim.patch(kinds.WORKFLOW, "parent", {"spec": {"description": "edited"}})
    sim.start_operator()
    sim.run_until(lambda: runs(sim, "parent")[0]["status"].get("reason") == "DefinitionLost")


@pytest.mark.parametrize("end", [outgrow, lose_definition])
@pytest.mark.parametrize("rerun", [False, True])
def test_a_parent_that_breaks_down_leaves_no_child_running_or_doubled(monkeypatch, end, rerun):
    most = []
    with Simulation(lambda job: Behaviour(duration=10_000, stop_delay=20)) as sim:
        sim.workflow("w", WORK, maxActiveRuns=100)
        parent = start_parent(sim, task={"forEach": "range(8)"})
        sim.store.subscribe(kinds.RUN, lambda *_: most.append(len(live(sim))))
        end(sim, monkeypatch)
        if rerun:
            sim.request(parent, "Rerun", latest=True)
        sim.run_for(120)

        assert [child["status"]["phase"] for child in runs(sim)] == ["Cancelled"] * 8 + ["Running"] * 8 * rerun
        assert max(most) == 8


def test_a_child_that_somebody_reruns_after_its_parents_end_is_left_alone():
    with Simulation(lambda job: Behaviour(exit_code=int(job.attempt == 1), duration=10)) as sim:
        sim.workflow("w", WORK)
        sim.finish(start_parent(sim))
        child = runs(sim)[0]["metadata"]["name"]
        sim.request(child, "Rerun")
        sim.run_for(60)

        assert sim.status(kinds.RUN, child)["phase"] == "Succeeded"


def test_one_child_after_a_crash_at_any_write():
    def play(faults):
        with Simulation(faults=faults) as sim:
            sim.workflow("w", NOTHING, history={"succeeded": 0})
            assert sim.finish(start_parent(sim), 60)["phase"] == "Succeeded"
            sim.run_for(600)
            assert [sim.exists(child) for child in runs(sim)] == [False]
        return sim

    points = list(crash_points(play))
    assert points
    for faults in points:
        play(faults)


class Children(Scenario):
    """Parents, some of them cancelled at any moment."""

    def act(self, sim):
        sim.workflow("w", self.tasks(3), history={"succeeded": 0, "failed": 0})
        sim.workflow("parent", [{"name": "a", "run": {"workflow": "w"}}])
        for _ in range(3):
            parent = sim.start_run("parent")
            sim.run_for(self.random.uniform(0, self.random.choice((0.2, 10))))
            if self.random.random() < 0.5:
                sim.request(parent, "Cancel")

    def check(self, sim):
        for parent in runs(sim, "parent"):
            task = parent["status"].get("tasks", {}).get("a", {})
            children = [run for run in runs(sim) if run["spec"]["origin"]["parent"] == parent["metadata"]["name"]]
            # A late create can repeat a pruned child's name, and be cancelled before it ends as Duplicate.
            assert len({run["metadata"]["name"] for run in children}) <= 1
            assert not any("startedAt" in twin["status"] for twin in children[1:])
            ended = [run["status"] for run in children[:1]]
            if task.get("phase") in ("Succeeded", "Failed"):
                assert [child["phase"] for child in ended] == [task["phase"]], task
            else:
                assert [child["phase"] for child in ended] in ([], ["Cancelled"], ["Failed"])


@pytest.mark.parametrize("seed", SEEDS)
def test_a_task_has_one_child_and_its_result_under_random_faults(seed):
    story = Children(seed)
    story.play(story.faults())


class Broods(Scenario):
    """A `forEach` of children, under requests and timeouts."""

    def act(self, sim):
        random, self.most_at_once = self.random, 0
        sim.workflow("w", self.tasks(2), history={"succeeded": 100, "failed": 100})
        each = {"name": "a", "forEach": [0, 1, 2], "run": {"workflow": "w"}, "retries": random.choice((0, 1))}
        sim.workflow("parent", [each | {"timeout": random.choice((20, 3600))}], timeout=random.choice((30, 3600)))
        sim.store.subscribe(kinds.RUN, lambda *_: self.count(sim))
        parent = sim.start_run("parent")
        for _ in range(random.randint(1, 4)):
            sim.run_for(random.uniform(0, random.choice((2, 20, 100))))
            action = random.choice(("Rerun", "Rerun", "MarkSucceeded", "MarkFailed", "Cancel"))
            sim.request(parent, action, tasks=[random.choice(("a", "a[1]"))], latest=random.random() < 0.3)
        asked = sim.get(kinds.RUN, parent)["spec"]["requests"].keys()
        sim.run_until(lambda: sim.status(kinds.RUN, parent).get("requests", {}).keys() == asked, 4 * 3600)

    def count(self, sim):
        self.most_at_once = max(self.most_at_once, len(live(sim)))

    def check(self, sim):
        assert self.most_at_once <= 3


def test_a_child_that_was_created_in_spite_of_an_error_is_cancelled_before_its_successor_starts(sim, monkeypatch):
    answer, failed = sim.network.server.answer, []

    def fail_after_the_first_child(call):
        reply = answer(call)
        if (call.verb, call.kind) == ("create", kinds.RUN) and "origin" in call.body["spec"] and not failed:
            failed.append(call)
            raise ApiError(500, "etcdserver: leader changed")
        return reply

    sim.network.faults = Faults(watch_batch=2)
    monkeypatch.setattr(sim.network.server, "answer", fail_after_the_first_child)
    sim.workflow("w", LONG)
    sim.workflow("parent", [{"name": "a", "run": {"workflow": "w"}}])
    parent, reasons = sim.start_run("parent"), set()
    sim.store.subscribe(
        kinds.RUN, lambda _, run, __: reasons.add(run.get("status", {}).get("tasks", {}).get("a", {}).get("reason"))
    )
    sim.run_for(10)
    assert failed and "RunRefused" not in reasons
    sim.request(parent, "Rerun", tasks=["a"])
    sim.run_for(120)
    assert [run["status"]["phase"] for run in runs(sim)] == ["Cancelled", "Running"]


@pytest.mark.parametrize("seed", SEEDS)
def test_no_item_has_two_live_children_under_random_faults(seed):
    story = Broods(seed)
    story.play(story.faults())


@pytest.mark.parametrize(("wait", "phase"), [(True, "Cancelled"), (False, "Running")])
@pytest.mark.parametrize("deleted", [kinds.RUN, kinds.WORKFLOW])
def test_deleting_the_parent_cancels_a_child_that_it_waited_for(sim, deleted, wait, phase):
    sim.workflow("w", LONG)
    parent = start_parent(sim, {"wait": wait})
    sim.delete(deleted, parent if deleted is kinds.RUN else "parent")
    sim.run_for(30)
    assert [run["status"]["phase"] for run in runs(sim)] == [phase]


def test_a_parent_that_was_replaced_during_an_outage_has_one_live_child(sim):
    sim.workflow("w", LONG)
    sim.workflow("parent", [{"name": "a", "run": {"workflow": "w"}}])
    sim.create(kinds.RUN, "fixed", {"workflow": "parent"})
    sim.run_for(30)
    sim.stop_operators()
    sim.delete(kinds.RUN, "fixed")
    sim.create(kinds.RUN, "fixed", {"workflow": "parent"})
    sim.start_operator()
    sim.run_for(30)
    assert [run["status"]["phase"] for run in runs(sim)] == ["Cancelled", "Running"]
