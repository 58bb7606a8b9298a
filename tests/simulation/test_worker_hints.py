"""When `status` and `why` suggest workers."""

import pytest
from click import unstyle

from dev.sim import Behaviour, Simulation
from tests.simulation.test_why import Snapshot
from tidemill.api import kinds
from tidemill.cli.board import Board
from tidemill.client.graph import Graph

CHAIN = [{"name": f"t{n}", "shell": "work", "dependsOn": [f"t{n - 1}"] if n else []} for n in range(10)]
ITEMS = [{"name": "items", "shell": "work", "forEach": list(range(120))}]


def snapshot(sim):
    return Snapshot({kind.name: sim.objects(kind) for kind in (kinds.RUN, kinds.WORKFLOW, kinds.REVISION)}, sim.now)


@pytest.mark.parametrize(
    ("tasks", "duration", "is_suggested"),
    [
        (CHAIN, 0, True),
        (ITEMS, 0, True),
        (CHAIN, 5, False),
        (ITEMS, 5, False),
        (CHAIN[:3], 0, False),
        ([*CHAIN, {"name": "nap", "wait": {"delay": "1h"}}], 0, False),
    ],
    ids=["chain", "items", "long chain", "long items", "few", "mostly waiting"],
)
def test_workers_are_suggested_only_if_pod_starts_took_most_of_the_time(tasks, duration, is_suggested):
    with Simulation(lambda job: Behaviour(duration=duration)) as sim:
        sim.workflow("w", tasks)
        status, cluster = sim.finish(run := sim.start_run("w")), snapshot(sim)
    shown = unstyle("\n".join(Board(run, Graph({})).full(status, cluster.now)))
    assert ("add workers: 2" in shown) is is_suggested
    assert [each.reason for each in cluster.why(run).causes] == ["SlowPodStarts"] * is_suggested
