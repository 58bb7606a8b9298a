"""A rerun or a mark of a run that only the store has. It must neither double work nor change what was counted."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from random import Random

import pytest

from dev.sim import Behaviour, Faults
from dev.sim.faults import Crash
from dev.sim.link import Link
from dev.sim.simulation import NAMESPACE
from tests.simulation.invariants import deleting_everything_leaves_nothing
from tests.simulation.storing import storing
from tests.simulation.test_datasets import announce, consumer, datasets
from tests.simulation.test_faults import SEEDS
from tests.simulation.test_schedules import HOUR, IN_ORDER, TASKS, daily, days, failing_once
from tidemill.api import kinds, names
from tidemill.client.backups import take
from tidemill.kube.client import Client
from tidemill.kube.errors import ApiError, KubeError
from tidemill.server.copying.deleted_run import as_ended
from tidemill.store.records import Attempt

KEEP_NONE = {"succeeded": 0, "failed": 0}
FIX = {"spec": {"tasks": [{"name": "a", "shell": "fixed"}]}}


def pruned(sim, workflow="w", **spec):
    run = sim.start_run(workflow, **spec)
    sim.run_for(120)
    assert run not in {each["metadata"]["name"] for each in sim.objects(kinds.RUN)}
    return run


def name_of(sim, index):
    return sim.history(kinds.RUN)[index]["metadata"]["name"]


def ask(sim, run, action="Rerun", **fields):
    """The run's status once it has ended again."""
    sim.request(run, action, **fields)
    sim.run_for(120)
    return sim.finish(run)


def attempts(sim):
    return [(each.job.task, each.job.attempt) for each in sim.containers]


def test_only_what_failed_runs_again_with_its_old_definition_and_values(monkeypatch):
    def behave(job):
        return Behaviour(output="x" * 3000, exit_code=int((job.task, job.attempt) == ("c", 1)))

    tasks = [
        {"name": "a", "shell": "x", "forEach": ["y" * 3000, "z" * 3000], "outlets": ["d"]},
        {"name": "c", "shell": "x", "dependsOn": ["a"], "env": {"N": "{{ vars.big | length }}"}},
    ]
    notify = [{"events": ["RunFailed", "RunSucceeded"], "connection": "mail"}]
    with storing(monkeypatch, behave) as (sim, server):
        datasets(sim, "d")
        sim.create(kinds.CONFIG_MAP, "v", data={"big": "v" * 9000})
        sim.workflow("w", tasks, history=KEEP_NONE, notify=notify, varsFrom=["v"], alertAfter="1m")
        run = pruned(sim)
        sim.patch(kinds.WORKFLOW, "w", FIX)
        sim.run_for(HOUR)
        assert sim.objects(kinds.REVISION) == []
        before = len(sim.containers)
        server.restore(run)
        assert ask(sim, run)["phase"] == "Succeeded"
        repeated, told = (each.job for each in sim.containers[before:])
        assert (repeated.task, repeated.attempt, repeated.env["N"]) == ("c", 2, "9000")
        assert "succeeded" in str(told.env)
        assert sim.status(kinds.DATASET, "d")["version"] == 1
        assert sim.status(kinds.WORKFLOW, "w")["totals"] == {"Failed": 1, "Succeeded": 1}
        assert server.wait(server.store.get_run(run))["status"]["phase"] == "Succeeded"
        assert sim.objects(kinds.RUN) == sim.objects(kinds.REVISION) == server.lost == []
        deleting_everything_leaves_nothing(sim)


def test_a_run_that_no_request_opens_changes_nothing_and_goes_again(monkeypatch):
    with storing(monkeypatch, failing_once(1)) as (sim, server):
        sim.workflow("w", TASKS, schedule=daily(1, 2), history=KEEP_NONE)
        sim.run_for(60)
        sim.create(kinds.BACKFILL, "b", {"workflow": "w", "from": "2024-01-01", "to": "2024-01-01", "rerun": "Failed"})
        sim.run_for(HOUR)
        before, run = sim.get(kinds.WORKFLOW, "w"), name_of(sim, 0)
        assert server.restore(run)["status"]["phase"] == "Failed"
        sim.request(run, "Rerun", tasks=["misspelt"])
        sim.run_for(100)
        assert names.BRINGING_BACK_ANNOTATION not in sim.get(kinds.RUN, run)["metadata"]["annotations"]
        sim.run_for(30)
        assert sim.objects(kinds.RUN) == []
        assert sim.get(kinds.WORKFLOW, "w") == before
    assert days(sim) == [1, 2, 1]


