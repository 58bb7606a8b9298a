"""Return values through the runner as it travels in a Job."""

from tidemill.engine.common.value_fields import read_value

WRITER = """\
import collections, datetime, decimal, pathlib, tidemill_runner, uuid
at = datetime.datetime(2024, 3, 5, 6, 7, tzinfo=datetime.timezone(datetime.timedelta(hours=-3.5)))
value = [decimal.Decimal("19.90"), at, at.date(), uuid.UUID(int=1), {1}, {2: (b"a", 2.0)}, pathlib.Path("/x")]
value += [float("nan"), collections.namedtuple("Pair", "a b")(1, 2)]
print(repr(value))
tidemill_runner.finish(value)
"""


def test_values_go_from_one_process_to_the_next(run, python3):
    written = run(python=WRITER, tools=python3)
    reader = "import tidemill_runner\nprint(repr(tidemill_runner.argument('VALUE')))"
    context = {"out": read_value(written.verdict.output_text)}
    read = run(python=reader, env={"VALUE": "{{ out | topython }}"}, context=context, tools=python3)
    assert read.log == written.log
    assert "Decimal('19.90')" in read.log


def test_a_call_that_returns_what_cannot_travel_fails_with_its_place(run, python3):
    ended = run(call={"function": "builtins:object"}, tools=python3)
    assert ended.code == 1
    assert "result is of the type builtins.object" in ended.log.splitlines()[-1]
