"""What a Python function returns arrives as it left, and prints sensibly for other readers."""

import copy
import enum
import pickle
import sys
from collections import OrderedDict, namedtuple
from dataclasses import asdict, dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from pathlib import Path, PurePosixPath
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from tidemill.api.reencoding import reencoded
from tidemill.engine.common.value_fields import output_fields, output_in
from tidemill.engine.template import render_text
from tidemill.runner.python_values import CannotTravel, decode, encode

Point = namedtuple("Point", "x y")


@dataclass(frozen=True)
class Row:
    n: int
    at: date


class Colour(enum.Enum):
    RED = "red"


def read(source, text):
    return render_text(source, {"out": output_in(reencoded(output_fields(text)))})


def passed_on(value):
    return decode(read("{{ out | topython }}", encode(value)))


@pytest.mark.parametrize(
    ("value", "printed"),
    [
        (Decimal("19.90"), "19.90"),
        (Decimal("123456789012345678901234.000000000000000001"), "123456789012345678901234.000000000000000001"),
        (Decimal(5), "5"),
        (Decimal("-0"), "-0"),
        (Decimal("1E+999"), "1E+999"),
        (Decimal("NaN"), "NaN"),
        (date(2024, 3, 5), "2024-03-05"),
        (datetime.fromisoformat("2024-03-05T06:07"), "2024-03-05T06:07:00"),
        (datetime(2024, 3, 5, 6, 7, 8, 90, UTC), "2024-03-05T06:07:08.000090+00:00"),
        (datetime(2024, 3, 5, tzinfo=timezone(-timedelta(minutes=30))), "2024-03-05T00:00:00-00:30"),
        (datetime(2024, 10, 27, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Paris")), "2024-10-27T02:30:00+01:00"),
        (time(6, 7), "06:07:00"),
        (timedelta(days=-1, microseconds=500_000), "-86399.5"),
        (UUID(int=1), "00000000-0000-0000-0000-000000000001"),
        (Path("/x"), "/x"),
        (PurePosixPath("a/b"), "a/b"),
        (b"ab", "YWI="),
        ([bytearray()], '[""]'),
        ((1, "a"), '[1,"a"]'),
        ({2, 10, 1}, "[1,2,10]"),
        (frozenset({(1, 2)}), "[[1,2]]"),
        ({2024: "a", None: 2.0, date(2024, 3, 5): 0}, '{"2024":"a","null":2.0,"2024-03-05":0}'),
        ({"z": 2.0, "a": float("nan")}, '{"z":2.0,"a":"NaN"}'),
        (float("-inf"), "-Infinity"),
        ({"hash": 2**63 + 5}, '{"hash":9223372036854775813}'),
        (2**1100, hex(2**1100)),
        (Fraction(1, 3), "1/3"),
        (1 + 2j, "(1+2j)"),
        ("1.10", "1.10"),
        ({"name": "caf\ufffd"}, '{"name":"caf\\ufffd"}'),
        ({"about": "__tidemill__"}, '{"about":"__tidemill__"}'),
        (Row(1, date(2024, 3, 5)), '{"n":1,"at":"2024-03-05"}'),
        (Point(1, 2), "[1,2]"),
        (Colour.RED, "red"),
        (np.int64(3), "3"),
        (np.uint64(2**64 - 1), "18446744073709551615"),
        (np.float32(0.1), "0.1"),
        (np.float64("nan"), "NaN"),
        (np.bool_(False), "false"),
        (np.datetime64("2024-03-05T06:07:08.123456789"), "2024-03-05T06:07:08.123456789"),
        (np.array([[1.0, np.inf]]), '[[1.0,"Infinity"]]'),
    ],
    ids=lambda each: repr(each)[:40],
)
def test_a_value_arrives_as_it_left(value, printed):
    arrived = passed_on(value)
    assert (type(arrived), repr(arrived)) == (type(value), repr(value))
    assert read("{{ out }}", encode(value)) == printed


def test_templates_work_on_what_others_see():
    text = encode({"sum": Decimal("19.90"), "day": date(2024, 3, 5), "years": {2024: (1, 2)}, "ok": np.bool_(False)})
    source = "{{ out.sum > 19 }} {{ out.day[:4] }} {{ out.years[2024] | last }} {{ not out.ok }} {{ out.day | tojson }}"
    assert read(source, text) == 'True 2024 2 True "2024-03-05"'
    assert output_fields(text)["output"] == {"sum": 19.9, "day": "2024-03-05", "years": {"2024": [1, 2]}, "ok": False}


def test_a_class_that_the_reader_lacks_has_a_stand_in():
    @dataclass(frozen=True)
    class Local:
        n: int

    first, second, pair = passed_on([Local(1), Local(1), namedtuple("Pair", "a b")(1, 2)])
    assert (type(first).__name__, asdict(first), len({first, second}), pair.b) == ("Local", {"n": 1}, 1, 2)
    assert type(passed_on(OrderedDict(a=1))) is dict


@pytest.mark.parametrize(("module", "name"), [("this", "s"), ("subprocess", "Popen"), ("os", "system")])
@pytest.mark.parametrize("kind", ["dataclass", "enum"])
def test_a_value_imports_nothing_and_calls_nothing(kind, module, name):
    arrived = decode(f'{{"__tidemill__": ["{kind}", "{module}", "{name}", false], "value": {{"args": "true"}}}}')
    assert (arrived if kind == "enum" else asdict(arrived)) == {"args": "true"}
    assert "this" not in sys.modules


@pytest.mark.parametrize("text", ["1.10", "4512e10"])
def test_a_number_from_a_script_prints_as_it_was_written(text):
    number = decode(read("{{ out | topython }}", text))
    assert (number, str(number), f"{number}", encode([number])) == (float(text), text, text, f"[{text}]")
    assert pickle.loads(pickle.dumps(number)) == copy.deepcopy(number) == number


def holding_itself():
    loop = []
    loop.append(loop)
    return loop


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"rows": [1, {"file": object()}]}, r"result\['rows'\]\[1\]\['file'\] is of the type builtins.object"),
        (Row(1, range(3)), r"result\['at'\] is of the type builtins.range"),
        ({"a": {len: 1}}, r"a key of result\['a'\].* is of the type builtins.builtin_function"),
        ({"a": {1: 0, "1": 0}}, r"result\['a'\] has keys that JSON cannot tell apart"),
        ({"__tidemill__": ["set"], "value": []}, "result has keys"),
        (["\ud800"], r"result\[0\] is text with half of a surrogate pair"),
        (np.array([object()]), "result is of the type numpy.ndarray"),
        (holding_itself(), "is nested more than 32 deep, or holds itself"),
    ],
)
def test_what_cannot_travel_is_named(value, message):
    with pytest.raises(CannotTravel, match=message):
        encode(value)


def test_the_deepest_value_is_not_turned_into_text():
    value = Decimal("1.10")
    for _ in range(32):
        value = (value,)
    assert passed_on(value) == value
