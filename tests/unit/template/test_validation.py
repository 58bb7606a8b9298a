import pytest

from tidemill.engine.common.suggest import did_you_mean
from tidemill.engine.template.lint import Scope, kinds_of_argv, references, validate

SCOPE = Scope(
    names=["params", "tasks", "item"],
    members={"params": ["table"], "tasks": ["extract", "later"]},
    is_upstream=lambda task: task == "extract",
)


@pytest.mark.parametrize(
    "source",
    [
        "{{ ds }} {{ item.any.thing }} {{ tasks.extract.output.rows[0] }} {{ tasks[item].phase }}",
        "{{ absent | default(1) }} {{ params.absent.deep | d(1) }} {{ params.get('absent') }} {{ params.items() }}",
        "{% if params.a is defined %}{{ params.a.b }}{% endif %} {{ params.b if 'b' in params }}",
        "{{ a is defined and a > 1 }}",
        "{% set a, b = 1, 2 %}{% for c in [a, b] if c %}{{ c }}{{ loop.index }}{% endfor %}",
        "{% if ds %}{% set a = 1 %}{% else %}{% set a = 2 %}{% endif %}{{ a }}",
        "{% macro f(a) %}{{ a }}{{ g() }}{% endmacro %}{% macro g() %}{% endmacro %}{{ f(1) }}",
        "{{ macros.datetime.strptime(ds, '%Y') }} ${{ item | raw }} $${{ ds }} \\${{ ds }}",
    ],
)
def test_sound_templates(source):
    assert validate(source, "script", SCOPE) == []


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("a\n{{ ds", "Syntax error on line 2"),
        ("docker ps --format '{{.ID}}'", "{% raw %}"),
        ("{{ ds_nodsh }}", 'Did you mean "ds_nodash"?'),
        ("{{ params['tabel'].upper() }}", 'Did you mean "table"?'),
        ("{% if a is defined %}{% endif %}{{ a }}", '"a" is not defined'),
        ("{% for a in [1] %}{% endfor %}{{ a }}", '"a" is not defined'),
        ("{{ ds | uper }}", 'Did you mean "upper"?'),
        ("{{ [ds] | map('uper') }}", 'Did you mean "upper"?'),
        ("{{ ds is defind }}", 'Did you mean "defined"?'),
        ("{{ macros.ds_ad(ds, 1) }}", 'Did you mean "ds_add"?'),
        ("{{ execution_date }}", "Use logical_date."),
        ("{{ ti.xcom_pull('a') }}", "tasks.NAME.output"),
        ("{{ var.value.a }}", "vars.NAME"),
        ("{{ dag_run.conf['a'] }}", "params.NAME"),
        ("{{ tasks.extrct.output }}", 'Did you mean "extract"?'),
        ("{{ tasks.later.output | default(1) }}", "not upstream"),
        ("{{ tasks.extract.result }}", "Use output, phase or files"),
        ("{% include 'a' %}", "{% include %} is not available"),
        ("{% if ds %}a{% else %}${{ ds }}{% endif %}", "follows a $"),
        ("{{ ds" + " | upper" * 2000 + " }}", "too deeply"),
    ],
    ids=lambda text: text[:40],
)
def test_problems(source, message):
    (problem,) = validate(source, "script", SCOPE)
    assert message in problem


def test_only_a_shells_script_is_checked_as_one():
    assert validate("${{ ds }}", kinds_of_argv(["echo", "${{ ds }}"])[-1], SCOPE) == []
    assert "follows a $" in validate("${{ ds }}", kinds_of_argv(["sh", "-c", "${{ ds }}"])[-1], SCOPE)[0]


def test_expressions():
    assert validate("params.table == 'a'", "expression", SCOPE) == []
    assert '"true_" is not defined' in validate("true_", "expression", SCOPE)[0]


@pytest.mark.parametrize(
    ("source", "paths"),
    [
        ("plain", set()),
        ("{{ ds[:7] }}{{ ds.upper() }}", {("ds",)}),
        ("{{ tasks['a'].output[0].b | default(1) }}", {("tasks", "a", "output")}),
        (
            "{{ tasks.load-eu.output-tasks.2024-01_x.output }}",
            {("tasks", "load-eu", "output"), ("tasks", "2024-01_x", "output")},
        ),
        ("{{ params.tasks.a-vars.b }} {{ 'tasks.a-b.output' }}", {("params", "tasks", "a"), ("vars", "b")}),
        ("{{ tasks[item].output }}", {("tasks",), ("item",)}),
        ("{% for t in tasks.values() %}{{ t.output }}{% endfor %}", {("tasks",)}),
        ("{% set ds = ds ~ 'a' %}{% set b = 1 %}{{ b }}", {("ds",)}),
    ],
)
def test_references(source, paths):
    assert references(source, "text") == paths


def test_suggestions_ignore_case_and_distant_names():
    assert did_you_mean("LOAD", ["extract", "load"]) == ' Did you mean "load"?'
    assert did_you_mean("zip", ["extract", "load"]) == ""