def test_a_mark_frees_the_run_that_depends_on_the_past(monkeypatch):
    with storing(monkeypatch, failing_once(1)) as (sim, server):
        sim.workflow("w", IN_ORDER, schedule=daily(1, 2), history=KEEP_NONE)
        sim.run_for(HOUR)
        assert days(sim) == [1]
        server.restore(run := name_of(sim, 0))
        ask(sim, run, "MarkSucceeded")
        status = sim.status(kinds.WORKFLOW, "w")
        assert status["totals"] == {"Failed": 1, "Succeeded": 2}
        assert status["lastRun"]["logicalDate"].startswith("2024-01-02")
    assert days(sim) == [1, 2]


def test_a_dataset_run_keeps_its_events_after_the_dataset_is_gone(monkeypatch):
    tasks = [{"name": "a", "shell": "x", "env": {"FILE": "{{ events[0].output }}"}}]
    with storing(monkeypatch, lambda job: Behaviour(exit_code=int(job.attempt == 1))) as (sim, server):
        datasets(sim, "d")
        consumer(sim, tasks=tasks, history=KEEP_NONE)
        announce(sim, "d", "one", output="first.csv", wait=HOUR)
        sim.delete(kinds.DATASET, "d")
        server.restore(run := name_of(sim, 0))
        assert ask(sim, run)["phase"] == "Succeeded"
    assert [each.job.env["FILE"] for each in sim.containers] == ["first.csv"] * 2


def test_a_run_that_was_cancelled_before_it_had_its_dates_is_no_duplicate(monkeypatch):
    with storing(monkeypatch) as (sim, server):
        sim.workflow("w", TASKS, schedule=daily(1, 1), history=KEEP_NONE)
        sim.server.admission.append(
            cancel := lambda call: (
                (call.verb, call.kind) == ("create", kinds.RUN)
                and call.body["spec"].update(requests={"stop": {"action": "Cancel"}})
            )
        )
        sim.run_for(60)
        sim.server.admission.remove(cancel)
        assert sim.status(kinds.WORKFLOW, "w")["pruned"]
        server.restore(run := name_of(sim, 0))
        assert ask(sim, run)["phase"] == "Succeeded"
    assert days(sim) == [1]


def test_a_parent_starts_a_new_child_and_a_child_can_be_repeated_alone(monkeypatch):
    with storing(monkeypatch, failing_once(5)) as (sim, server):
        sim.workflow("child", TASKS, history=KEEP_NONE)
        sim.workflow("w", [{"name": "a", "run": {"workflow": "child"}}], history=KEEP_NONE)
        parent, child = pruned(sim), name_of(sim, 1)
        server.restore(child)
        assert ask(sim, child)["phase"] == "Succeeded"
        server.restore(parent)
        status = ask(sim, parent)
        assert (status["phase"], status["tasks"]["a"]["attempt"]) == ("Succeeded", 2)
    assert attempts(sim) == [("a", 1), ("a", 2), ("a", 1)]


def test_a_run_that_was_deleted_in_mid_flight_comes_back_cancelled_once_its_pod_has_ended(monkeypatch):
    def behave(job):
        return Behaviour(duration=HOUR * ((job.task, job.attempt) == ("b", 1)), stop_delay=28)

    with storing(monkeypatch, behave) as (sim, server):
        sim.workflow("w", [*TASKS, {"name": "b", "shell": "x", "dependsOn": ["a"], "forEach": [1]}])
        run = sim.start_run("w")
        sim.run_for(60)
        sim.stop_operators()
        sim.request(run, "MarkFailed")
        server.wait(server.keep(as_ended(sim.get(kinds.RUN, run), sim.now, is_last_state=True)))
        sim.delete(kinds.RUN, run)
        sim.start_operator()
        with pytest.raises(ApiError, match=r"its pod \S+ has not ended"):
            server.restore(run)
        status = server.restore(run)["status"]
        assert (status["phase"], status["tasks"]["b"]["instances"]["0"]["phase"]) == ("Cancelled", "Cancelled")
        assert ask(sim, run)["phase"] == "Succeeded"
        assert sim.status(kinds.WORKFLOW, "w")["totals"] == {"Succeeded": 1}
    assert attempts(sim) == [("a", 1), ("b", 1), ("b", 2)]


@pytest.mark.parametrize("index", [None, 1])
def test_attempts_go_on_after_logs_that_the_stored_status_does_not_know(monkeypatch, index):
    with storing(monkeypatch) as (sim, server):
        sim.workflow("w", [TASKS[0] | ({"forEach": [0, 1]} if index else {})], history=KEEP_NONE)
        run = pruned(sim)
        log = server.wait(server.store.open_log(Attempt(sim.history(kinds.RUN)[0]["metadata"]["uid"], "a", index, 2)))
        server.wait(log.append(b"", {}))
        server.restore(run)
        ask(sim, run)
    assert attempts(sim)[-2:] == [("a", 1), ("a", 3)]


