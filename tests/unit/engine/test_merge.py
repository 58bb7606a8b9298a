import copy
import random

import pytest

from tidemill.engine.common.merge import merge

A, B = {"name": "a", "x": 1}, {"name": "b"}


def test_maps_merge_while_lists_and_scalars_replace():
    base = {"env": {"A": "1", "B": "1"}, "envFrom": [A], "retries": 3, "image": "kept"}
    over = {"env": {"B": "2"}, "envFrom": [B], "retries": 0}
    assert merge(base, over) == {"env": {"A": "1", "B": "2"}, "envFrom": [B], "retries": 0, "image": "kept"}


@pytest.mark.parametrize(
    ("key", "base", "over", "merged"),
    [
        ("containers", [A], [B, {"name": "a", "y": 2}], [A | {"y": 2}, B]),
        ("env", [A], [{"name": "a", "valueFrom": {}}], [{"name": "a", "valueFrom": {}}]),
        ("args", ["one"], ["two"], ["two"]),
        ("tolerations", [{"key": "gpu"}], [], []),
        (
            "volumeMounts",
            [A | {"mountPath": "/a"}],
            [A | {"mountPath": "/b"}],
            [A | {"mountPath": "/a"}, A | {"mountPath": "/b"}],
        ),
    ],
)
def test_lists_in_a_pod_template(key, base, over, merged):
    def template(entries):
        return {"podTemplate": {"spec": {key: entries}}}

    assert merge(template(base), template(over)) == template(merged)


def test_merging_changes_neither_side_and_may_be_repeated():
    rng = random.Random(1)

    def fields(depth):
        def value():
            shape = rng.randrange(3) if depth else 0
            if shape == 2:
                return [{"name": name, **fields(depth - 1)} for name in rng.sample("abc", 2)]
            return fields(depth - 1) if shape else rng.randrange(3)

        return {key: value() for key in rng.sample(["env", "x", "y"], 2)}

    for _ in range(100):
        base, over = sides = fields(3), fields(3)
        before = copy.deepcopy(sides)
        merged = merge(base, over, in_pod=True)
        assert merge(merged, over, in_pod=True) == merged
        assert sides == before
