"""Stands in for the `airflow` runner: it reads the settings of a Job, and answers as a pod would."""

import json
from datetime import timedelta

from dev.sim import Behaviour
from tidemill.protocol import AIRFLOW_VARIABLE

DAG = {"file": "/dags/orders.py", "dag": "Orders"}


def wrapped(name, **fields):
    return {"name": name, "airflow": {}, **fields}


def settings_of(job):
    return json.loads(job.env.get(AIRFLOW_VARIABLE, "{}").replace("$$", "$"))


def reported(job, outcome, duration=1, **fields):
    text = settings_of(job)["resultPrefix"] + json.dumps({"outcome": outcome, **fields})
    return Behaviour(output=text, duration=duration)


def not_yet(sim, job, seconds, **fields):
    until = (sim.now + timedelta(seconds=seconds)).isoformat()
    return reported(job, "Waiting", until=until, message="the export is not there", **fields)


def own_pods(sim, task=None):
    """The containers that ran a task, as against its callbacks."""
    wrapped = [(each, settings_of(each.job)) for each in sim.containers]
    return [each for each, given in wrapped if given and "callback" not in given and task in (None, each.job.task)]


def callbacks(sim):
    """Each callback pod that did its work, as the task or "DAG", the map index and the event."""
    given = [settings_of(each.job) for each in sim.containers if each.succeeded]
    return sorted(
        ("DAG" if each["callback"]["ofDag"] else each["task"], each["mapIndex"], each["callback"]["event"])
        for each in given
        if "callback" in each
    )
