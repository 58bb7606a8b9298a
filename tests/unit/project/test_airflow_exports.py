"""Airflow's exports as people save them, and keeping them out of a project's code."""

import base64
import json

import pytest

from tests.projects import write
from tidemill.airflow_import.exports import ExportError, Exports, read_exports
from tidemill.project.airflow.private_files import leave_out_exports
from tidemill.project.airflow.secrets import Secrets
from tidemill.project.code import pack
from tidemill.project.project import Project
from tidemill.project.tree import walk

FIELDS = {"conn_type": "postgres", "host": "db", "password": "pä=ss:#1", "port": 5432, "extra": '{"a": 1}'}
AS_JSON = json.dumps(FIELDS, sort_keys=True)
SAVED = {
    "plain": str.encode,
    "CRLF and BOM": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
}


def saved(tmp_path, text, encode=str.encode):
    (file := tmp_path / "export").write_bytes(encode(text))
    return [file]


@pytest.mark.parametrize("how", SAVED)
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (json.dumps({"My.db": FIELDS | {"login": None}}, indent=2), AS_JSON),
        (
            "My.db:\n  conn_type: postgres\n  host: db\n  password: 'pä=ss:#1'\n  port: '5432'\n  extra: {a: 1}\n",
            AS_JSON,
        ),
        (f"# exported\n\nMy.db={json.dumps(FIELDS)}\n", AS_JSON),
        ("My.db=postgres://ann:p%40@db/x?a=b\n", "postgres://ann:p%40@db/x?a=b"),
        ("My.db: postgres://db/x?a=b\n", "postgres://db/x?a=b"),
        ('{"My.db": {"uri": "aws://"}}', "aws://"),
    ],
)
def test_connections_in_each_format(tmp_path, how, text, expected):
    assert read_exports((), saved(tmp_path, text, SAVED[how])).connections == {"My.db": expected}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", {}),
        ('{"a b": "x", "n": 3, "on": true}', {"a b": "x", "n": "3", "on": "true"}),
        ('{"a": {"value": 1}}', {"a": '{\n  "value": 1\n}'}),
        ('{"a": {"value": "x", "description": null}}', {"a": "x"}),
        ('a="x"\nb=1=2\n', {"a": '"x"', "b": "1=2"}),
        ("UID=5\nexport AIRFLOW_VAR_ENV='prod'\nAIRFLOW_CONN_DB=fs://\n", {"AIRFLOW_VAR_ENV": "prod"}),
    ],
)
def test_variables_are_the_text_that_airflow_would_store(tmp_path, text, expected):
    assert read_exports(saved(tmp_path, text)).variables == expected


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"db": {\n"password": hunter2}}', "export:2: this is not valid JSON"),
        ("db:\n  password: hunter2: [\n", "export:2: this is not valid YAML"),
        ("db=fs://\nhunter2\n", "export:2: this line should be NAME=VALUE"),
        ("db=fs://hunter2\ndb=fs://\n", "export:2: db is given twice"),
        ('[{"password": "hunter2"}]', "should map names to values"),
        ('{"db": "hunter2"}', "db is no connection"),
        ('{"db": {"pasword": "hunter2"}}', "db has pasword, but"),
        ('{"db": {"port": "hunter2"}}', "db has a port that is no number"),
    ],
)
def test_an_error_names_the_place_and_no_value(tmp_path, text, said):
    with pytest.raises(ExportError, match=said) as caught:
        read_exports((), saved(tmp_path, text))
    assert "hunter2" not in str(caught.value)


def test_more_than_a_secret_holds_is_refused():
    with pytest.raises(ExportError, match="Its largest entry is big"):
        Exports({"small": "x", "big": "x" * 2**20}).secrets()


def test_a_message_loses_each_part_of_a_value():
    exports = Exports({"settings": '{"token": "tok-1234"}'}, {"db": "postgres://ann:p%40ss-word@db/x?key=k-5678"})
    assert exports.hide("tok-1234, p@ss-word and k-5678 at db") == "***, *** and *** at db"


def test_entries_are_added_to_those_that_the_namespace_has():
    live = Exports({"kept": "1", "same": "2", "changed": "3"}, {"db": "fs://"}).secrets()
    secrets = Secrets(live, Exports({"same": "2", "changed": "hunter2", "new": "5"}, {"db": "fs://"}))
    assert [(str(each), each.action, each.reason) for each in secrets.changes] == [
        ("Secret airflow-variables", "changed", "changed, new")
    ]
    stored = base64.b64decode(secrets.exports.secrets()[0]["data"]["variables.json"])
    assert json.loads(stored) == {"kept": "1", "same": "2", "changed": "hunter2", "new": "5"}


def test_the_code_has_no_export_and_none_of_airflows_own_files(tmp_path):
    known = Exports({"env": "prod", "bucket": "lake", "token": "t"}, {"db": "fs://", "web": "http://ann:pw@web"})
    needed = {
        "dags/shop/variables.json": '{"region": "eu"}',
        "dags/shop/settings.json": '{"env": "prod", "retries": 3, "owner": "ann"}',
        "dags/sql/a.sql": "SELECT 1",
    }
    private = {
        "given.txt": "x=1",
        "staging_variables.json": '{"never": "given"}',
        "dags/copy.json": '{"env": "prod", "bucket": "old", "token": "old"}',
        "dags/shop/variables.staging.yaml": "env: staging\nbucket: b\ntoken: u\n",
        "dags/uris": "db=fs://\nweb=http://bob:other@web\n",
        "dags/unknown.yaml": "other:\n  conn_type: http\n  password: pw\n",
        **dict.fromkeys(("airflow.cfg", "airflow.db", "airflow_settings.yaml", "webserver_config.py"), "x"),
    }
    root = write(tmp_path / "home", needed | private)
    tree = walk(Project.at(root))
    leave_out_exports(tree, [root / "given.txt"], known, [root / "dags"])
    code = pack(tree)
    assert (code.names, code.left_out.keys()) == (needed.keys(), private.keys())
