"""Well-known mistakes that a valid workflow can hold: each works, or is warned of with its cure."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from click.testing import CliRunner
from jinja2 import Template

from dev.shell import ROOT
from tests.unit.engine.test_compile import compiled, task
from tidemill.cli.main import main
from tidemill.engine import template
from tidemill.engine.compile.warnings import search

PARAMS = {
    "mode": {"default": "quick", "enum": ["quick", "full"]},
    "dry": {"default": False},
    "n": {"type": "integer", "default": 1},
    "text": {"default": "false"},
    "any": {"optional": True},
}


def warnings(fields=(), **spec):
    own = task("b", "a", **dict(fields))
    if own.keys() & {"command", "args", "python", "wait", "call"}:
        del own["shell"]
    return [str(each) for each in compiled(task("a"), own, **{"params": PARAMS, **spec}).warnings]


def pod(**container):
    return {"podTemplate": {"spec": {"containers": [{"name": "main", **container}]}}}


def limits(**amounts):
    return {"resources": {"limits": amounts}}


def file(path):
    return {"wait": {"file": {"path": path}}, "mounts": [{"path": "/data", "claim": "data"}]}


@pytest.mark.parametrize(
    ("expression", "cure"),
    [
        ("tasks.a.phase == 'done'", "one of Queued, "),
        ("'Error' != tasks['a'].phase", "one of Queued, "),
        ("tasks.a.phase in ['Succeeded', 'Skiped']", 'Did you mean "Skipped"?'),
        ("tasks.a.phase is eq 'ok'", "one of Queued, "),
        ("tasks.a.phase | lower == 'success'", 'Did you mean "succeeded"?'),
        ("'{{ tasks.a.phase }}' == 'success'", 'Did you mean "Succeeded"?'),
        ("tasks.values() | selectattr('phase', 'eq', 'error') | list", "one of Queued, "),
        ("tasks.a == 'Succeeded'", "Write tasks.a.phase"),
        ("tasks.a.phase", "Compare it"),
        ("trigger not in ('schedule', 'manual')", 'Did you mean "scheduled"?'),
        ("params.mode == 'quik'", 'only ["quick","full"]'),
        ("params.mode == 'quick' or 'full'", "in ['a', 'b']"),
        ("params.dry == 'true'", "a boolean, without quotes"),
        ("'{{ params.dry }}' == 'true'", "Test the value itself"),
        ("not params.text", "default true or false"),
        ("is_latest and params.text", "default true or false"),
        ("params.n != '1'", "a number, without quotes"),
        ("'params.mode' == 'quick'", "Write a name bare"),
        ("'$MODE' == 'quick'", "Write a name bare"),
        ("logical_date == '05/03/2024'", "such as '2024-03-05'"),
        ("logical_date.day_of_week == 'Monday'", "a number, without quotes"),
        ("logical_date.weekday == 0", "weekday()"),
        ("ds == 2024-12-25", "in quotes"),
        ("ds >= '2024-3-5'", "such as '2024-03-05'"),
        ("data_interval_end | ds_nodash == '2024-03-05'", "such as '20240305'"),
        ("'{{ execution_date }}' > '2024'", "Use logical_date"),
        ("'{{ params.mdoe }}' == 'quick'", 'Did you mean "mode"?'),
        ("'{ params.mode }' == 'quick'", "{{{{ params.mode }}}}"),
    ],
)
def test_a_condition_that_cannot_change_its_answer(expression, cure):
    (warning,) = warnings({"when": expression})
    assert warning.startswith("spec.tasks[1].when: ") and cure in warning


@pytest.mark.parametrize(
    ("fields", "place", "cure"),
    [
        ({"shell": "load --day { ds }"}, "shell", "f-string is {{{{ ds }}}}"),
        ({"shell": "ls s3://lake/ds={ds}/"}, "shell", "Write {{ ds }}"),
        ({"env": {"A": "{ macros.ds_add(ds, -1) }"}}, "env.A", "two braces"),
        ({"args": ["{ data_interval_end | ds }"]}, "args[0]", "two braces"),
        ({"shell": "{% if '{{ ds }}' > '2024' %}x{% endif %}"}, "shell", "Write the name bare"),
        ({"shell": "x {{ macros.ds_add('{{ ds }}', 1) }}"}, "shell", "Write the name bare"),
        ({"shell": "{% if tasks.a.phase == 'ok' %}x{% endif %}"}, "shell", "one of Queued"),
        ({"forEach": ["{{ next_ds }}"]}, "forEach[0]", "Use data_interval_end | ds"),
        ({"forEach": [{"f": "{{ params.fiel }}"}]}, "forEach[0].f", 'params has no "fiel"'),
        ({"forEach": ["/in/{ ds }.csv"]}, "forEach[0]", "two braces"),
        ({"python": "print('{{ ds }}')"}, "python", "os.environ"),
        ({"python": "print('{ ds }')"}, "python", "os.environ"),
        ({"mounts": [{"path": "/in/{{ds}}", "claim": "c"}]}, "mounts[0].path", "folder above"),
        ({"inputs": {"{{ ds }}": 1}}, "inputs", "a key is not a template"),
        ({"podTemplate": {"metadata": {"labels": {"d": "{{ ds }}"}}}}, "podTemplate.metadata.labels.d", "in env"),
        (pod(workingDir="/{{ params.mode }}"), "podTemplate.spec.containers[0].workingDir", "in env"),
        (limits(memory="2GB"), "resources.limits.memory", "Write 2Gi"),
        (limits(memory="2 gi"), "resources.limits.memory", "Write 2Gi"),
        (limits(memory="512m"), "resources.limits.memory", "means 0.512 bytes. Write 512Mi"),
        (limits(memory=512), "resources.limits.memory", "means 512 bytes"),
        (limits(memory="-1Gi"), "resources.limits.memory", "not a quantity"),
        (limits(memory="{{ params.n }}"), "resources.limits.memory", "not a template"),
        (limits(cpu="500M"), "resources.limits.cpu", "Write 500m"),
        (limits(cpu=500), "resources.limits.cpu", "write 500m"),
        (limits(cpu="2 cores"), "resources.limits.cpu", "such as 2"),
        (limits(Memory="1Gi"), "resources.limits.Memory", "Use cpu, memory"),
        (limits(gpu=1), "resources.limits.gpu", "nvidia.com/gpu"),
        ({"resources": {"requests": {"nvidia.com/gpu": 1}}}, "resources.requests.nvidia.com/gpu", "only the limit"),
        (
            {"resources": {"requests": {"cpu": 1}, "limits": {"cpu": "500m"}}},
            "resources.requests.cpu",
            "over the limit",
        ),
        (
            limits(memory="1G") | pod(resources={"requests": {"memory": "1Gi"}}),
            "podTemplate.spec.containers[0].resources.requests.memory",
            "over the limit of 1G",
        ),
        (
            {"podTemplate": {"spec": {"initContainers": [{"name": "i", **limits(memory="1GiB")}]}}},
            "podTemplate.spec.initContainers[0].resources.limits.memory",
            "Write 1Gi",
        ),
        (
            {"podTemplate": {"spec": {"volumes": [{"name": "v", "emptyDir": {"sizeLimit": "500m"}}]}}},
            "podTemplate.spec.volumes[0].emptyDir.sizeLimit",
            "Write 500Mi",
        ),
        ({"command": ["echo hello"]}, "command[0]", "Give each word by itself"),
        ({"command": ["sh -c"], "args": ["echo hello"]}, "command[0]", "Give each word by itself"),
        ({"command": ["sh", "-c"], "args": ["echo", "hello"]}, "args[1]", "Join them"),
        ({"command": ["bash", "echo hello"]}, "command[1]", "Add -c"),
        ({"command": ["cat", "a", "|", "wc"]}, "command[2]", "Use shell"),
        ({"command": ["load", "--day=${TIDEMILL_DS}"]}, "command[1]", "Write $(TIDEMILL_DS)"),
        ({"args": ["-c", "echo {{ params.any }}"]}, "args[1]", "Name the program in command"),
        ({"shell": "load {% if params.text %}--dry{% endif %}"}, "shell", "default true or false"),
        ({"args": ["--day {{ ds }}"]}, "args[0]", "--day=…"),
        ({"env": {"PATH": "$PATH:/opt"}}, "env.PATH", "export PATH"),
        ({"env": {"IN": "/in/$TIDEMILL_DS"}}, "env.IN", "Write $(TIDEMILL_DS)"),
        (file("/data/*.(csv|tsv)"), "wait.file.path", "{a,b}"),
        (file("/data/$TIDEMILL_DS/x"), "wait.file.path", "{{ ds }}"),
        (file("/database/x"), "wait.file.path", "Start it with /data/"),
        ({"wait": {"object": {"url": r"s3://lake/.*\.csv"}}}, "wait.object.url", "not a regular expression"),
    ],
)
def test_a_field_that_does_something_else(fields, place, cure):
    (warning,) = warnings(fields)
    assert warning.startswith(f"spec.tasks[1].{place}: ") and cure in warning


def cron(expression):
    return {"schedule": {"cron": expression}}


@pytest.mark.parametrize(
    ("spec", "place", "cure"),
    [
        ({"params": {"f": {"default": "/in/{{ ds }}.csv"}}}, "params.f.default", "params.f | default("),
        ({"params": {"f": {"default": ["{{workflow.name}}"]}}}, "params.f.default[0]", "not a template"),
        ({"vars": {"a": {"b": "{{ vars.root }}/x"}}}, "vars.a.b", "defaults.inputs"),
        ({"vars": {"a": "{% if params.dry %}x{% endif %}"}}, "vars.a", "defaults.inputs"),
        (cron("0 7 1-7 * 1"), "schedule.cron", '"0 7 * * 1#1"'),
        (cron("0 7 15-21 * FRI"), "schedule.cron", '"0 7 * * fri#3"'),
        (cron("0 7 */2 * 1-5"), "schedule.cron", "either one"),
        (cron("* 2 * * *"), "schedule.cron", '"0 2 …"'),
        (cron("*/45 * * * *"), "schedule.cron", "every: 45m"),
        (cron("0 0 31 * *"), "schedule.cron", "write L"),
        (
            {"notify": [{"events": ["RunFailed"], "connection": "c", "message": "{{ event == 'Failed' }}"}]},
            "notify[0].message",
            "RunFailed",
        ),
    ],
)
def test_a_workflows_field_that_does_something_else(spec, place, cure):
    (warning,) = warnings(**spec)
    assert warning.startswith(f"spec.{place}: ") and cure in warning


def test_a_request_is_compared_with_an_inherited_limit():
    (warning,) = warnings({"resources": {"requests": {"memory": "2Gi"}}}, defaults=limits(memory="1Gi"))
    assert "over the limit of 1Gi" in warning


@pytest.mark.parametrize(
    "fields",
    [
        {"when": "'{{ params.mode }}' == 'quick' and '{{ params.n }}' == '1' and params.any == 'x'"},
        {"when": "tasks.a.phase in ['success', 'FAILED', 'upstream_failed'] and trigger != 'Backfill'"},
        {"when": "params.text", "shell": "load {{ params.text or 'x' }}"},
        {"when": "ds >= '2024-03' and logical_date < '2024-03-05 06:00' and logical_date.time() > '6:00'"},
        {"when": "tasks.a.output.phase == 'done' and tasks.a.output == '200' and params.dry == false"},
        {"shell": "{% for index in ['a'] %}{{ index == 'a' }}{% endfor %} {{ '{{ ds }}' }} ${ds} { ds; }"},
        {"shell": "jq '{ts}' | awk '{ item }'; python -c 'print(f\"{ds}\")'"},
        {"shell": "{{ params.any | replace('{{ ds }}', ds) }} {{ params.any or 'x' }}"},
        {"forEach": ["/in/{{ ds }}.csv", "{{.Name}}", "{% raw %}{{ name }}{% endraw %}", {"a": {"b": 1}}]},
        {"python": "print(f'{ds} {{item}}', {'a': {'b': 1}})"},
        {"podTemplate": {"metadata": {"annotations": {"a": '{{ with secret "x" }}{{ index .Data "k" }}{{ end }}'}}}},
        {
            "resources": {
                "requests": {"cpu": 0.5, "memory": "1e9"},
                "limits": {"cpu": "96", "memory": "1G", "a.b/gpu": 1},
            }
        },
        {"command": ["{{ params.any or 'load' }}", "two words", "$(HOME)", "--flag", "-c", "print('$HOME is')"]},
        {"command": ["sh", "-c", 'echo "$1" | wc', "sh", "a b"]},
        {"env": {"A": "$(TIDEMILL_DS)", "B": "pa$SWORD", "C": "echo $HOME"}},
        file("/data/{{ ds }}/*.{csv,tsv}"),
        file("/{{ params.any }}/x"),
    ],
)
def test_no_false_warning(fields):
    assert warnings(fields) == []


@pytest.mark.parametrize(
    "expression", ["0 7 * * 1#1", "0 7 ? * 1", "*/15 */6 1 * *", "* 9-17 * * 1-5", "0 0 L * *", "@daily"]
)
def test_no_false_warning_of_a_cron(expression):
    assert warnings(**cron(expression)) == []


def test_the_examples_get_no_warning():
    files = [str(each) for each in (ROOT / "examples", *(ROOT / "examples/python").glob("[0-9]*.py"))]
    for each in files:
        assert CliRunner().invoke(main, ["lint", each]).stdout == ""


def test_the_search_for_warnings_ends_without_making_a_workflow_invalid(monkeypatch):
    monkeypatch.setattr(search, "MAX_WARNING_STEPS", 300)
    plan = compiled(*(task(f"t{number}", **limits(memory="2GB")) for number in range(100)))
    assert 0 < len(plan.warnings) < 100


WHEN = datetime(2024, 3, 5, 23, 30, tzinfo=UTC)
CONTEXT = {
    **template.date_names(WHEN, WHEN, WHEN, ZoneInfo("Europe/Berlin")),
    "params": {"mode": "quick", "file": "{{ ds }}", "odd": "' or '"},
    "tasks": {"a": {"phase": template.CaselessName("Succeeded")}},
}


@pytest.mark.parametrize(
    "expression",
    [
        "'{{ params.mode }}' == 'quick' and not '{{ params.mode }}' != 'quick'",
        """{{ "{{ params.mode | upper }}-{{ ds }}" in ['QUICK-2024-03-06'] }}""",
        "'{{ params.odd }}' == params.odd and '{{ params.file }}' == params.file",
        "params.file | replace('{{ ds }}', 'x') == 'x' and '{{.Name}}' | length == 9",
        "tasks.a.phase == 'success' and 'SUCCEEDED' == tasks.a.phase and not tasks.a.phase != 'succeeded'",
        "tasks.a.phase in ['success'] and tasks.a.phase not in ['failed'] and tasks.a.phase is eq 'success'",
        "logical_date == '2024-03-06' and logical_date == ds and ds_nodash == logical_date and logical_date == ts",
        "'2020-01-01' <= logical_date <= '2024-03-06' and not logical_date > '2024-03-06'",
        "logical_date in ['2024-03-06'] and logical_date not in ['2024-03-05', 'never']",
        "'2024-03-06 00:29' < logical_date < '2024-03-05T23:31:00Z' and logical_date is ge '2024-03-06'",
        "logical_date.date() == '2024-03-06' and logical_date.time() < '06:00'",
        "logical_date == macros.datetime(2024, 3, 6, 0, 30) and logical_date.date() == logical_date",
    ],
)
def test_a_comparison_means_what_it_says(expression):
    assert template.evaluate(expression, CONTEXT) is True


def test_a_date_has_no_order_with_other_text():
    with pytest.raises(template.TemplateError, match="Write a date as '2024-03-05'"):
        template.evaluate("logical_date > 'yesterday'", CONTEXT)


def test_a_loop_has_all_that_jinja_gives_it():
    source = (
        "{% for a in [1, 1, 2] %}{{ loop.cycle('x', 'y') }}{{ loop.changed(a) }}{{ loop.depth }}{{ loop.depth0 }}"
        "{% for b in [7, 7] %}{{ loop.changed(b) }}{{ loop.depth }}{% endfor %} {% endfor %}"
    )
    assert template.render_text(source, {}) == Template(source).render()


@pytest.mark.parametrize(
    ("script", "cure"),
    [
        ("if ls /data | grep -q done; then load; fi", ">/dev/null"),
        ("ls |\n  grep -i -Eq 'a|b' || exit 0", ">/dev/null"),
        ("newest=$(ls -t | head -n 1)", "sed -n"),
        ('echo "$(ls -t | head -1)"', "sed -n"),
        ("load \\ \n  --dry-run", "ends the command"),
        ("load \\\n  # --all \\\n  --dry-run", "ends the command"),
        ("#!/usr/bin/env bash\nload", "Remove the line"),
        ('if echo "$A" | grep -q b; then load; fi', None),
        ("set +o pipefail; ls | head -n 1", None),
        ("ls | head -n 1 || true; ls | head -n -1; ls || head a; ls | grep x >/dev/null", None),
        ("ssh host 'ls | head' # ls | head", None),
        ("cat <<E\nls | head \\ \nE\nload a\\ b \\\n  --all", None),
        ("#!/usr/bin/python3\nrows | head", None),
    ],
)
def test_a_script_that_the_shell_reads_in_another_way(script, cure):
    found = warnings({"shell": script, "image": "busybox:1.36"})
    assert [cure in each for each in found] == ([True] if cure else [])


@pytest.mark.parametrize(
    ("name", "cure"),
    [
        ("**.csv", "**/*.csv"),
        ("*.{csv, tsv}", "{a,b}"),
        ("*.{csv}", "Remove them"),
        ("[^_]*", "[!a]"),
        ("{a..c}", "[a-z]"),
    ],
)
def test_a_glob_that_misses_files(name, cure):
    (warning,) = warnings(file(f"/data/{name}"))
    assert cure in warning


def test_a_null_default_is_pointed_to_optional():
    [warning] = warnings(params={"since": {"default": None}, "both": {"default": None, "optional": True}})
    assert "params.since.default" in warning and "optional: true" in warning


@pytest.mark.parametrize(
    ("fields", "cure"),
    [
        ({"args": ["load"]}, "write that as command"),
        ({"podTemplate": {"spec": {"containers": [{"name": "proxy", "image": "p"}]}}}, "proxy runs beside the task"),
        ({"args": ["load"], **pod(command=["tool"])}, None),
        ({"podTemplate": {"spec": {"initContainers": [{"name": "proxy", "restartPolicy": "Always"}]}}}, None),
    ],
)
def test_a_task_that_can_have_no_worker_is_warned_of(fields, cure):
    assert [cure in each for each in warnings(fields | {"workers": 2})] == ([True] if cure else [])
    assert warnings(fields) == []
