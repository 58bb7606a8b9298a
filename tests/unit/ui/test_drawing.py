from itertools import combinations
from random import Random

import pytest

from tidemill.client.graph import Graph
from tidemill.engine.compile.compile import compile_workflow
from tidemill.ui.drawing import draw_tasks
from tidemill.ui.layout import NODE_HEIGHT, NODE_WIDTH, lay_out


def drawn(tasks, groups, *flipped):
    spec = {"tasks": [{"join": True, **task} for task in tasks], "groups": [{"name": name} for name in groups]}
    drawing = draw_tasks(Graph.of(compile_workflow(spec)), flipped)
    names = [node["id"] for node in drawing["nodes"]]
    return set(names), {f"{names[start]}>{names[end]}" for start, end, _ in drawing["edges"]}


NESTED = [
    {"name": "a", "group": "g.h"},
    {"name": "b", "group": "g", "dependsOn": ["a"]},
    {"name": "z", "dependsOn": ["g"]},
]


def test_groups_fold_from_the_outside_in():
    assert drawn(NESTED, ["g.h"]) == ({"a", "b", "g", "z"}, {"a>b", "a>g", "b>g", "g>z"})
    assert drawn(NESTED, ["g.h"], "g.h") == ({"g.h", "b", "g", "z"}, {"g.h>b", "g.h>g", "b>g", "g>z"})
    assert drawn(NESTED, ["g.h"], "g", "g.h") == ({"g", "z"}, {"g>z"})


def test_a_fold_may_make_a_cycle():
    tasks = [
        {"name": "a", "group": "g"},
        {"name": "x", "dependsOn": ["a"]},
        {"name": "b", "group": "g", "dependsOn": ["x"]},
    ]
    assert drawn(tasks, ["g"], "g") == ({"g", "x"}, {"g>x", "x>g"})


def test_a_large_graph_starts_folded():
    tasks = [{"name": f"t{at}", "group": "g"} for at in range(41)]
    assert drawn(tasks, ["g"])[0] == {"g"}
    assert len(drawn(tasks, ["g"], "g")[0]) == 41


@pytest.mark.parametrize("seed", range(30))
def test_nodes_never_overlap_and_edges_lead_right(seed):
    random = Random(seed)
    edges = tuple({tuple(sorted(random.sample(range(40), 2))) for _ in range(seed * 3)})
    width, height, places, bends = lay_out(40, edges)
    assert all(0 <= x <= width - NODE_WIDTH and 0 <= y <= height - NODE_HEIGHT for x, y in places)
    assert all(abs(a[0] - b[0]) >= NODE_WIDTH or abs(a[1] - b[1]) >= NODE_HEIGHT for a, b in combinations(places, 2))
    for (start, end), passed in zip(edges, bends, strict=True):
        columns = [x for x, _ in (places[start], *passed, places[end])]
        assert columns == sorted(set(columns))


def test_long_edges_do_not_make_a_square_of_bends():
    edges = (*((at, at + 1) for at in range(4999)), *((at, 4999) for at in range(4998)))
    assert 0 < sum(map(len, lay_out(5000, edges).bends)) <= 10_000


@pytest.mark.parametrize("seed", range(20))
def test_a_box_holds_its_groups_tasks_and_nothing_else(seed):
    random, groups = Random(seed), ["g", "g.h", "g.h.i", "k"]
    tasks = [
        {"name": f"t{at}", "join": True, "dependsOn": [f"t{each}" for each in random.sample(range(at), at > seed / 2)]}
        | random.choice([{}, *({"group": name} for name in groups)])
        for at in range(30)
    ]
    drawing = draw_tasks(Graph.of(compile_workflow({"tasks": tasks, "groups": [{"name": n} for n in groups]})), ())
    places = [node["at"] for node in drawing["nodes"]]
    assert all(abs(a[0] - b[0]) >= NODE_WIDTH or abs(a[1] - b[1]) >= NODE_HEIGHT for a, b in combinations(places, 2))
    assert drawing["boxes"]
    for box in drawing["boxes"]:
        (left, top), (width, height) = box["at"], box["size"]
        assert min(left, top, drawing["size"][0] - left - width, drawing["size"][1] - top - height) >= 0
        for node, (x, y) in zip(drawing["nodes"], places, strict=True):
            is_inside = left < x < left + width - NODE_WIDTH and top < y < top + height - NODE_HEIGHT
            is_outside = not (left - NODE_WIDTH < x < left + width and top - NODE_HEIGHT < y < top + height)
            assert is_inside if f"{node['group']}.".startswith(f"{box['id']}.") else is_outside
