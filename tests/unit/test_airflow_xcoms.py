"""Which XComs an `airflow` task keeps in its output, and so in the run's status."""

import json
from functools import reduce
from types import SimpleNamespace

import pytest

from tidemill.engine.common.value_fields import output_fields
from tidemill.runner.airflow import server
from tidemill.runner.airflow.xcoms import XComs


@pytest.fixture(autouse=True)
def uploads(monkeypatch):
    sent = []
    monkeypatch.setattr(server, "keep_xcoms", lambda _, texts: sent.append(sorted(texts)))
    return sent


def redact(text):
    return text.replace('pass"word', "***")


def output_of(map_index=-1, by_callback=(), **pushed):
    xcoms = XComs(SimpleNamespace(task_id="own", map_index=map_index, settings={"files": "/files"}))
    for key, value in pushed.items():
        xcoms.push("own", key, value)
    xcoms.keep_files(redact)
    for key, value in by_callback:
        xcoms.push("own", key, value)
    return xcoms.output(redact)


@pytest.mark.parametrize(
    "value",
    [
        pytest.param([float("nan")], id="NaN"),
        pytest.param(float("inf"), id="infinite"),
        pytest.param({"id": 2**64}, id="huge"),
        pytest.param("\ud800", id="half a character"),
        pytest.param("\0", id="NUL"),
        pytest.param(reduce(lambda inner, _: [inner], range(200), []), id="deep"),
        pytest.param("x" * 70_000, id="large"),
        pytest.param({"url": 'db://me:pass"word@host'}, id="secret"),
        pytest.param({'pass"word': 1}, id="secret in a key"),
    ],
)
def test_what_a_status_cannot_hold_leaves_the_rest_readable(value):
    assert output_fields(output_of(odd=value, plain=1))["output"] == {"plain": 1, "$files": ["odd"]}


def test_an_instance_of_a_mapped_task_has_less_room():
    assert json.loads(output_of(text="x" * 5000)) == {"text": "x" * 5000}
    assert json.loads(output_of(map_index=0, text="x" * 5000)) == {"$files": ["text"]}


def test_what_a_callback_pushes_needs_no_second_upload_and_displaces_nothing(uploads, capsys):
    large, fitting = "x" * 5000, "x" * 4000
    later = {"small": 1, "too much": "x" * 1000, "shrunk": 2, "changed": large + "y"}
    output = output_of(0, later.items(), own=fitting, kept=large, shrunk=large, changed=large)
    assert json.loads(output) == {"own": fitting, "small": 1, "shrunk": 2, "$files": ["kept"]}
    assert uploads == [["changed", "kept", "shrunk"]]
    assert capsys.readouterr().out.count("is not kept") == 2


def test_a_task_cannot_forge_a_skip():
    with pytest.raises(ValueError, match=r"keeps the XCom key \$skipped"):
        output_of(**{"$skipped": ["other"]})
