"""Requests that pile up while the operator is down or busy."""

import pytest

from dev.sim import Faults, Simulation
from tests.simulation.pipelines import FAILS, HANGS, phases, ran, script, task
from tests.simulation.scenarios import Scenario
from tests.simulation.test_faults import SEEDS
from tidemill.api import kinds
from tidemill.engine.cluster.request_order import arrivals, in_order

GATED = [task("gate", wait={"approval": {}}), task("deploy", "gate")]
both_ways = pytest.mark.parametrize("ids", ["abc", "cba"])


def pile_up(sim, run, ids, requests, *, ordered):
    """`ordered` is how the CLI and the UI write them, and otherwise it is plain `kubectl patch`."""
    sim.run_for(10)
    sim.stop_operators()
    for number, request in enumerate(requests):
        body = ({"action": request} if isinstance(request, str) else request) | (
            {"after": list(ids[:number])} if ordered else {}
        )
        sim.patch(kinds.RUN, run, {"spec": {"requests": {ids[number]: body}}})
    sim.start_operator()
    sim.run_for(120)
    status = sim.status(kinds.RUN, run)
    return status, [status["requests"][name] for name in ids[: len(requests)]]


@pytest.fixture
def sim():
    with Simulation(script({"long#1": HANGS | {"stop_delay": 20}, "flaky#1": FAILS, "tidy": HANGS})) as sim:
        yield sim


@both_ways
@pytest.mark.parametrize(
    ("requests", "ordered", "gate", "phase"),
    [
        (["Reject", "Approve"], True, "Failed", "Failed"),
        (["Approve", "Reject"], True, "Succeeded", "Succeeded"),
        (["Cancel", "Approve"], True, "Cancelled", "Cancelled"),
        (["Approve", "Cancel"], True, "Succeeded", "Cancelled"),
        (["Reject", "MarkSucceeded"], True, "Succeeded", "Succeeded"),
        (["Approve", "Reject"], False, "Failed", "Failed"),
        (["Approve", "Cancel"], False, "Cancelled", "Cancelled"),
        ([{"action": "MarkSucceeded", "tasks": ["gate"]}, "Reject"], False, "Failed", "Failed"),
        (["Rerun", "Reject", "Approve"], False, "Failed", "Failed"),
    ],
)
def test_a_gate_obeys_the_order_or_else_reject_and_cancel(sim, ids, requests, ordered, gate, phase):
    sim.workflow("w", GATED)
    status, _ = pile_up(sim, sim.start_run("w"), ids, requests, ordered=ordered)

    assert (phases(status)["gate"], status["phase"]) == (gate, phase)
    assert ran(sim) == (["deploy"] if phase == "Succeeded" else [])


@both_ways
@pytest.mark.parametrize(
    ("requests", "ordered", "phase"),
    [
        (["Cancel", "Rerun"], True, "Succeeded"),
        (["Cancel", "Rerun", "Cancel"], True, "Cancelled"),
        (["Cancel", "Rerun", {"action": "MarkFailed", "tasks": ["long"]}], True, "Failed"),
        (["Cancel", "Rerun"], False, "Cancelled"),
    ],
)
def test_no_request_overtakes_a_rerun_that_waits(sim, ids, requests, ordered, phase):
    sim.workflow("w", [task("long")])
    status, answers = pile_up(sim, sim.start_run("w"), ids, requests, ordered=ordered)

    assert (status["phase"], answers[0]) == (phase, "Done")
    assert len(sim.containers) == (2 if phase == "Succeeded" else 1)


@both_ways
def test_a_cancel_of_unknown_order_undoes_the_rerun_of_a_finished_run(sim, ids):
    sim.workflow("w", [task("flaky")])
    status, _ = pile_up(sim, sim.start_run("w"), ids, ["Cancel", "Rerun"], ordered=False)

    assert (status["phase"], ran(sim)) == ("Cancelled", ["flaky"])


