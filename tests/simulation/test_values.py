"""Each reader of a value sees what was written: at once, on a retry, and after the operator has restarted."""

import json
from base64 import b64encode
from hashlib import sha256
from random import Random
from textwrap import wrap

import orjson
import pytest

from dev.sim import Behaviour, Simulation
from tests.data.values import Value, json_value, listed, output, python_value, reading
from tidemill.api import kinds, names
from tidemill.api.reencoding import reencoded
from tidemill.protocol import OUTPUT_LINE, OUTPUT_LINE_LENGTH
from tidemill.runner.python_values import PYTHON_TYPE, decode, encode

SAMPLES = range(40)
PAUSE = {"name": "pause", "dependsOn": ["write"], "wait": {"delay": "1m"}}


def writing(text):
    data = f"{text}\n".encode()
    if len(data) <= 1000:
        return Behaviour(output=data.decode())
    log = "".join(f"{OUTPUT_LINE}{line}\n" for line in wrap(b64encode(data).decode(), OUTPUT_LINE_LENGTH))
    return Behaviour(output=f"{OUTPUT_LINE}{len(data)} {sha256(data).hexdigest()}  -\n", log=log)


def at_times_large(random, value):
    """Large enough to go into a ControllerRevision."""
    if random.random() < 0.7:
        return value
    text = f'{{"z": {value.text}, "a": "{"é" * 5000}"}}'
    return Value(text, text, (("['z']", value.printed),))


def task(name, *after, **fields):
    return {"name": name, "dependsOn": list(after), "shell": "work", **fields}


def index_of(job):
    return int(job.body["metadata"]["labels"][names.INDEX_LABEL])


def seen(sim, name, prefix="READ_"):
    """What each container of the task got, after Kubernetes has turned `$$` into `$`."""
    jobs = [each.job for each in sim.containers if each.job.task == name]
    if names.INDEX_LABEL in jobs[0].body["metadata"]["labels"]:
        jobs.sort(key=index_of)
    return [{key: text.replace("$$", "$") for key, text in job.env.items() if key.startswith(prefix)} for job in jobs]


def finish_across_a_restart(sim, **spec):
    run = sim.start_run("w", **spec)
    sim.run_for(30)
    sim.stop_operators()
    sim.start_operator()
    status = sim.finish(run)
    assert status["phase"] == "Succeeded", status


@pytest.mark.parametrize("seed", SAMPLES)
def test_an_output_reaches_tasks_inputs_and_child_runs(seed):
    random = Random(seed)
    value = at_times_large(random, json_value(random)) if seed % 2 else output(random)
    env, wanted = reading("tasks.write.output", value)
    passed = {"value": "{{ tasks.write.output }}"}

    def behave(job):
        fails = (job.task, job.attempt) == ("first", 1)
        return writing(value.text) if job.task == "write" else Behaviour(exit_code=int(fails))

    with Simulation(behave, seed=seed) as sim:
        params = {"value": {}, "text": {"type": "string"}}
        sim.workflow(
            "child",
            [task("in-child", env=reading("params.value", value)[0] | {"TEXT": "{{ params.text }}"})],
            params=params,
        )
        tasks = [
            task("write"),
            PAUSE,
            task("first", "write", env=env, retries=1, retryDelay="1m"),
            task("through-inputs", "pause", inputs=passed, env=reading("inputs.value", value)[0]),
            {
                "name": "child",
                "dependsOn": ["pause"],
                "run": {"workflow": "child", "params": passed | {"text": passed["value"]}},
            },
        ]
        sim.workflow("w", tasks)
        finish_across_a_restart(sim)
        assert [*seen(sim, "first"), *seen(sim, "through-inputs"), *seen(sim, "in-child")] == [wanted] * 4
        assert seen(sim, "in-child", "TEXT") == [{"TEXT": value.printed}]


