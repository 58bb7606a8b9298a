from datetime import UTC, datetime

import pytest

from tests.unit.engine.test_compile import compiled, refusal, task
from tidemill.engine.cluster.links import Link, workflow_links
from tidemill.manifests.preview import preview_job

LAYERS = ("task", "template", "inner", "outer", "defaults")


@pytest.mark.parametrize("first", range(len(LAYERS)))
def test_the_nearest_layer_wins_and_maps_merge(first):
    def layer(name):
        own = {"pool": name, "connections": [name], "env": {"WINNER": name, name: ""}}
        return own if name in LAYERS[first:] else {}

    load = compiled(
        task(use="t", group="a.b", **layer("task")),
        templates={"t": layer("template")},
        groups=[{"name": "a.b", "defaults": layer("inner")}, {"name": "a", "defaults": layer("outer")}],
        defaults=layer("defaults"),
    ).tasks["load"]
    winner = LAYERS[first]
    assert (load.pool, load.connections) == (winner, [winner])
    assert load.env == {"WINNER": winner, **dict.fromkeys(LAYERS[first:], "")}


@pytest.mark.parametrize(
    ("inherited", "own", "result"),
    [
        ({"python": "pass"}, {"shell": "true"}, {"shell": "true"}),
        ({"command": ["dbt"], "args": ["run"]}, {"args": ["test"]}, {"command": ["dbt"], "args": ["test"]}),
        ({"join": True, "inputs": {"a": 1, "b": 1}}, {"inputs": {"a": None}}, {"inputs": {"a": None, "b": 1}}),
        (
            {"wait": {"file": {"path": "/a"}, "timeout": "1h"}},
            {"wait": {"shell": "true"}},
            {"wait": {"shell": "true", "timeout": "1h"}},
        ),
    ],
)
def test_a_task_adapts_its_template(inherited, own, result):
    adapted = compiled({"name": "a", "use": "t", **own}, templates={"t": inherited}).tasks["a"].manifest()
    assert {field: adapted[field] for field in result} == result


@pytest.mark.parametrize(
    ("fields", "spec", "place", "cause"),
    [
        ({"use": "lod"}, {"templates": {"load": {}}}, "tasks[0].use", 'Did you mean "load"?'),
        ({"use": "t", "shell": None}, {"templates": {"t": {"shell": "{{ inputs.x }}"}}}, "templates.t.shell", '"load"'),
        ({"inputs": {"a": 1, "b": "{{ inputs.a }}"}}, {}, "tasks[0].inputs.b", "inputs"),
        ({"shell": "{{ vars.buckt }}"}, {"vars": {"bucket": 1}}, "tasks[0].shell", "bucket"),
        ({"onOutOfMemory": {"upTo": "8GB"}}, {}, "tasks[0].onOutOfMemory.upTo", "8Gi"),
        ({}, {"notify": [{"events": ["RunLate"], "connection": "c"}]}, "notify[0].events", "alertAfter"),
        ({}, {"notify": [{"events": ["TaskFailed"], "connection": "c", "tasks": ["x"]}]}, "notify[0].tasks[0]", '"x"'),
        (
            {},
            {"notify": [{"events": ["RunFailed"], "connection": "c", "message": "{{ caus }}"}]},
            "notify[0].message",
            "cause",
        ),
    ],
)
def test_a_problem_is_placed_where_it_was_written(fields, spec, place, cause):
    (problem,) = refusal(task(**fields), **spec).problems
    assert problem.place == f"spec.{place}"
    assert cause in problem.message


def limit(memory):
    return {"resources": {"limits": {"memory": memory}}}


@pytest.mark.parametrize(
    ("fields", "cures"),
    [
        (limit("1Gi"), []),
        ({"podTemplate": {"spec": {"containers": [{"name": "main", **limit("1Gi")}]}}}, []),
        ({"shell": None, "join": True}, []),
        ({**limit("1Gi"), "retries": 0}, ["set retries"]),
        ({}, ["set resources.limits.memory"]),
        (limit("2048Mi"), ["raise upTo"]),
    ],
)
def test_on_out_of_memory_that_can_do_nothing_is_warned_of(fields, cures):
    plan = compiled(task(**fields), defaults={"retries": 1, "onOutOfMemory": {"upTo": "2Gi"}})
    assert [warning.message.rpartition("; ")[2] for warning in plan.warnings] == cures


def test_a_preview_stands_in_for_config_maps():
    plan = compiled(task(env={"A": "{{ vars.bucket }}/{{ vars.own }}"}), varsFrom=["site"], vars={"own": "x"})
    job = preview_job(plan, "load", {"workflow": "w"}, "default", datetime(2024, 3, 5, tzinfo=UTC), {})
    assert {"name": "A", "value": "<vars.bucket>/x"} in job["spec"]["template"]["spec"]["containers"][0]["env"]


@pytest.mark.parametrize("layer", ["template", "group", "defaults"])
def test_the_place_in_the_graph_is_inherited_too(layer):
    fields = {"dependsOn": ["start"], "forEach": [1], "cleanup": {}, "outlets": ["orders"]}
    spec = {
        "templates": {"t": fields if layer == "template" else {}},
        "groups": [{"name": "g", "defaults": fields if layer == "group" else {}}],
        "defaults": fields if layer == "defaults" else {},
    }
    plan = compiled(task("start"), {"name": "load", "join": True, "use": "t", "group": "g"}, **spec)
    assert fields.items() <= plan.tasks["load"].manifest().items()
    assert (plan.upstream["start"], plan.upstream["load"]) == ((), ("start",))
    assert list(workflow_links(spec)) == [Link("produces", "orders")]


@pytest.mark.parametrize(
    "spec", [{"templates": {"t": {"group": "g"}}}, {"templates": {"t": {}}, "defaults": {"group": "g"}}]
)
def test_an_inherited_group_brings_its_defaults(spec):
    assert (
        compiled(task(use="t"), groups=[{"name": "g", "defaults": {"retries": 3}}], **spec).tasks["load"].retries == 3
    )


def test_an_inherited_cycle_is_placed_where_it_was_written():
    assert "spec.defaults.dependsOn: the tasks depend" in str(
        refusal({"name": "load", "join": True}, defaults={"dependsOn": ["load"]})
    )
