from datetime import UTC, datetime

import pytest

from tidemill.api.workflow import Param
from tidemill.engine.common.problems import Invalid
from tidemill.engine.task.table import TaskRef
from tidemill.ui import forms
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
        ({"default": 5}, "", {}),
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


@pytest.mark.parametrize(("text", "fault"), [("", "is required"), ("1.5", "should be of type integer")])
def test_a_bad_field_is_named(text, fault):
    with pytest.raises(Invalid, match=f"params.p: {fault}"):
        forms.read({"p": Param(type="integer")}, {"p": text})


def test_log_lines_are_made_readable():
    batch = Batch()
    batch.add(b"\x1b[31mred\x1b[0m\r\n\n10%\r100%\n\xff\n" + b"x" * 4005)
    assert batch.take()["lines"] == ["red", "", "100%", "\ufffd", "x" * 4000 + " … 5 more characters"]


def test_of_a_flood_only_the_last_matches_are_kept():
    batch = Batch("ODD")
    batch.add("".join(f"{n} {'odd' if n % 2 else 'even'}\n" for n in range(10_000)).encode())
    lines = batch.take()["lines"]
    assert (len(lines), lines[-2:]) == (TAIL_LINES, ["9997 odd", "9999 odd"])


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
