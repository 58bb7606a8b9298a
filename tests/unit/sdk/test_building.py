"""From Python to manifests."""

import io
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from textwrap import dedent
from zoneinfo import ZoneInfo

import pytest
import yaml
from click.testing import CliRunner

import tidemill
from tidemill import Dataset, Group, Pool, Workflow, bash, command, join, run, sdk, shell, task, use, wait
from tidemill.api import sensor, workflow
from tidemill.api import task as api
from tidemill.cli.main import main
from tidemill.engine.compile.compile import compile_workflow
from tidemill.manifests import loader
from tidemill.sdk import fields
from tidemill.sdk.manifests import to_yaml

EXAMPLES = Path(__file__).parents[3] / "examples"
HEAD = "from tidemill import *\n"
CALLED = "\nwith Workflow('w'): f()"


def build(tmp_path, source):
    (file := tmp_path / "flow.py").write_text(HEAD + dedent(source))
    return CliRunner().invoke(main, ["build", str(file)])


def tasks_of(flow):
    spec = flow.manifest()["spec"]
    compile_workflow(spec)
    return {each["name"]: each for each in spec["tasks"]}


def flow(**more):
    return Workflow("w", defaults={"image": "x"}, **more)


@pytest.mark.parametrize("name", ["01-tutorial", "02-datasets", "03-sensors", "04-wait-a-day"])
def test_a_twin_builds_to_its_yaml(name):
    result = CliRunner().invoke(main, ["build", str(EXAMPLES / "python" / f"{name.replace('-', '_')}.py")])
    assert list(yaml.safe_load_all(result.stdout)) == list(yaml.safe_load_all((EXAMPLES / f"{name}.yaml").read_text()))


def test_every_field_of_the_models_is_a_typed_keyword():
    assert set(fields.TaskFields.__annotations__) == set(api.Task.model_fields) - {*api.ACTIONS, "args", "name"}
    own = set(fields.WorkflowFields.__annotations__) - set(fields.MetadataFields.__annotations__)
    assert own == set(workflow.WorkflowSpec.model_fields)
    assert all(callable(getattr(wait, each)) for each in (*sensor.IN_OPERATOR, *sensor.IN_POD))
    assert set(api.ACTIONS) <= set(tidemill.__all__) == set(sdk.__all__)


@pytest.mark.parametrize(
    ("statement", "absent"),
    [
        ("import tidemill", {"pydantic", "tidemill.sdk"}),
        ("from tidemill import Workflow", {"kopf", "kubernetes"}),
        ("import tidemill.cli.commands.test", {"kopf", "kubernetes", "aiohttp"}),
    ],
)
def test_imports_stay_light(statement, absent):
    loaded = subprocess.check_output([sys.executable, "-c", f"{statement}; import sys; print(*sys.modules)"], text=True)
    assert not absent & set(loaded.split())


def test_arrows_join_tasks_lists_and_groups():
    with flow() as w:
        a, b, c, d = map(join, "abcd")
        with Group("outer") as outer, Group("inner"):
            e = join("e")
        a >> [b, c] >> d >> outer
        f, g = join("f"), join("g")
        [f, g] << outer
        g << [e, a]
    tasks = tasks_of(w)
    assert {name: each["dependsOn"] for name, each in tasks.items() if "dependsOn" in each} == {
        "b": ["a"],
        "c": ["a"],
        "d": ["b", "c"],
        "f": ["outer"],
        "g": ["outer", "e", "a"],
    }
    assert tasks["e"]["group"] == "outer.inner"
    assert w.manifest()["spec"]["groups"] == [{"name": "outer", "dependsOn": ["d"]}, {"name": "outer.inner"}]


