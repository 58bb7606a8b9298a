import time
from collections.abc import Mapping
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import jinja2
import pytest

from tidemill.engine.template import TemplateError, date_names, evaluate, render_text, render_value

WHEN = datetime(2024, 3, 5, 2, 29, tzinfo=UTC)
DATA = {"rows": [{"n": 2, "k": "b"}, {"n": 1, "k": "a"}], "s": " a-B c ", "m": {"b": 1, "a": 2}}
CONTEXT = {**date_names(WHEN, WHEN, WHEN, ZoneInfo("UTC")), **DATA, "params": {"items": [1], "limit": 3}}


@pytest.mark.parametrize(
    "source",
    [
        "{% for r in rows if r.n %}{{ loop.index }}/{{ loop.length }}{{ r.k }}{{ ',' if not loop.last }}{% endfor %}",
        "{% for a in [] %}a{% else %}none{% endfor %}{% for k, v in m.items() %}{{ k }}={{ v }}{% endfor %}",
        "{% set a = 1 %}{% for i in range(3) %}{% set a = a + i %}{{ a }}{% endfor %}{{ a }}",
        "{% set ns = namespace(t=0) %}{% for r in rows %}{% set ns.t = ns.t + r.n %}{% endfor %}{{ ns.t }}",
        "{% macro f(a, b=2) %}{{ a * b }}{% endmacro %}{{ f(2) }}{{ f(b=3, a='x') }}{{ f(*[1, 5]) }}",
        "{% with a = 1 %}{{ a }}{% endwith %}{% filter upper | trim %} a {% endfilter %}",
        "{% set a | upper %}x{% endset %}{{ a }} {%- raw %}{{ b }}{% endraw %}",
        "{% if m.c is defined %}a{% elif 1 < m.a <= 2 and 'a' in m %}b{% else %}c{% endif %}",
        "{{ rows | map(attribute='n') | sum }}{{ rows | sort(attribute='k') | join('+', attribute='k') }}",
        "{{ rows | selectattr('n', 'gt', 1) | list }}{{ range(5) | reject('odd') | map('string') | list }}",
        "{{ rows | groupby('k') | first | first }}{{ m | dictsort | last | first }}{{ [1, 1, 2] | unique | max }}",
        "{{ range(5) | batch(2, 0) | list }}{{ [1, 2] | reverse | list }}{{ (1, 'a') }}{{ m | length }}",
        "{{ s | title }}{{ s | trim | replace('-', '_') | center(9) }}{{ s | urlencode }}{{ m | urlencode }}",
        "{{ 'a\nb' | indent(2) }}{{ (s * 5) | truncate(9) }}{{ s.strip().split('-') }}{{ s[::-1] }}{{ '7'.zfill(3) }}",
        "{{ '%s %05.1f%%' % (s, 2) }}{{ '%(a)s' % m }}{{ '%d' | format(3) }}{{ '{:>4}{k}'.format(1, k=s) }}",
        "{{ 7 // 2 }}{{ 2 ** 8 }}{{ -7 % 3 }}{{ 2.567 | round(1) }}{{ '12' | int + 1 }}{{ 0 or 'a' }}{{ 1 ~ true }}",
        "{{ a | default(b) | default('c') }}{{ '' | d('e', true) }}{{ m.get('z', 4) }}{{ m | tojson }}",
    ],
)
def test_agrees_with_jinjas_own_evaluation(source):
    assert render_text(source, DATA) == jinja2.Template(source).render(DATA)


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("${#list[@]} {{ 1 }} {# a #}", "${#list[@]} 1 {# a #}"),
        ("no template\n", "no template\n"),
        ("{{ params.items }} {{ params.items() | length }}", "[1] 2"),
        ("{{ params.a.b | default('deep') }}", "deep"),
        ("{{ (logical_date + macros.dateutil.relativedelta.relativedelta(months=-1, day=1)) | ds }}", "2024-02-01"),
        ("{{ macros.datetime.strptime(ds, '%Y-%m-%d').year }}", "2024"),
    ],
)
def test_text(source, text):
    assert render_text(source, CONTEXT) == text


def test_dates_are_in_the_given_zone():
    names = date_names(WHEN, WHEN, WHEN, ZoneInfo("America/New_York"))
    text = render_text("{{ ds }} {{ ts_nodash_with_tz }} {{ logical_date.add(days=7) }}", names)
    assert text == "2024-03-04 20240304T212900-0500 2024-03-11 21:29:00-04:00"


def test_a_sole_expression_keeps_its_type():
    value = {"a": ["{{ params.limit }}", "n={{ params.limit }}", None], "b": "{{ {'at': logical_date, 1: (2,)} }}\n"}
    assert render_value(value, CONTEXT) == {"a": [3, "n=3", None], "b": {"at": "2024-03-05T02:29:00+00:00", "1": [2]}}