def test_a_hung_cleanup_can_be_marked_while_a_rerun_waits_for_it(sim):
    sim.workflow("w", [task("long"), task("tidy", "long", cleanup={})])
    run = sim.start_run("w")
    for action in ("Cancel", "Rerun"):
        sim.run_for(60)
        sim.request(run, action)
    sim.request(run, "MarkFailed", tasks=["tidy"])
    sim.run_for(60)

    assert ran(sim) == ["long", "tidy", "long", "tidy"]


@both_ways
def test_an_operator_that_watched_them_arrive_needs_no_other_sign(sim, ids):
    sim.workflow("w", GATED)
    run = sim.start_run("w")
    sim.run_for(10)
    # Both arrive in one batch, before any pass.
    sim.network.faults = Faults(watch_batch=5)
    for name, action in zip(ids, ("Approve", "Reject"), strict=False):
        sim.patch(kinds.RUN, run, {"spec": {"requests": {name: {"action": action}}}})

    assert sim.finish(run)["phase"] == "Succeeded"


class Answers(Scenario):
    """People who answer one approval within moments of each other, each as the CLI does."""

    def act(self, sim):
        sim.workflow("w", GATED)
        self.run = sim.start_run("w")
        sim.run_until(lambda: sim.status(kinds.RUN, self.run).get("tasks"))
        self.made = self.random.choices(("Approve", "Reject", "Cancel"), k=3)
        for name, action in zip(self.random.sample("abc", 3), self.made, strict=True):
            request = {"action": action, "after": list(arrivals(sim.get(kinds.RUN, self.run)))}
            sim.patch(kinds.RUN, self.run, {"spec": {"requests": {name: request}}})
            if self.random.random() < 0.3:
                for operator in list(sim.operators):
                    sim.crash(operator)
            sim.run_for(self.random.choice((0, 0.01, 1)))

    def check(self, sim):
        expected = {"Approve": "Approved", "Reject": "Rejected", "Cancel": "Cancelled"}[self.made[0]]
        assert sim.status(kinds.RUN, self.run)["tasks"]["gate"]["reason"] == expected


@pytest.mark.parametrize("seed", SEEDS)
def test_the_first_answer_counts_under_random_faults(seed):
    story = Answers(seed)
    story.play(story.faults())


def client(second, *names, **others):
    requests = {".": {}} | {f"f:{name}": {".": {}, "f:action": {}} for name in names}
    return {"time": f"2024-03-05T12:00:{second:02}Z", "fieldsV1": {"f:spec": {"f:requests": requests}, **others}}


@pytest.mark.parametrize(
    ("afters", "clients", "order"),
    [
        ({}, [client(3, "a"), client(2, "b"), client(1, "c")], ["c", "b", "a"]),
        ({}, [client(1, "a"), client(1, "b"), client(2, "c", "answered")], ["ab", "c"]),
        ({}, [client(2, "b", "c"), client(3, "a")], ["bc", "a"]),
        ({}, [client(2, "b", "c"), client(1, "a")], ["abc"]),
        # The last change of the client that wrote `c` may have been to a label.
        ({}, [client(1, "a"), client(2, "c", **{"f:metadata": {}}), client(3, "b")], ["ac", "b"]),
        ({}, [client(1, "a"), client(2, "b")], ["abc"]),
        ({"b": ["c"]}, [client(9, "a", "c"), client(5, "b")], ["c", "b", "a"]),
        ({"a": ["answered"], "b": []}, [], ["ab", "c"]),
        ({"b": ["c"], "a": ["b"]}, [], ["c", "b", "a"]),
    ],
)
def test_the_order_is_read_from_after_and_from_managed_fields(afters, clients, order):
    requests = {name: {"action": "Approve"} | ({"after": afters[name]} if name in afters else {}) for name in "abc"}
    body = {
        "metadata": {"resourceVersion": "7", "managedFields": clients},
        "spec": {"requests": requests | {"answered": {"action": "Cancel"}}},
        "status": {"requests": {"answered": "Done"}},
    }

    assert ["".join(sorted(group)) for group in in_order(requests, arrivals(body))] == order