def test_python_values_become_the_apis_and_users_keys_stay():
    with flow(timezone=ZoneInfo("Europe/Berlin"), schedule=timedelta(hours=6), params={"my_day": None}) as w:
        bash("a", "x", env={"retry_delay": "1"}, retry_delay=timedelta(seconds=90), pool=Pool("db", slots=1))
        wait.until("b", datetime(2024, 3, 5, 12, tzinfo=UTC), timeout="1h", check_timeout=30)
        wait.dataset("c", Dataset("orders"), newer_than=timedelta(days=1))
    spec, tasks = w.manifest()["spec"], tasks_of(w)
    assert (spec["timezone"], spec["schedule"]) == ("Europe/Berlin", {"every": "6h"})
    assert spec["params"] == {"my_day": {"optional": True}}
    assert tasks["a"] == {"name": "a", "bash": "x", "env": {"retry_delay": "1"}, "retryDelay": "1m30s", "pool": "db"}
    assert tasks["b"] == {"name": "b", "wait": {"until": "2024-03-05T12:00:00+00:00", "timeout": "1h"}, "timeout": 30}
    assert tasks["c"]["wait"] == {"dataset": {"name": "orders", "newerThan": "1d"}}


def test_each_helper_makes_a_valid_task():
    with flow(templates={"t": {"shell": "echo {{ inputs.x }}"}}) as w:
        command("image")
        run("child", Workflow("other"), {"n": 1}, wait=False)
        use("used", "t", inputs={"x": 1})
        wait.approval("approval")
        wait.object("object", "s3://lake/x", quiet_for="1m")
        wait.http("http", "/up", connection="api", status=204)
        wait.sql("sql", "select :n", connection="db", parameters={"n": 1})
        wait.shell("shell", "true", mode="poke")
    tasks = tasks_of(w)
    assert tasks["image"]["args"] == []
    assert tasks["child"]["run"] == {"workflow": "other", "params": {"n": 1}, "wait": False}
    assert tasks["approval"]["wait"] == {"approval": {}}


def test_an_output_implies_the_dependency_wherever_it_is_used():
    @task
    def give(*values):
        return values

    with flow() as w:
        first, second = give(), give()
        give({"deep": [first["key"][0]]})
        shell("text", f"echo {second.output}")
        shell("each", "echo {{ item }}", for_each=[first, 1], when=second["go"])
    tasks = tasks_of(w)
    assert tasks["give_3"]["dependsOn"] == ["give"]
    assert tasks["text"]["dependsOn"] == ["give_2"]
    assert sorted(tasks["each"]["dependsOn"]) == ["give", "give_2"]
    assert tasks["each"]["forEach"] == "[tasks['give'].output, 1]"


def test_a_nested_function_keeps_its_strings_and_comments():
    @task(
        retries=1,
    )
    def text(unused: Path = "x") -> Path:  # a comment
        return """a
        b
c"""

    with flow() as w:
        text()
    source, scope = tasks_of(w)["text"]["python"], {"__name__": "other"}
    exec(source, scope)
    assert scope["text"]() == text.function()
    assert "# a comment" in source


@pytest.mark.parametrize(
    "text",
    ["no", "y", "1.10", "1e3", "0o7", "1_000", "12:30", "2024-03-05", "~", "", "<<", " a\n", "a \nb\n\n", "\x85\n"],
)
def test_text_is_read_back_unchanged(text):
    body = {"apiVersion": "v1", "kind": "ConfigMap", "data": {text: text, "list": [text]}}
    written = to_yaml([body])
    assert loader.load(io.BytesIO(written.encode())).documents[0].body == yaml.safe_load(written) == body


def test_prints_stay_out_of_the_manifests_and_imported_datasets_are_in(tmp_path):
    (tmp_path / "lake_names.py").write_text(HEAD + "orders = Dataset('orders')")
    result = build(
        tmp_path, "from lake_names import orders\nprint('hi')\nwith Workflow('w', schedule=orders): join('a')"
    )
    assert [each["kind"] for each in yaml.safe_load_all(result.stdout)] == ["Dataset", "Workflow"]


