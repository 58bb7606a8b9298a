from datetime import UTC, datetime

import pytest

from tidemill.engine.cluster.observed import Exit
from tidemill.engine.common.value_fields import output_fields
from tidemill.engine.jobs.output import read_output


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("", None),
        ("null\n", None),
        ("\n", ""),
        ("42\n", 42),
        ('"42"', "42"),
        ("false", False),
        ('{"rows": [1, 2.5, null]}\r\n', {"rows": [1, 2.5, None]}),
        ("two\nlines\n\n", "two\nlines\n"),
        ("007\n", "007"),
        ("NaN", "NaN"),
        ("1e999", "1e999"),
        ("9223372036854775807", 2**63 - 1),
        ("12345678901234567890123\n", "12345678901234567890123"),
        ('{"id": 9223372036854775808}', '{"id": 9223372036854775808}'),
        pytest.param("[" * 100 + "]" * 100, "[" * 100 + "]" * 100, id="deep"),
        pytest.param("[" * 2000 + "]" * 2000, "[" * 2000 + "]" * 2000, id="very deep"),
    ],
)
def test_json_or_else_text(text, value):
    parsed = output_fields(text).get("output")
    assert (parsed, type(parsed)) == (value, type(value))


def test_a_cut_output_fails_the_task_without_a_retry():
    verdict = read_output(Exit(0, "Completed", "x" * 4096, datetime(2024, 3, 5, tzinfo=UTC), cut=True))
    assert (verdict.outcome, verdict.reason, verdict.final, verdict.output) == ("Failed", "OutputTooLarge", True, None)


def test_an_output_that_the_kubelet_could_not_decode_fails_the_task():
    verdict = read_output(Exit(0, "Completed", "caf\ufffd", datetime(2024, 3, 5, tzinfo=UTC), cut=False))
    assert (verdict.outcome, verdict.reason) == ("Failed", "OutputNotText")
