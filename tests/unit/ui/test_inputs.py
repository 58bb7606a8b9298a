from datetime import UTC, datetime

import pytest

from tidemill.api.workflow import Param
from tidemill.engine.common.problems import Invalid
from tidemill.engine.task.table import TaskRef
from tidemill.ui import forms
from tidemill.ui.log_lines import Sieve
from tidemill.ui.log_link import LogLink
from tidemill.ui.logs import TAIL_LINES, Batch


@pytest.mark.parametrize(
    ("param", "text", "given"),
    [
        ({"type": "integer"}, "12", {"p": 12}),
        ({"type": "string"}, "012", {"p": "012"}),
        ({"default": False}, "true", {"p": True}),
        ({"type": "array", "default": []}, '[1, "a"]', {"p": [1, "a"]}),
        ({"enum": ["all", 7]}, "7", {"p": 7}),
        ({"default": "x"}, "", {"p": ""}),
        ({"default": [1]}, "", {"p": []}),
        ({"default": "a\r\nb"}, "a\nb", {}),
        ({"default": 5}, "12345678901234567890", {"p": "12345678901234567890"}),
        ({"default": 0.5}, "1700000000.123456789", {"p": "1700000000.123456789"}),
        ({"type": "number"}, " 19.90", {"p": 19.9}),
        ({"default": None}, "", {}),
    ],
)
def test_a_field_is_read_by_its_type(param, text, given):
    assert forms.read({"p": Param.model_validate(param)}, {"p": text}) == given


@pytest.mark.parametrize("default", ["a\nb", 1.5, True, None, [1], {"k": "é"}])
def test_an_untouched_form_sets_nothing(default):
    declared = {"p": Param(default=default)}
    assert forms.read(declared, {each["name"]: each["text"] for each in forms.fields(declared, {})}) == {}


@pytest.mark.parametrize(
    ("param", "text", "fault"),
    [
        ({"type": "integer"}, "", "is required"),
        ({"type": "integer"}, "1.5", "should be of type integer"),
        ({"default": 5}, "", "needs a value; its default is 5"),
        ({"type": "array"}, "a, b", "should be of type array, written as JSON"),
        ({"type": "integer"}, "18446744073709551615", "18446744073709551615 has more digits"),
        ({"default": []}, '[{"id": 18446744073709551615}]', "18446744073709551615 has more digits"),
    ],
)
def test_a_bad_field_is_named(param, text, fault):
    with pytest.raises(Invalid, match=f"params.p: {fault}"):
        forms.read({"p": Param.model_validate(param)}, {"p": text})


def shown(sieve, *pieces):
    batch = Batch(sieve)
    for piece in pieces:
        batch.add(piece)
    return batch.take()["lines"]


def test_log_lines_are_made_readable():
    lines = shown(Sieve(), b"\x1b[31mred\x1b[0m\r\n\n10%\r100%\n\xff\n" + b"x" * 4005)
    assert [line["text"] for line in lines] == ["red", "", "100%", "\ufffd", "x" * 4000 + " … 5 more characters"]


def test_of_a_flood_only_the_last_matches_are_kept():
    lines = shown(Sieve("ODD"), "".join(f"{n} {'odd' if n % 2 else 'even'}\n" for n in range(10_000)).encode())
    assert (len(lines), lines[-1]["text"], lines[-1]["number"]) == (TAIL_LINES, "9999 odd", 10_000)


def test_a_match_has_its_neighbours_and_its_number_whatever_the_pieces():
    lines = shown(Sieve("hit"), b"1\n2 is huge", b" and goes on\n3\n4\n", b"x" * 9000 + b"hit\n6\n", b"7\n8\n")
    assert [(line["number"], "hit" in line["text"]) for line in lines] == [(at, at == 5) for at in range(3, 8)]


@pytest.mark.parametrize(
    ("level", "texts"),
    [
        ("bad", ["ERROR: x", "[error] x", "KeyError: 'a'", "Traceback (most recent", "3 errors", "level=error"]),
        ("bad", ['ERROR:  null value in column "a"', "error: 0 rows came", "worker-0 ERROR x", "ERROR None of them"]),
        (None, ['{"error": null, "a": 1}', "error=0 rows=5", "error: none", "done (0 error(s), 0 warning(s))"]),
        ("warn", ["WARNING: x", "DeprecationWarning: x"]),
        (None, ["0 errors", "no error", "0 error(s)", "error=0", '"error": null', "--on-error stop", "see error.log"]),
    ],
)
def test_only_a_line_that_reports_trouble_is_marked(level, texts):
    assert [line["level"] for line in shown(Sieve(), "\n".join(texts).encode())] == [level] * len(texts)


def test_the_log_link_leaves_other_braces():
    metadata = {"name": "r", "namespace": "n", "creationTimestamp": "1970-01-01T00:00:01Z"}
    template = LogLink('https://logs.example/?q={pod=~"{run}-{task}.*"}&i={index}&from={from}&to={to}')
    link = template.link(
        {"metadata": metadata, "spec": {"workflow": "w"}}, TaskRef("a", 0), 1, datetime.fromtimestamp(2, UTC)
    )
    assert link == 'https://logs.example/?q={pod=~"r-a.*"}&i=0&from=1000&to=62000'


@pytest.mark.parametrize(("template", "fault"), [("javascript:x", "must start with"), ("https://x/{taks}", "task")])
def test_a_bad_log_link_template_is_refused(template, fault):
    with pytest.raises(ValueError, match=fault):
        LogLink(template)
