"""Acting under a name. The in-memory API has no admission policy, so tests/e2e/test_who_acted.py tests that."""

from tidemill.api import kinds
from tidemill.api.acts import Signature
from tidemill.api.names import ACT_PREFIX
from tidemill.client.cluster import Actor

ANN, BOB, EVE = Actor("ann"), Actor("bob", ("staff", "release")), Actor("eve", ("staff",))
SETTLED = 120


def signed(who, action, id, **fields):
    return {"annotations": {ACT_PREFIX + id: Signature(action, *who, **fields).text()}} if who else {}


def start(sim, who, workflow, **fields):
    metadata = {"generateName": f"{workflow}-", **signed(who, "Start", "s", **fields)}
    run = sim.create(kinds.RUN, "", {"workflow": workflow}, metadata=metadata)
    sim.run_for(SETTLED)
    return run["metadata"]["name"]


def act(sim, who, run, action, note="", **fields):
    """The operator's answer."""
    id = f"r{sim.store.version}"
    patch = {"metadata": signed(who, action, id, note=note), "spec": {"requests": {id: {"action": action, **fields}}}}
    sim.patch(kinds.RUN, run, patch)
    sim.run_for(SETTLED)
    return sim.status(kinds.RUN, run)["requests"][id]
