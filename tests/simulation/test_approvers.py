"""An approval that names its approvers, and each way that a starter might take round it."""

import pytest

from dev.sim import Behaviour, Simulation, process
from tests.simulation.signing import ANN, BOB, EVE, act, start
from tidemill.api import kinds
from tidemill.engine.cluster.view import Installation
from tidemill.engine.common.problems import Invalid
from tidemill.engine.compile.compile import compile_workflow
from tidemill.operator.options import Options

GATE = {"name": "gate", "wait": {"approval": {"users": ["ann"], "groups": ["release"]}}}


def after(name, *before, **fields):
    return {"name": name, "shell": "x", "dependsOn": list(before), **fields}


CHAIN = [
    {"name": "build", "shell": "x"},
    GATE | {"dependsOn": ["build"]},
    after("stage", "gate"),
    after("deploy", "stage"),
    {"name": "docs", "shell": "x"},
]


def ran(sim):
    return [each.job.task for each in sim.containers]


def waiting(sim, tasks=CHAIN):
    sim.workflow("w", tasks)
    return start(sim, EVE, "w")


def failing_once(*tasks):
    return lambda job: Behaviour(exit_code=int(job.task in tasks and job.attempt == 1))


@pytest.mark.parametrize("approver", [ANN, BOB])
def test_only_the_named_users_and_groups_answer(approver):
    with Simulation() as sim:
        run = waiting(sim)
        asking = sim.status(kinds.RUN, run)["tasks"]["gate"]
        assert "(ann or the group release may: tidemill approve" in asking["message"]
        assert (asking["waitingFor"]["users"], asking["waitingFor"]["groups"]) == (["ann"], ["release"])
        for action in ("Approve", "Reject"):
            assert act(sim, EVE, run, action) == "Refused: only ann or the group release may answer gate, not eve"
            assert act(sim, None, run, action).endswith("and the request is not signed")
        assert act(sim, approver, run, "Approve") == "Done"
        assert sim.finish(run)["tasks"]["gate"]["message"] == f"approved by {approver.user}"
        assert [each["action"] for each in sim.finish(run)["acts"]] == ["Start", "Approve"]


@pytest.mark.parametrize("first", [None, "Reject", "Cancel"])
def test_no_request_of_a_starter_runs_what_follows(first):
    tasks = [*CHAIN, after("anyway", "stage", triggerRule="all_done")] if first != "Reject" else CHAIN
    with Simulation() as sim:
        run = waiting(sim, tasks)
        if first:
            assert act(sim, ANN if first == "Reject" else EVE, run, first) == "Done"
        for who in (EVE, None):
            for action in ("MarkSucceeded", "MarkFailed"):
                for task in ("build", "gate", "stage", "deploy"):
                    assert act(sim, who, run, action, tasks=[task]).startswith("Refused: only ann"), (action, task)
                assert act(sim, who, run, action).startswith("Refused")
            for task in (each["name"] for each in tasks if each["name"] != "gate"):
                act(sim, who, run, "Rerun", tasks=[task], downstream=False)
            act(sim, who, run, "Rerun", tasks=["stage"])
            act(sim, who, run, "Rerun", tasks=["stage"], latest=True)
        assert set(ran(sim)) == {"build", "docs"} and ran(sim).count("build") == 1
        assert act(sim, EVE, run, "Rerun", tasks=["gate"]) == "Done"
        assert act(sim, ANN, run, "MarkSucceeded", tasks=["gate"]) == "Done"
        assert sim.finish(run)["phase"] == "Succeeded" and "deploy" in ran(sim)


def test_a_starter_mends_what_was_approved_but_cannot_change_it():
    with Simulation(failing_once("stage", "deploy")) as sim:
        run = waiting(sim)
        act(sim, ANN, run, "Approve")
        assert "without what follows" in act(sim, EVE, run, "Rerun", tasks=["build"], downstream=False)
        assert "without rerunning gate too" in act(sim, EVE, run, "Rerun", latest=True)
        assert act(sim, EVE, run, "MarkSucceeded") == "Done"
        assert act(sim, EVE, run, "Rerun") == "Done"
        assert sim.finish(run)["phase"] == "Succeeded"

        assert act(sim, EVE, run, "Rerun", tasks=["build"], latest=True) == "Done"
        assert sim.status(kinds.RUN, run)["tasks"]["gate"]["reason"] == "Approval"
        assert ran(sim).count("deploy") == 2


def test_an_approval_that_was_taken_back_holds_again():
    with Simulation() as sim:
        run = waiting(sim)
        act(sim, ANN, run, "Approve")
        assert act(sim, ANN, run, "MarkFailed", tasks=["gate"]) == "Done"
        assert "without gate, which has not succeeded" in act(sim, EVE, run, "Rerun", tasks=["deploy"])


def test_a_skipped_approval_leaves_a_starter_only_what_the_rules_let_run():
    tasks = [GATE | {"when": "false"}, after("stage", "gate"), after("deploy", "stage")]
    with Simulation(failing_once("test")) as sim:
        run = waiting(sim, [*tasks, after("test", "gate", triggerRule="none_failed")])
        assert "since gate was skipped" in act(sim, EVE, run, "MarkSucceeded", tasks=["stage"])
        assert act(sim, EVE, run, "MarkSucceeded", tasks=["test"]) == "Done"
        assert act(sim, EVE, run, "Rerun", tasks=["deploy"]) == "Done"
        assert ran(sim) == ["test"]


