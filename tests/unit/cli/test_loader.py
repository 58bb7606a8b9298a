"""The expected values are what kubectl 1.34 makes of the same text; tests/e2e/test_cli.py compares the two."""

import io
import json

import pytest

from tidemill.api.limits import MAX_FILE_BYTES
from tidemill.manifests import loader


def load(text):
    return loader.load(io.BytesIO(text if isinstance(text, bytes) else text.encode()))


def bodies(text):
    return [document.body for document in load(text).documents]


@pytest.mark.parametrize(
    ("written", "value"),
    [
        *[(word, True) for word in ("y", "Y", "yes", "On", "TRUE")],
        *[(word, False) for word in ("n", "NO", "off")],
        *[(word, None) for word in ("", "~", "Null")],
        *[(word, word) for word in ("yEs", "2024-03-05", "2024-03-05T20:29:00Z", "20:29", "1e999", "=", "1.2.3")],
        *[("1e3", 1000), ("1.0", 1), ("1.10", 1.1), (".5", 0.5), ("1_000", 1000), ("+7", 7)],
        *[("010", 8), ("08", 8), ("0o17", 15), ("0x1F", 31), ("0b11", 3), ("99999999999999999999", 1e20)],
        *[("'yes'", "yes"), ("!!str 1", "1"), ("!!int '1'", 1), ("!!binary aGk=", "hi"), ("|\n  a", "a\n")],
    ],
)
def test_scalars(written, value):
    [body] = bodies(f"key: {written}")
    assert (body["key"], type(body["key"])) == (value, type(value))


def test_keys_become_text():
    assert bodies("{on: a, 010: b, 1.5: c, n: d}") == [{"true": "a", "8": "b", "1.5": "c", "false": "d"}]


def test_the_last_duplicate_wins_with_a_remark():
    documents, remarks = load("a: 1\nb: 2\na: 3\n")
    assert documents[0].body == {"a": 3, "b": 2}
    assert remarks == [(3, '"a" is also on line 1; kubectl keeps only the last')]


def test_merges_apply_in_the_order_written():
    [document], remarks = load("p: &p {a: 1, b: 1}\nq: &q {a: 2, c: 2}\nr: {<<: [*p, *q], b: 3}\ns: {a: 4, <<: *p}")
    assert document.body["r"] == {"a": 1, "b": 3, "c": 2}
    assert document.body["s"] == {"a": 1, "b": 1}
    assert [remark.line for remark in remarks] == [4]
    assert document.line_of(("r", "c")) == 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_files_as_people_save_them(encoding, newline):
    text = "---\n# nothing\n--- # here\na:\n  - x\n  - b: |\n      é\n      ü\n---\n"
    [document] = load(text.replace("\n", newline).encode(encoding)).documents
    assert document.body == {"a": ["x", {"b": "é\nü\n"}]}
    assert [document.line_of(path) for path in [(), ("a", 1, "b"), ("a", 0, "absent")]] == [4, 6, 5]


def test_json_streams_and_lists():
    first, second = {"a": "😀", "b": "\\ud83d\\ude00"}, {"kind": "List", "items": [{"c": 1}, {"d": "yes"}]}
    documents = load(json.dumps(first) + "\n" + json.dumps(second, indent="\t")).documents
    assert [(each.body, each.line) for each in documents] == [(first, 1), ({"c": 1}, 5), ({"d": "yes"}, 8)]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))
TOWER = "a0: &a0 []\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 200))


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        pytest.param(BOMB, 19, "aliases written out", id="bomb"),
        pytest.param(TOWER, 100, "deeper than", id="deep through aliases"),
        pytest.param("[" * 200, 1, "deeper than", id="deep"),
        pytest.param('{"a":' * 100_000, 1, "deeper than", id="deep JSON"),
        pytest.param("#" * (MAX_FILE_BYTES + 1), 1, "16 MiB", id="huge"),
        ("a: &a [*a]", 1, "no complete &a"),
        ("a: 1\n---\nb:\n\tc: 1", 4, "not tabs"),
        ("a: 1\nb: {{ ds }}", 2, "in quotes"),
        ("a: echo b: c", 1, "quote text"),
        ("a: 1\n--- b: 2", 2, "only a comment"),
        ("a: .inf", 1, "cannot store"),
        ("~: 1", 1, "as null"),
        ("a: 1\nb: \x1b", 2, "control characters"),
        ("a: 1\nb: é".encode("latin-1"), 2, "UTF-8"),
    ],
)
def test_refusals_name_the_line_and_the_cause(text, line, cause):
    with pytest.raises(loader.Unreadable, match=cause) as refusal:
        load(text)
    assert refusal.value.line == line
