"""The simulation can fail: without any one of these safeguards, some seed breaks an invariant."""

import itertools

import pytest

from dev.sim import Faults
from tests.simulation.scenarios import Graphs, Schedules
from tests.simulation.test_pools import Crowd
from tidemill.engine.cluster import run_outbox
from tidemill.engine.cluster.allocator import Allocator
from tidemill.engine.cluster.decision import Effects
from tidemill.kube.client import Client
from tidemill.operator.reconcile.view import View

MOST_SEEDS = 200


def unconditional_write(client, kind, namespace, name, version, status):
    patch = [{"op": "add", "path": "/status", "value": status}]
    return client._request("PATCH", kind.path(namespace, name, "status"), None, patch)


MUTATIONS = {
    "conditional write": (Graphs, Client, "write_status", unconditional_write),
    # Each run is then asked for once, in the pass that decides on it.
    "outbox": (Schedules, run_outbox, "undelivered", lambda *_: []),
    "writes in flight": (Crowd, Allocator, "reserve", lambda *_: None),
}


def violation(scenario, number, faults=None):
    story = scenario(number)
    try:
        story.play(faults or story.faults())
    except AssertionError as error:
        return error
    return None


@pytest.mark.parametrize("safeguard", MUTATIONS)
def test_the_simulation_catches_the_removal_of(safeguard):
    scenario, *mutation = MUTATIONS[safeguard]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(*mutation)
        assert violation(scenario, 0, Faults()) is None, "the mutation should show only under faults"
        caught = next(((seed, error) for seed in range(MOST_SEEDS) if (error := violation(scenario, seed))), None)
    assert caught, f"{MOST_SEEDS} seeds pass without it"
    seed, error = caught
    print(f"seed {seed}: {error}")
    assert violation(scenario, seed) is None, "the seed fails with the safeguard too"


def room_that_books(allocator, semaphore, size, *rest, room=Allocator.room):
    allocator.set_size(semaphore, size)
    return room(allocator, semaphore, size, *rest)


def runs_that_are_marked(view, workflow, runs_of=View.runs_of):
    runs = runs_of(view, workflow)
    for run in runs:
        run.labels["seen"] = "true"
    return runs


def wake_that_drifts(effects, moment, wake=Effects.wake, calls=itertools.count()):  # noqa: B008
    wake(effects, moment.replace(microsecond=next(calls) % 1000))


IMPURITIES = {
    "a read that books": (Crowd, Allocator, "room", room_that_books, "changed its arguments or shared state"),
    "an edited object": (Schedules, View, "runs_of", runs_that_are_marked, "changed its arguments or shared state"),
    "hidden state": (Schedules, Effects, "wake", wake_that_drifts, "decided differently when repeated"),
}


@pytest.mark.parametrize("impurity", IMPURITIES)
def test_the_simulation_catches_an_engine_with(monkeypatch, impurity):
    scenario, *mutation, complaint = IMPURITIES[impurity]
    monkeypatch.setattr(*mutation)
    assert complaint in str(violation(scenario, 0))
