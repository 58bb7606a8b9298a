"""A sample of generated values through real pods, and the in-memory API beside the real one."""

import json
from base64 import b64encode
from random import Random

import orjson

from dev.sim import Simulation
from tests.data.values import json_value, listed, output, reading
from tests.e2e.namespace import also_on_workers
from tests.e2e.test_datasets import consumer, dataset, only_run
from tests.e2e.test_sdk import build
from tidemill.api import kinds

DEFAULTS = {"image": "python:3.12-slim"}
REPORT = "import json, os; print(json.dumps({k: v for k, v in os.environ.items() if k.startswith('READ_')}))"


def writer(name, text, **fields):
    script = f'echo {b64encode(text.encode()).decode()} | base64 -d > "$TIDEMILL_OUTPUT"'
    return {"name": name, "shell": script, **fields}


def reader(name, *after, **fields):
    return {"name": name, "dependsOn": list(after), "python": REPORT, **fields}


def test_the_api_in_memory_reencodes_as_the_real_one(unwatched):
    edges = "[2.0, -0.0, 1e19, 1e20, 1e21, 1e-7, 9223372036854775807, 9223372036854775808, -1e19, 18446744073709551615]"
    texts = [edges, *(json_value(Random(seed)).text for seed in range(300))]
    free = orjson.loads(f'{{"z": [{",".join(texts)}], "a": 1.0}}')
    run = {"apiVersion": "tidemill.dev/v1", "kind": "WorkflowRun", "metadata": {"name": "r"}}
    unwatched.create(run | {"spec": {"workflow": "w", "params": free}})
    unwatched.create(
        {"apiVersion": "apps/v1", "kind": "ControllerRevision", "metadata": {"name": "r"}, "revision": 0, "data": free}
    )

    def read_back(kind):
        return orjson.loads(unwatched.kubectl("get", "--raw", kind.path(unwatched.name, "r")).stdout)

    with Simulation() as sim:
        sim.stop_operators()
        params = sim.create(kinds.RUN, "r", {"workflow": "w", "params": free})["spec"]["params"]
        data = sim.create(kinds.REVISION, "r", data=free)["data"]
    assert json.dumps(params) == json.dumps(read_back(kinds.RUN)["spec"]["params"]) != json.dumps(free)
    assert json.dumps(data) == json.dumps(read_back(kinds.REVISION)["data"])


@also_on_workers()
def test_every_reader_sees_what_was_written_across_a_restart(ns, operator):
    random = Random(11)
    values = [output(random) for _ in range(3)]
    many = [json_value(random) for _ in range(250)]
    event = json_value(Random(0), depth=2)
    env, wanted = {}, {}
    for at, value in enumerate(values):
        for total, own in zip((env, wanted), reading(f"tasks.write{at}.output", value), strict=True):
            total |= {f"{name}_OF_{at}": text for name, text in own.items()}
    env |= {f"READ_LARGE_{at}": f"{{{{ tasks.large.output[{at}] }}}}" for at in range(len(many))}
    wanted |= {f"READ_LARGE_{at}": value.printed for at, value in enumerate(many)}
    env, wanted = env | {"READ_B": "b", "READ_A": "$(READ_B)-a"}, wanted | {"READ_B": "b", "READ_A": "b-a"}
    writers = [writer(f"write{at}", f"{value.text}\n") for at, value in enumerate(values)]
    writers += [writer("large", listed(many).text), writer("event", event.text, outlets=["d"])]
    writers += [writer("items", '[1.10, {"z": 2.0, "a": true}]')]
    names = [each["name"] for each in writers]
    passed = {"value": "{{ tasks.event.output }}"}
    tasks = [
        *writers,
        reader("first", *names, env=env),
        {
            "name": "each",
            "dependsOn": ["items"],
            "forEach": "tasks.items.output",
            "shell": "echo {{ item }} > $TIDEMILL_OUTPUT",
        },
        {"name": "pause", "dependsOn": ["first", "each"], "wait": {"approval": {}}},
        reader("later", "pause", env=env | {"READ_EACH": "{{ tasks.each.output }}"}),
        {"name": "follow", "dependsOn": ["pause"], "dependsOnEach": "each", "shell": "echo {{ item }}"},
        {"name": "child", "dependsOn": ["pause"], "run": {"workflow": "child", "params": passed}},
    ]
    dataset(ns, "d")
    from_event, in_event = reading("events[0].output", event)
    consumer(ns, "consumer", "d", [reader("read", env=from_event)], defaults=DEFAULTS)
    child = [reader("read", env=reading("params.value", event)[0])]
    ns.workflow("child", {"defaults": DEFAULTS, "params": {"value": {}}, "tasks": child})
    run = ns.start(ns.workflow("values", {"defaults": DEFAULTS, "tasks": tasks}))
    ns.reaches(run, "pause", "Waiting")
    operator.kill()
    operator.start()
    ns.wait(operator.leads, "the killed operator's Lease to run out")
    ns.tidemill("approve", run)
    status = ns.finished(run)["status"]
    assert status["phase"] == "Succeeded"
    assert status["tasks"]["large"]["outputStored"] and "outputText" in status["tasks"]["event"]
    assert json.loads(ns.logs(run, "first")) == wanted
    assert json.loads(ns.logs(run, "later")) == wanted | {"READ_EACH": '[1.10, {"z": 2.0, "a": true}]'}
    assert [ns.logs(run, "follow", index=at) for at in (0, 1)] == ["1.10\n", '{"z": 2.0, "a": true}\n']
    assert [json.loads(ns.logs(only_run(ns, name), "read")) for name in ("child", "consumer")] == [in_event] * 2
    assert ns.tidemill("output", run, "large").stdout == listed(many).text + "\n"
    assert ns.tidemill("output", run, "each[0]").stdout == "1.10\n"
    ns.tidemill("emit", "d", "--output", event.text)
    assert ns.get("dataset", "d")["status"]["events"][1]["outputText"] == event.text


RETURNS = """\
from tidemill import Workflow, shell, task

@task
def make():
    import dataclasses, datetime, decimal, uuid
    value = {"z": 2.0, "sum": decimal.Decimal("19.90"), "at": datetime.date(2024, 3, 5), "hash": 2**63 + 5}
    value["parts"] = [(1, "caf\\ufffd"), {2024: float("nan")}, {uuid.UUID(int=1)}]
    value["parts"].append(dataclasses.make_dataclass("Row", ["n"])(b""))
    print(ascii(value))
    return value

@task
def same(value):
    return value

@task
def show(value, parts, ratio):
    print(ascii(value | {"parts": parts}), ratio)

with Workflow("returns", defaults={"image": "python:3.12-slim"}):
    made = make()
    show(made, same.map(made["parts"]), 2.0)
    shell("script", f"echo {made['sum']} {made['at']} {made['parts'][1]}")
"""


@also_on_workers()
def test_python_values_arrive_as_they_left(ns, tmp_path):
    (file := tmp_path / "returns.py").write_text(RETURNS)
    ns.apply(build(file))
    run = ns.finished(ns.start("returns"))
    assert run["status"]["phase"] == "Succeeded"
    assert ns.logs(run, "show") == ns.logs(run, "make").replace("\n", " 2.0\n")
    assert ns.logs(run, "script") == '19.90 2024-03-05 {"2024":"NaN"}\n'