def test_instances_and_groups_are_no_way_round():
    tasks = [
        GATE | {"forEach": [1, 2], "group": "checks"},
        {"name": "stage", "shell": "x", "dependsOnEach": "gate"},
        after("deploy", "stage"),
    ]
    with Simulation() as sim:
        sim.workflow("w", tasks, groups=[{"name": "checks"}])
        run = start(sim, EVE, "w")
        assert act(sim, ANN, run, "Approve", tasks=["gate[0]"]) == "Done"
        for task in ("checks", "gate[1]", "stage[1]", "stage"):
            assert act(sim, EVE, run, "MarkSucceeded", tasks=[task]).startswith("Refused: only ann"), task
        assert ran(sim) == ["stage"]


@pytest.mark.parametrize("gate", [{"name": "gate", "wait": {"approval": {}}}, {"name": "gate", "shell": "x"}])
def test_a_run_from_before_the_approvers_were_named_does_not_repeat_what_is_behind_them(gate):
    with Simulation() as sim:
        run = waiting(sim, [gate, after("deploy", "gate")])
        act(sim, EVE, run, "Approve")
        today = [GATE, after("deploy", "gate"), after("new", "deploy")]
        sim.patch(kinds.WORKFLOW, "w", {"spec": {"tasks": today}})
        sim.run_for(10)
        assert "today's has gate before it" in act(sim, EVE, run, "Rerun", tasks=["deploy"])
        assert "without rerunning gate too" in act(sim, EVE, run, "Rerun", latest=True)
        assert act(sim, EVE, run, "Rerun", tasks=["gate"], latest=True) == "Done"
        assert [task for task in ran(sim) if task != "gate"] == ["deploy"]


@pytest.mark.parametrize("awaits", [{"run": {"workflow": "middle"}}, {"wait": {"workflow": {"name": "middle"}}}])
def test_a_task_that_waits_for_a_workflow_with_approvers_is_theirs_to_mark(awaits):
    with Simulation() as sim:
        sim.workflow("inner", [GATE])
        sim.workflow("middle", [{"name": "call", "run": {"workflow": "inner"}}])
        run = waiting(sim, [{"name": "checked", **awaits}, after("deploy", "checked")])
        assert act(sim, EVE, run, "MarkSucceeded", tasks=["checked"]).startswith("Refused: only ann")
        assert ran(sim) == []
        assert act(sim, BOB, run, "MarkSucceeded", tasks=["checked"]) == "Done"
        assert ran(sim) == ["deploy"]


def test_a_run_that_takes_a_childs_name_does_not_stand_in_for_it():
    with Simulation() as sim:
        sim.workflow("inner", [GATE])
        sim.workflow("easy", [{"name": "a", "wait": {"delay": "1s"}}])
        run = waiting(sim, [{"name": "checked", "run": {"workflow": "inner"}}, after("deploy", "checked")])
        child = sim.status(kinds.RUN, run)["tasks"]["checked"]["childRun"]
        sim.delete(kinds.RUN, child)
        sim.create(kinds.RUN, child, {"workflow": "easy"})
        assert "another run has taken the name" in sim.finish(run)["message"]
        assert ran(sim) == []


def test_a_workflow_that_is_started_only_behind_an_approval_cannot_be_started_by_hand():
    with Simulation() as sim:
        sim.workflow("publish", [{"name": "push", "shell": "x"}])
        sim.workflow("middle", [{"name": "call", "run": {"workflow": "publish"}}])
        run = waiting(sim, [GATE, {"name": "call", "run": {"workflow": "middle"}, "dependsOn": ["gate"]}])
        for who, workflow in ((EVE, "publish"), (None, "middle")):
            refused = start(sim, who, workflow)
            assert f"may run {workflow} by hand, since it lies behind gate of w" in sim.finish(refused)["message"]
            assert "by hand" in act(sim, EVE, refused, "Rerun")
        assert ran(sim) == []
        assert sim.finish(start(sim, BOB, "publish"))["phase"] == "Succeeded"
        act(sim, ANN, run, "Approve")
        assert sim.finish(run)["phase"] == "Succeeded"

        sim.workflow("open", [{"name": "call", "run": {"workflow": "publish"}}])
        assert sim.finish(start(sim, EVE, "publish"))["phase"] == "Succeeded"


def test_where_names_are_not_checked_none_counts(monkeypatch):
    monkeypatch.setattr(process, "_OPTIONS", Options(installation=Installation(helper_image="tidemill")))
    with Simulation() as sim:
        run = waiting(sim, [GATE, {"name": "open", "wait": {"approval": {}}}])
        assert "nobody can answer" in sim.status(kinds.RUN, run)["tasks"]["gate"]["message"]
        for action in ("Approve", "MarkSucceeded"):
            assert "no admission policy checks names" in act(sim, ANN, run, action, tasks=["gate"])
        assert act(sim, ANN, run, "Approve", tasks=["open"]) == "Done"
        status = sim.status(kinds.RUN, run)
        assert status["tasks"]["open"]["message"] == "approved on request"
        assert [each["unverified"] for each in status["acts"]] == [True, True]


def test_lint_refuses_templated_approvers_and_warns_of_rules_that_need_no_approval():
    def compiled(*tasks):
        return compile_workflow({"defaults": {"image": "busybox"}, "tasks": list(tasks)})

    with pytest.raises(Invalid, match=r"approval\.users\[0\]: .* must be a plain name"):
        compiled({"name": "gate", "wait": {"approval": {"users": ["{{ ds }}"]}}})
    [warning] = compiled(
        GATE, after("a", "gate", triggerRule="all_done"), after("b", "gate", triggerRule="one_failed")
    ).warnings
    assert str(warning) == 'spec.tasks[1].triggerRule: in task "a", all_done lets it run although nobody has given gate'
