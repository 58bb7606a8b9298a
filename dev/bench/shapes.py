"""Graphs of tasks that do nothing."""

import random
from collections.abc import Mapping
from dataclasses import dataclass

from tidemill.api.base import Json

NO_OP = {"image": "busybox:1.36", "command": ["true"]}
OFF_NODE = {"schedulerName": "nobody"}
"""Part of a pod's spec, with which it never reaches a kubelet."""
HELD = "held"
"""Where a script plays the kubelet, a task whose name starts with this runs until it is released."""


@dataclass(frozen=True)
class Shape:
    title: str
    upstream: Mapping[str, list[str]]
    """For each task, those that it depends on."""

    def workflow_spec(self, pod_spec: Json | None = None) -> Json:
        tasks = [{"name": task, "dependsOn": before, **NO_OP} for task, before in self.upstream.items()]
        return {"tasks": tasks} | ({"defaults": {"podTemplate": {"spec": pod_spec}}} if pod_spec else {})


def chain(length: int) -> Shape:
    return Shape(f"Chain of {length}", {f"t{n}": [f"t{n - 1}"] if n else [] for n in range(length)})


def fan_out(width: int) -> Shape:
    return Shape(f"Fan-out of {width}", {f"t{n}": [] for n in range(width)})


def held_pairs(count: int) -> Shape:
    """Chains of two, whose first tasks are held."""
    held: dict[str, list[str]] = {f"{HELD}{n}": [] for n in range(count)}
    return Shape(f"{count} held pairs", held | {f"after-{task}": [task] for task in held})


def random_dag(size: int, seed: int) -> Shape:
    """Each task depends on up to three earlier ones."""
    dice = random.Random(seed)
    tasks = [f"t{n}" for n in range(size)]
    upstream = {task: dice.sample(tasks[:n], min(n, dice.randint(0, 3))) for n, task in enumerate(tasks)}
    return Shape(f"Random DAG of {size}, seed {seed}", upstream)


def random_stages(size: int, seed: int) -> Shape:
    """Stages of up to 15 tasks, each of which waits for the whole stage before."""
    dice, upstream, before = random.Random(seed), dict[str, list[str]](), list[str]()
    while len(upstream) < size:
        stage = [f"t{n}" for n in range(len(upstream), min(size, len(upstream) + dice.randint(1, 15)))]
        upstream |= dict.fromkeys(stage, before)
        before = stage
    return Shape(f"Random stages of {size}, seed {seed}", upstream)
