import re
from types import SimpleNamespace

import pytest

from tests.e2e.servers import LOOPBACK, PASSWORD, mysql_server, postgres_server
from tidemill.engine.jobs.output import read_output


@pytest.fixture(scope="module", params=[postgres_server, mysql_server])
def database(request):
    with request.param(LOOPBACK) as server:
        server.execute("CREATE TABLE loads (day date, name varchar(40), n int)")
        server.execute("INSERT INTO loads VALUES ('2024-03-05', 'o''neil 100%', 3)")
        yield server


@pytest.fixture
def ask(check, database):
    def ask(query, parameters=None, url=database.url):
        wait = {"sql": {"connection": "db", "query": query, "parameters": parameters}}
        return check(wait, {"URL": url}, name="o'neil", odd="x\\' OR '1'='1", n=3)

    return ask


def test_values_are_bound(ask):
    query = """SELECT count(*) FROM loads WHERE day = {{ ds }} AND day = '{{ ds }}' AND day = CAST(:day AS date)
        AND name LIKE '{{ name }}%' AND name LIKE '%0%' AND n % 2 = 1 AND n IN ({{ [n, 4] }}) LIMIT {{ n }};\n"""
    assert ask(query, {"day": "{{ ds }}"}).yes == {"value": 1}
    assert ask("SELECT count(*) FROM loads WHERE name = '{{ odd }}'").not_yet == "the query gave 0"


def test_a_value_beside_a_wildcard_is_no_wildcard(ask):
    query = "SELECT count(*) FROM loads WHERE name LIKE "
    assert ask(query + """'{{ "o_neil" }}%'""").not_yet
    assert ask(query + """'%{{ "100%" }}'""").yes
    assert ask(query + """'{{ "o_neil%" }}'""").yes


def test_a_large_value_travels_in_the_log(start, database, tmp_path):
    wait = {"sql": {"connection": "db", "query": "SELECT repeat('é', 9000)"}}
    log = start(wait, {"URL": database.url}).communicate(timeout=120)[0]
    ended = SimpleNamespace(message=(tmp_path / "message").read_text())
    assert read_output(ended, log.encode()).output == {"value": "é" * 9000}


def test_each_dialects_own_dates_work(ask, database):
    if database.url.startswith("postgres"):
        query = "SELECT '{{ ds }}'::date + '{{ n }} days'::interval = '2024-03-08'::date"
    else:
        query = "SELECT {{ ds }} + INTERVAL {{ n }} DAY = DATE '2024-03-08'"
    assert ask(query).yes == {"value": True}


def test_what_counts_as_true(ask):
    assert ask("SELECT n FROM loads WHERE n = %s", [9]).not_yet == "the query gave no row"
    assert ask("SELECT NULL").not_yet == "the query gave NULL"
    assert ask("SELECT day FROM loads UNION ALL SELECT day FROM loads").yes == {"value": "2024-03-05"}


def test_errors_and_outages(ask, database, down):
    assert "missing" in ask("SELECT 1 FROM missing").error
    assert re.search("(?i)read.only", ask("DELETE FROM loads").error)
    refused = ask("SELECT 1", url=database.url.replace(PASSWORD, f"x@{PASSWORD}"))
    assert re.search("authentication failed|Access denied", refused.error)
    assert "encoded" in ask("SELECT 1", url=database.url.replace(PASSWORD, f"{PASSWORD}/x")).error
    assert "is not available" in ask("SELECT 1", url=re.sub("@[^/]*", f"@{down}", database.url)).not_yet
