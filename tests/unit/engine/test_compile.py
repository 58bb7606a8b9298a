import random
from itertools import pairwise

import pytest

from tidemill.engine.common.problems import Invalid
from tidemill.engine.compile.compile import compile_workflow


def task(name="load", *after, **fields):
    return {"name": name, "dependsOn": list(after), "shell": "true", **fields}


def compiled(*tasks, defaults=(), **spec):
    return compile_workflow({"defaults": {"image": "busybox", **dict(defaults)}, "tasks": list(tasks), **spec})


def refusal(*tasks, **spec):
    with pytest.raises(Invalid) as raised:
        compiled(*tasks, **spec)
    return raised.value


@pytest.mark.parametrize(
    ("tasks", "spec", "place", "cause"),
    [
        ([task("a", "b"), task("b", "a")], {}, "tasks[0].dependsOn", "a -> b -> a"),
        ([task("a", "a")], {}, "tasks[0].dependsOn", "a -> a"),
        ([task(), task("b", "Laod")], {}, "tasks[1].dependsOn[0]", 'Did you mean "load"?'),
        ([task(), task()], {}, "tasks[1].name", "another task or a group has this name"),
        ([task(retry=1)], {}, "tasks[0].retry", 'Did you mean "retries"?'),
        ([task(needsWork=["a hook"])], {}, "tasks[0].needsWork", "left this to do: a hook"),
        ([task(python="pass")], {}, "tasks[0]", "it has shell and python"),
        ([task(shell=None)], {}, "tasks[0]", "it has none"),
        ([task()], {"defaults": {"image": None}}, "tasks[0]", "there is no image"),
        ([task(env={"V": 1.1})], {}, "tasks[0].env.V", "put it in quotes"),
        ([task(timeout="5 minutes")], {}, "tasks[0].timeout", "write 90s"),
        ([task()], {"defaults": {"env": {"1 x": ""}}}, "defaults.env.1 x", "not a valid name"),
        (
            [task(podTemplate={"spec": {"restartPolicy": "Always"}})],
            {},
            "tasks[0].podTemplate.spec.restartPolicy",
            "retries",
        ),
        ([task(podTemplate={"spec": {"containers": [{}]}})], {}, "tasks[0].podTemplate.spec.containers", "main"),
        ([task(shell="{{ params.tabel }}")], {"params": {"table": {}}}, "tasks[0].shell", "table"),
        ([task(), task("b", shell="{{ tasks.load.output }}")], {}, "tasks[1].shell", "load"),
        ([task()], {"params": {"x": {"pattern": "("}}}, "params.x.pattern", "RE2"),
        ([task()], {"params": {"x": {"type": "integer", "default": "1"}}}, "params.x.default", "integer"),
        ([task()], {"schedule": {"cron": "61 * * * *"}}, "schedule.cron", "61"),
        ([task()], {"schedule": {"every": 0}}, "schedule.every", "at least 1s"),
    ],
)
def test_a_problem_names_its_place_and_cause(tasks, spec, place, cause):
    (problem,) = refusal(*tasks, **spec).problems
    assert problem.place == f"spec.{place}"
    assert cause in problem.message


def test_every_problem_is_found_though_the_message_is_short():
    invalid = refusal(*(task(f"t{number}", "absent") for number in range(25)))
    assert len(invalid.problems) == 25
    assert str(invalid).splitlines()[10].startswith("and 15 more")


def test_a_tasks_own_fields_win_even_where_they_are_the_built_in_ones():
    defaults = {"retries": 3, "retryDelay": "1h", "env": {"A": "1", "B": "1"}, "connections": ["db"]}
    load = compiled(task(retries=0, env={"B": "2"}, connections=[]), defaults=defaults).tasks["load"]
    assert (load.retries, load.retry_delay.seconds, load.env, load.connections) == (0, 3600, {"A": "1", "B": "2"}, [])


def test_a_task_can_take_a_default_variable_from_a_secret_instead():
    own = task(secretEnv={"TOKEN": {"secret": "s", "key": "k"}})
    assert not compiled(own, defaults={"env": {"TOKEN": "none"}}).tasks["load"].env


def test_random_graphs_are_ordered_or_show_a_real_cycle():
    rng, cycles = random.Random(1), 0
    for _ in range(60):
        upstream = {name: rng.sample("abcdefgh", rng.choice([0, 0, 1, 2])) for name in "abcdefgh"}
        try:
            order = list(compiled(*(task(name, *before) for name, before in upstream.items())).tasks)
        except Invalid as invalid:
            cycles += 1
            cycle = str(invalid).partition("each other: ")[2].partition(".")[0].split(" -> ")
            assert len(cycle) > 1
            assert cycle[0] == cycle[-1]
            assert all(earlier in upstream[later] for earlier, later in pairwise(cycle))
        else:
            assert all(order.index(before) < order.index(name) for name in upstream for before in upstream[name])
    assert 0 < cycles < 60


def test_the_closest_zone_is_suggested_rather_than_one_of_the_same_length():
    assert 'Did you mean "Europe/Paris"?' in str(refusal(task(), timezone="Europe/Pari"))
