import json
from datetime import timedelta

import pytest

from tidemill.api.sensor import Wait
from tidemill.engine.jobs.check_command import (
    check_connection,
    check_interval,
    check_launch,
    check_problems,
    check_templates,
)
from tidemill.engine.template import TemplateError


def sql(query, parameters=None):
    return {"sql": {"connection": "db", "query": query, "parameters": parameters}}


def settings(wait, value):
    wait = Wait.model_validate(wait)
    assert not list(check_problems(wait))
    return json.loads(check_launch(wait, {"v": value}).env["TIDEMILL_CHECK"])["settings"]


@pytest.mark.parametrize(
    ("url", "value", "expected"),
    [
        ("http://h/a/{{ v }}?q={{ v }}", "x/y?z&#", "http://h/a/x%2Fy%3Fz%26%23?q=x%2Fy%3Fz%26%23"),
        ("{{ v }}", "https://h/a?b=c", "https://h/a?b=c"),
        ("{{ v | raw }}/a", "https://h/b", "https://h/b/a"),
        ("https://{{ v }}.h/a", "eu-1", "https://eu-1.h/a"),
    ],
)
def test_a_value_keeps_a_urls_structure(url, value, expected):
    assert settings({"http": {"url": url}}, value)["url"] == expected


@pytest.mark.parametrize(
    ("wait", "value", "cause"),
    [
        ({"http": {"url": "https://{{ v }}.h/"}}, "other/", "host or bucket"),
        ({"http": {"url": "https://h/a/{{ v }}/b"}}, "..", "lead elsewhere"),
        ({"http": {"url": "{{ v }}"}}, "ftp://h", "must start with http"),
        ({"object": {"url": "s3://{{ v }}/a"}}, "b/c", "host or bucket"),
        (sql("select 1 in ({{ v }})"), [], "empty list"),
    ],
)
def test_a_value_that_cannot_stay_text_is_refused(wait, value, cause):
    with pytest.raises(TemplateError, match=cause):
        settings(wait, value)


@pytest.mark.parametrize(
    ("wait", "query", "values"),
    [
        (sql("a = {{ v }} and b = '{{ v }}'"), "a = ? and b = ?", [5, "5"]),
        (sql("a like 'it''s {{ v }}%' -- {{ v }} isn't"), "a like ?  ", ["it's 5%"]),
        (sql("a::v = :v and b = %(v)s and c = ':v'", {"v": "{{ v }}"}), "a::v = ? and b = ? and c = ':v'", [5, 5]),
        (sql("a % 2 = %s and b like '%s'", [1]), "a % 2 = ? and b like '%s'", [1]),
        (sql("from t{{ v | raw }} where a in ({{ [v, 6] }})"), "from t5 where a in (?,?)", [5, 6]),
        (sql("extract(day from {{ v }}) at time zone '{{ v }}'"), "extract(day from ?) at time zone ?", [5, "5"]),
    ],
)
def test_values_are_taken_out_of_a_query(wait, query, values):
    found = settings(wait, 5)
    assert ("?".join(found["parts"]), found["values"]) == (query, values)


@pytest.mark.parametrize(
    ("wait", "expected"),
    [
        ({"file": {"path": "data/x"}}, "file.path: should start with /"),
        ({"object": {"url": "ftp://b/{{ ds }}"}}, "object.url: The URL must start with s3://"),
        ({"http": {}}, "http: needs a url"),
        ({"http": {"url": "/health"}}, "http.url: The URL must start with http://"),
        ({"http": {"url": "{{ vars.api }}/health"}}, "add | raw"),
        (sql("select 1", "x"), "sql.parameters: should be a map"),
        (sql("select 1 from {{ t }}"), "add | raw"),
        (sql("select 1 from t_{{ ds_nodash }}"), "add | raw"),
        (sql('select "{{ c }}"'), "Use '…' for text"),
        (sql("select date '{{ ds }}'"), "CAST("),
        (sql("select %(a)s", {}), 'has no "a"'),
        (sql("select %s, %s", [1]), "has 2 of %s"),
    ],
)
def test_problems_show_before_any_run(wait, expected):
    [problem] = check_problems(Wait.model_validate(wait))
    assert expected in str(problem)


def test_templates_and_connection():
    wait = Wait.model_validate(sql("q", {"a": ["{{ ds }}", 1]}))
    assert [path for path, _, _ in check_templates(wait)] == [("sql", "query"), ("sql", "parameters", "a", 0)]
    assert check_connection(wait) == "db"


def test_the_interval_grows_unless_it_is_given():
    growing, given = Wait.model_validate({"shell": "x"}), Wait.model_validate({"shell": "x", "interval": "2s"})
    assert [check_interval(growing, done).seconds for done in (1, 2, 6, 9999)] == [15, 30, 300, 300]
    assert check_interval(given, 9) == timedelta(seconds=2)
