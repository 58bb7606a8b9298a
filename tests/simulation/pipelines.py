"""Shorthand for the tests of fan-out, clean-up and reruns."""

from dev.sim import Behaviour
from tidemill.api import kinds
from tidemill.api.names import INDEX_LABEL
from tidemill.engine.task import for_each


def task(name, *after, **fields):
    action = {} if fields.keys() & {"shell", "wait", "run", "join"} else {"shell": "work"}
    return {"name": name, "dependsOn": list(after), **action, **fields}


def unit(job):
    index = job.body["metadata"]["labels"].get(INDEX_LABEL)
    return job.task if index is None else f"{job.task}[{index}]"


def script(behaviours):
    """Keyed by `task` or `task[index]`, with `#attempt` for one attempt alone. Each value is a Behaviour's fields."""

    def behave(job):
        keys = (f"{unit(job)}#{job.attempt}", unit(job), f"{job.task}#{job.attempt}", job.task)
        return Behaviour(**next((behaviours[key] for key in keys if key in behaviours), {}))

    return behave


FAILS, HANGS = {"exit_code": 1}, {"duration": 10_000}


def ran(sim, since=0):
    return [unit(each.job) for each in sim.containers[since:]]


def phases(status):
    return {name: state["phase"] for name, state in status["tasks"].items()}


def item_phases(status, name):
    return [each.get("phase") for each in for_each.unpack(status["tasks"][name])]


def ask(sim, run, action, **fields):
    """Make a request, and return its answer."""
    answered = set(sim.status(kinds.RUN, run).get("requests", ()))
    sim.request(run, action, **fields)
    sim.run_until(lambda: sim.status(kinds.RUN, run).get("requests", {}).keys() - answered)
    return next(answer for name, answer in sim.status(kinds.RUN, run)["requests"].items() if name not in answered)


def again(sim, run, action="Rerun", **fields):
    """Make a request and wait for the run's end. Returns its status, and what ran meanwhile."""
    before = len(sim.containers)
    assert ask(sim, run, action, **fields) == "Done"
    return sim.finish(run), ran(sim, before)