@pytest.mark.parametrize(
    ("source", "line", "message"),
    [
        ("import json\n@task\ndef f():\n  return json.dumps(1)" + CALLED, 3, "uses json from outside itself"),
        ("N = 1\n@task\ndef f(n=N): ..." + CALLED, 3, "Use `tidemill deploy`"),
        ("@task\ndef f():\n  return [join for _ in ()]" + CALLED, 2, "uses join"),
        ("def g(n):\n  @task\n  def f(): return n\n  return f\nf = g(1)" + CALLED, 3, "uses n"),
        ("def g(id):\n  @task\n  def f(key=len, *, id=id): ...\n  return f\nf = g(1)" + CALLED, 3, "uses id from"),
        ("import functools\n@task\n@functools.cache\ndef f(): ..." + CALLED, 3, "another decorator"),
        ("task(lambda: 1)", 2, "a lambda"),
        ("@task\ndef f(x): ...\nwith Workflow('w'):\n  f()", 5, "missing a required argument"),
        ("@task\ndef f(): ...\nwith Workflow('w'):\n  join('a') >> f", 5, "call it first"),
        ("@task\ndef f(x): ...\nwith Workflow('w'):\n  f.map(f)", 5, "call it first"),
        ("import not_installed", 2, "list that in the project's pyproject.toml"),
        ("join('a')", 2, "outside any workflow"),
        ("with Workflow('w'):\n  [join('a')] >> [join('b')]", 3, "put a join() between"),
        ("with Workflow('w'):\n  for x in join('a'): ...", 3, "not known until it runs"),
        ("with Workflow('v'): a = join('a')\nwith Workflow('w'): a >> join('b')", 3, "different workflows"),
        ("with Workflow('w'):\n  join('a')\n  join('b', retrys=1)", 4, 'id you mean "retries"'),
        ("with Workflow('w'):\n  join('a', inputs={'x': object()})", 3, "cannot hold"),
        ("with Workflow('w'):\n  a = join('a')\n  a >> join('b') >> a", 3, "depend on each other"),
        ("with Workflow('w')\n", 2, "not valid Python"),
        ("\n1 / 0", 3, "ZeroDivisionError"),
    ],
)
def test_a_mistake_is_reported_with_its_line(tmp_path, source, line, message):
    result = build(tmp_path, source)
    assert (result.exit_code, result.stdout) == (1, "")
    assert f"flow.py:{line}: " in result.stderr
    assert message in result.stderr


@pytest.mark.parametrize("words", [["lint"], ["graph"], ["schedule"], ["render", "--task", "nap"]])
def test_the_other_offline_commands_take_python(words):
    assert CliRunner().invoke(main, [*words, str(EXAMPLES / "python/01_tutorial.py")]).exit_code == 0


@pytest.mark.parametrize("script", ["if a; then\n\tb\nfi\n", "echo \N{PARTY POPPER}\nls\n", "a \nb\n"])
def test_a_script_stays_lines(script):
    text = to_yaml([{"kind": "Other", "shell": script}])
    assert text.splitlines()[1:] == ["shell: |", *(f"  {line}" for line in script.splitlines())]


@task
def twice(other=0, number=0):
    return 2 * number


def test_a_function_has_an_image_unless_one_is_given():
    with Workflow("w") as bare:
        twice()
        twice.options(image="own")()
    assert [each["image"] for each in tasks_of(bare).values()] == ["python:3.12-slim", "own"]
    with Workflow("w") as grouped, Group("g", defaults={"image": "x"}):
        twice()
    with flow() as inheriting:
        twice()
    assert "image" not in tasks_of(grouped)["twice"] | tasks_of(inheriting)["twice"]


def test_mapping_by_keyword():
    with flow() as mapped:
        twice.map(number=[1, 2])
        with pytest.raises(sdk.BuildError, match="takes the list first"):
            twice.map(number=[1], other=[2])
        with pytest.raises(sdk.BuildError, match=r"twice\.map"):
            twice.expand(number=[1])
    built = tasks_of(mapped)["twice"]
    assert (built["forEach"], built["inputs"]) == ([1, 2], {"number": "{{ item }}"})


@pytest.mark.parametrize(
    ("field", "message"),
    [
        ("owner=1.5", "should be text, but it is read as 1.5; put it in quotes"),
        ("start_date='2024-03-05'", 'unknown field. It belongs inside "schedule".'),
        ("retries=2", 'unknown field. It belongs inside "defaults".'),
    ],
)
def test_a_wrong_keyword_is_explained_without_yaml(tmp_path, field, message):
    assert message in build(tmp_path, f"with Workflow('w', {field}): join('a')").stderr
