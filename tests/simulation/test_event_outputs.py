"""An output that is too large for a dataset event."""

import pytest

from dev.sim import Simulation
from tests.simulation.pipelines import phases, task
from tests.simulation.test_outputs import writing
from tidemill.api import kinds


@pytest.mark.parametrize(("size", "fields"), [(2000, {}), (9000, {}), (900, {"forEach": list(range(9))})])
def test_it_never_passes_for_no_output(size, fields):
    readers = [
        task("reads", env={"A": "{{ events[0].output | default('none') }}"}),
        task("gets", env={"A": "{{ events[0].get('output') | tojson }}"}),
        task("lists", env={"A": "{{ events | tojson }} {{ events[0].source }}"}),
    ]
    with Simulation(writing("x" * size)) as sim:
        sim.create(kinds.DATASET, "d", {})
        sim.workflow("consumer", readers, schedule={"datasets": {"all": ["d"]}})
        sim.workflow("w", [task("list", outlets=["d"], **fields)])
        sim.run_for(5)
        sim.start_run("w")
        sim.run_for(120)
        (run,) = (each for each in sim.objects(kinds.RUN) if each["spec"]["workflow"] == "consumer")
        assert phases(run["status"]) == {"reads": "Failed", "gets": "Failed", "lists": "Succeeded"}
        assert "over the limit of 1,024 bytes" in run["status"]["tasks"]["reads"]["message"]