@pytest.mark.parametrize("seed", SAMPLES)
def test_items_and_the_outputs_of_instances(seed):
    random = Random(seed)
    # Enough of them, at times, for all to leave the status.
    items = [at_times_large(random, json_value(random)) for _ in range(3)]
    items += [json_value(random) for _ in range(0 if seed % 20 else 600)]
    env = {"READ_0": "{{ item }}"}

    def behave(job):
        if job.task == "each":
            return writing(items[index_of(job)].text)
        return writing(listed(items).text) if job.task == "write" else Behaviour()

    with Simulation(behave, seed=seed) as sim:
        gathering, gathered = reading("tasks.each.output[2]", items[2])
        own = {"READ_1": "{{ tasks.each.output[index] }}"}
        tasks = [
            task("write"),
            PAUSE,
            task("each", "write", forEach="tasks.write.output", env=env),
            task("follow", "pause", dependsOnEach="each", env=env | own),
            task("gather", "each", "pause", env=gathering),
        ]
        sim.workflow("w", tasks)
        finish_across_a_restart(sim)
        assert seen(sim, "each") == [{"READ_0": item.printed} for item in items]
        assert seen(sim, "follow") == [{"READ_0": item.printed, "READ_1": item.printed} for item in items]
        assert seen(sim, "gather") == [gathered]


@pytest.mark.parametrize("seed", SAMPLES)
@pytest.mark.parametrize("source", ["task", "instances", "annotation"])
def test_the_output_of_a_dataset_event(seed, source):
    value = json_value(Random(seed), depth=2)
    env, wanted = reading("events[0].output" + "[0]" * (source == "instances"), value)
    with Simulation(lambda job: writing(value.text), seed=seed) as sim:
        sim.create(kinds.DATASET, "d", {})
        tasks = [task("write"), PAUSE, task("read", "pause", env=env)]
        sim.workflow("consumer", tasks, schedule={"datasets": {"all": ["d"]}})
        sim.workflow("w", [task("produce", outlets=["d"], **({"forEach": [1]} if source == "instances" else {}))])
        sim.run_for(5)
        if source == "annotation":
            annotations = {f"{names.EVENT_PREFIX}k": f'{{"output": {value.text}}}'}
            sim.patch(kinds.DATASET, "d", {"metadata": {"annotations": annotations}})
        else:
            sim.start_run("w")
        sim.run_for(30)
        sim.stop_operators()
        sim.start_operator()
        sim.run_for(120)
        assert seen(sim, "read") == [wanted]


@pytest.mark.parametrize("seed", SAMPLES)
def test_what_a_python_function_returns(seed):
    random = Random(seed)
    items = [python_value(random) for _ in range(3)]
    value = {"z": items, "a": "x" * random.choice((0, 0, 9000))}

    def behave(job):
        return writing(
            encode(value if job.task == "write" else decode(job.env["TIDEMILL_KWARGS"].replace("$$", "$"))["value"])
        )

    def call(name, expression, *after, **fields):
        action = {"function": "jobs:same", "kwargs": {"value": f"{{{{ {expression} }}}}"}}
        return {"name": name, "dependsOn": list(after), "call": action, **fields}

    def arrived(name):
        return [repr(decode(env["TIDEMILL_KWARGS"])["value"]) for env in seen(sim, name, "TIDEMILL_KWARGS")]

    with Simulation(lambda job: Behaviour() if job.task == "shell" else behave(job), seed=seed) as sim:
        sim.workflow("child", [call("in-child", "params.value")], params={"value": {}})
        child = {"workflow": "child", "params": {"value": "{{ tasks.write.output }}"}}
        tasks = [
            task("write"),
            PAUSE,
            call("whole", "tasks.write.output", "write"),
            call("each", "item", "pause", forEach="tasks.write.output.z"),
            call("gather", "tasks.each.output", "each"),
            {"name": "child", "dependsOn": ["pause"], "run": child},
            task(
                "shell",
                "pause",
                env={"READ_0": "{{ tasks.write.output }}", "READ_1": "{{ tasks.write.output | tojson }}"},
            ),
        ]
        sim.workflow("w", tasks)
        finish_across_a_restart(sim)
        assert arrived("whole") == arrived("in-child") == [repr(value)]
        assert arrived("each") == list(map(repr, items))
        assert arrived("gather") == [repr(items)]
        printed, as_json = seen(sim, "shell")[0].values()
        assert json.loads(printed) == json.loads(as_json)
        assert PYTHON_TYPE not in printed


