"""The simulation can fail: without any one of these safeguards, some seed breaks an invariant."""

import pytest

from dev.sim import Faults
from tests.simulation.scenarios import Graphs, Schedules
from tests.simulation.test_pools import Crowd
from tidemill.engine.cluster import run_outbox
from tidemill.engine.cluster.allocator import Allocator
from tidemill.kube.client import Client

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