def test_a_deleted_workflow_must_be_applied_again_and_then_takes_the_run(monkeypatch):
    with storing(monkeypatch, failing_once(5)) as (sim, server):
        sim.workflow("w", TASKS, history=KEEP_NONE)
        run = pruned(sim)
        sim.delete(kinds.WORKFLOW, "w")
        with pytest.raises(ApiError, match="the Workflow w was deleted"):
            server.restore(run)
        sim.workflow("w", [{"name": "other", "shell": "x"}])
        server.restore(run)
        assert ask(sim, run)["phase"] == "Succeeded"
        assert sim.status(kinds.WORKFLOW, "w")["totals"] == {"Succeeded": 1}
    assert attempts(sim) == [("a", 1), ("a", 2)]


def test_a_run_whose_definition_is_gone_can_follow_todays(monkeypatch):
    with storing(monkeypatch, failing_once(5)) as (sim, server):
        sim.workflow("w", TASKS, history=KEEP_NONE)
        run = pruned(sim)
        sim.patch(kinds.WORKFLOW, "w", FIX)
        sim.run_for(60)
        server.wait(server.store.objects.clear("revisions"))
        server.restore(run)
        sim.request(run, "Rerun")
        sim.run_for(5)
        assert "rerun with latest" in str(sim.status(kinds.RUN, run)["requests"])
        assert ask(sim, run, latest=True)["phase"] == "Succeeded"


@pytest.mark.parametrize("claims_to_be_it", [False, True])
def test_another_run_of_the_name_is_left_alone(monkeypatch, claims_to_be_it):
    with storing(monkeypatch) as (sim, server):
        sim.workflow("w", TASKS, history=KEEP_NONE)
        run = pruned(sim)
        uid = sim.history(kinds.RUN)[0]["metadata"]["uid"]
        metadata = {"name": run, "annotations": {names.BRINGING_BACK_ANNOTATION: uid} if claims_to_be_it else {}}
        sim.create(kinds.RUN, run, {"workflow": "w", "logicalDate": "2024-01-01"}, metadata=metadata)
        with pytest.raises(ApiError, match="another run has the name"):
            server.restore(run, uid)
        assert "broughtBackAt" not in sim.status(kinds.RUN, run)


@pytest.mark.parametrize("takes_effect", [False, True])
@pytest.mark.parametrize("write", [1, 2])
def test_a_restore_that_is_cut_short_runs_nothing_and_can_be_repeated(monkeypatch, write, takes_effect):
    with storing(monkeypatch, failing_once(1, 2)) as (sim, server):
        sim.workflow("w", TASKS, schedule=daily(1, 1), history=KEEP_NONE)
        sim.run_for(HOUR)
        sim.network.faults = Faults(crash_at=Crash(sim.network.writes + write, takes_effect))
        with pytest.raises(asyncio.CancelledError):
            server.restore(run := name_of(sim, 0))
        sim.run_for(HOUR)
        assert sim.status(kinds.WORKFLOW, "w")["activeRuns"] == 0
        api = Client(Link(sim.network, bool, bool))
        monkeypatch.setattr(api, "version", lambda *_: asyncio.sleep(0, ""))
        assert [each for each in server.wait(take(api, NAMESPACE))["items"] if each["kind"] == kinds.RUN.name] == []
        server.restore(run)
        assert ask(sim, run)["phase"] == "Succeeded"
        assert sim.status(kinds.WORKFLOW, "w")["totals"] == {"Failed": 1, "Succeeded": 1}
    assert attempts(sim) == [("a", 1), ("a", 2)]


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_two_people_at_once_repeat_each_run_once_under_faults(monkeypatch, seed):
    with storing(monkeypatch, failing_once(1, 2, 3), seed=seed) as (sim, server):
        sim.workflow("w", TASKS, schedule=daily(1, 3), history=KEEP_NONE)
        sim.run_for(HOUR)
        sim.patch(kinds.WORKFLOW, "w", FIX)
        sim.run_for(60)
        sim.network.faults = replace(Faults.drawn(Random(seed)), slow_cpu=0)

        async def repeat(run):
            while True:
                with suppress(KubeError, asyncio.CancelledError):
                    await server.restoring(run)
                    return sim.request(run, "Rerun")

        server.wait(asyncio.gather(*(sim.loop.create_task(repeat(name_of(sim, index % 3))) for index in range(6))))
        sim.run_for(HOUR)
        assert sorted(days(sim)) == [1, 1, 2, 2, 3, 3]
        assert sim.status(kinds.WORKFLOW, "w")["totals"] == {"Failed": 3, "Succeeded": 3}
        assert sim.objects(kinds.RUN) == server.lost == []