@pytest.mark.parametrize("seed", SAMPLES)
def test_a_parameter_is_its_text_or_the_value_that_kubernetes_stores(seed):
    text = json_value(Random(seed)).text
    given = {"text": text, "value": orjson.loads(text)}
    env = {"READ_0": "{{ params.text }}", "READ_1": "{{ params.value | topython }}"}
    with Simulation(seed=seed) as sim:
        tasks = [task("write", env=env), PAUSE, task("later", "pause", env=env)]
        sim.workflow("w", tasks, params={"text": {}, "value": {}})
        finish_across_a_restart(sim, params=given)
        stored = json.dumps(reencoded(given["value"]), ensure_ascii=False, separators=(",", ":"))
        assert seen(sim, "write") == seen(sim, "later") == [{"READ_0": text, "READ_1": stored}]


def test_a_status_has_a_text_only_where_its_value_would_print_otherwise():
    texts = {
        "number": "42",
        "words": "a b",
        "map": '{"a": 1, "b": [null]}',
        "version": "1.10",
        "order": '{"b":1,"a":2}',
    }
    with Simulation(lambda job: writing(texts[job.task])) as sim:
        sim.workflow("w", [task(name) for name in texts])
        states = sim.finish(sim.start_run("w"))["tasks"]
    assert {name: (json.dumps(state["output"]), state.get("outputText")) for name, state in states.items()} == {
        "number": ("42", None),
        "words": ('"a b"', None),
        "map": (texts["map"], None),
        "version": ("1.1", "1.10"),
        "order": ('{"a": 2, "b": 1}', texts["order"]),
    }


def test_neighbouring_instances_keep_true_and_1_apart():
    texts = ["1", "true", "false", "0", "[0]", "[false]"] * 20
    with Simulation(lambda job: writing(texts[index_of(job)]) if job.task == "each" else Behaviour()) as sim:
        gather = task("gather", "each", env={"READ_0": "{{ tasks.each.output | join(' ') }}"})
        sim.workflow("w", [task("each", forEach="range(120)"), gather])
        sim.finish(sim.start_run("w"))
        assert seen(sim, "gather") == [{"READ_0": " ".join(texts)}]


def test_values_that_were_stored_with_no_text_are_still_read():
    with Simulation() as sim:
        env = {"READ_0": "{{ item }} {{ tasks.write.output.a }} {{ tasks.large.output }}"}
        fan = task("each", "pause", "large", forEach="tasks.write.output.list", env=env)
        sim.workflow("w", [task("write"), task("large"), PAUSE, fan])
        run = sim.start_run("w")
        sim.run_for(30)
        sim.stop_operators()
        sim.create(kinds.REVISION, "old", data={"large#None#1": {"ok": True}})
        body = sim.get(kinds.RUN, run)
        states = body["status"]["tasks"]
        write, large = states["write"] | {"output": {"a": 1.5, "list": [7]}}, states["large"] | {"outputStored": True}
        old = {"tasks": states | {"write": write, "large": large}, "stored": [{"name": "old", "bytes": 30}]}
        sim.store.set_status(kinds.RUN, body, body["status"] | old)
        sim.start_operator()
        sim.finish(run)
        assert seen(sim, "each") == [{"READ_0": '7 1.5 {"ok": true}'}]


def test_a_variable_comes_after_those_that_it_refers_to():
    env = {"Z": "z", "B": "$(Z)-b", "A": "$(B)-$(Z)-$$(Y)", "Y": "$(A)", "P": "$(P):$(Q)", "Q": "$(P)"}
    with Simulation() as sim:
        sim.workflow("w", [task("a", env=env)])
        sim.finish(sim.start_run("w"))
        order = [name for name in sim.containers[0].job.env if name in env]
    assert order == ["Z", "B", "A", "Q", "P", "Y"]