@pytest.mark.parametrize("expression", ["range(params.limit)", " {{ range(params.limit) }}\n", "[0,\n1, 2]"])
def test_expressions(expression):
    assert evaluate(expression, CONTEXT) == [0, 1, 2]


def test_the_context_is_read_only_where_the_template_asks():
    class Lazy(Mapping):
        def __getitem__(self, key):
            return self if key in ("tasks", "a") else {"output": 7}[key]

        def __len__(self):
            return 1

        def __iter__(self):
            raise AssertionError("walked")

    assert evaluate("[tasks.a.output, tasks['a'].get('output'), tasks.b | default(0)]", Lazy()) == [7, 7, 0]


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("params.limt", 'params has no "limt". Did you mean "limit"?'),
        ("next_ds", "Use data_interval_end | ds"),
        ("s + 1", "does not work on text and a number"),
        ("s > 1", "Cannot compare text with a number"),
        ("1 / 0", "division by zero"),
        ("logical_date.date", "Call it: date()"),
        ("ds()", "not a function"),
        ("logical_date.in_timezone('Mars')", "in_timezone() failed"),
        ("'nan' | float", "JSON has no number"),
        (r"['\ud800']", "surrogate"),
        ("1 2", "Syntax error on line 1"),
        ("{{ 1 }} > {{ 2 }}", "must be one expression"),
        (" ", "is empty"),
    ],
)
def test_errors_name_the_cause(expression, message):
    with pytest.raises(TemplateError) as error:
        evaluate(expression, CONTEXT)
    assert message in str(error.value)


@pytest.mark.parametrize(("value", "message"), [("a\0", "NUL"), ("\ud800", "surrogate")])
def test_values_that_no_process_can_receive(value, message):
    with pytest.raises(TemplateError, match=message):
        render_text("{{ x }}", {"x": value})
    assert render_text("{{ x | tojson }}", {"x": value}).isascii()


@pytest.fixture
def foreign_machine(monkeypatch):
    monkeypatch.setenv("TZ", "America/Denver")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


@pytest.mark.usefixtures("foreign_machine")
@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("logical_date.strftime('%s')", "1711810800"),
        ("logical_date.strftime(format='%%s %-s %%%s %H')", "%s 1711810800 %1711810800 00"),
        ("logical_date.in_timezone('UTC').strftime('%s')", "1711810800"),
        ("'{:%s}'.format(logical_date)", "1711810800"),
        ("macros.ds_format(ts, '%Y-%m-%dT%H:%M:%S%z', '%s')", "1711810800"),
        ("macros.ds_format(ds, '%Y-%m-%d', '%s')", "1711843200"),
        ("logical_date.date().strftime('%s')", "1711843200"),
        ("logical_date.naive().timestamp() | int", "1711843200"),
        ("logical_date.naive().int_timestamp", "1711843200"),
        ("logical_date.naive().format('X')", "1711843200"),
        ("macros.datetime(2024, 3, 31).timestamp() | int", "1711843200"),
    ],
)
def test_no_date_depends_on_the_machines_zone(expression, expected):
    midnight = datetime(2024, 3, 30, 15, tzinfo=UTC)
    names = date_names(midnight, midnight, midnight, ZoneInfo("Asia/Tokyo"))
    assert render_text(f"{{{{ {expression} }}}}", names) == expected


def test_the_machines_zone_cannot_be_named():
    with pytest.raises(TemplateError, match="from machine to machine"):
        render_text("{{ logical_date.in_timezone('local') }}", CONTEXT)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("logical_date - macros.timedelta(days=1)", "03-31T00:00"),
        ("logical_date.replace(day=1) - macros.timedelta(weeks=1)", "03-25T00:00"),
        ("macros.timedelta(days=-1) + logical_date", "03-31T00:00"),
        ("logical_date.start_of('month') + macros.timedelta(days=1) * -2", "03-30T00:00"),
        ("logical_date - macros.dateutil.relativedelta.relativedelta(days=1)", "03-31T00:00"),
        ("logical_date.subtract(days=1)", "03-31T00:00"),
        ("logical_date.subtract(hours=24)", "03-30T23:00"),
        ("logical_date - macros.timedelta(hours=23)", "03-31T00:00"),
    ],
)
def test_whole_days_follow_the_workflows_clock(expression, expected):
    midnight = datetime(2024, 3, 31, 22, tzinfo=UTC)
    names = date_names(midnight, midnight, midnight, ZoneInfo("Europe/Berlin"))
    assert render_text(f"{{{{ ({expression}) | ts }}}}", names).startswith(f"2024-{expected}")
