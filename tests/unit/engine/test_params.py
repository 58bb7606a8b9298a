import re

import pytest

from tidemill.api.workflow import Param
from tidemill.engine.common.problems import Invalid
from tidemill.engine.plan.params import resolve


def resolved(declaration, **given):
    return resolve({"table": Param.model_validate(declaration)}, given)["table"]


@pytest.mark.parametrize(
    ("declaration", "given", "value"),
    [
        ({"default": "eu"}, {}, "eu"),
        ({"default": 5}, {"table": 0}, 0),
        ({"default": None, "type": "string", "enum": ["a"], "pattern": "a"}, {}, None),
        ({"default": None, "type": "string"}, {"table": None}, None),
        ({"optional": True, "type": "string", "enum": ["a"]}, {}, None),
        ({"optional": True, "type": "string"}, {"table": None}, None),
        ({}, {"table": [{"any": "value"}]}, [{"any": "value"}]),
        ({"type": "number"}, {"table": 3}, 3),
        ({"pattern": "eu"}, {"table": "in_eu_1"}, "in_eu_1"),
    ],
)
def test_accepted(declaration, given, value):
    assert resolved(declaration, **given) == value


@pytest.mark.parametrize(
    ("declaration", "given", "message"),
    [
        ({}, {}, "spec.params.table: is required"),
        ({"default": 1}, {"Tabel": 1}, 'spec.params.Tabel: the workflow has no such parameter. Did you mean "table"?'),
        ({"type": "integer"}, {"table": "3"}, 'should be of type integer, not "3"'),
        ({"type": "integer"}, {"table": True}, "should be of type integer, not true"),
        ({"type": "integer"}, {"table": 2.5}, "should be of type integer, not 2.5"),
        ({"type": "string", "default": "eu"}, {"table": None}, "should be of type string, not null"),
        ({"enum": [0, 1]}, {"table": True}, "should be one of [0,1], not true"),
        ({"pattern": "^[a-z]+$"}, {"table": "eu\n"}, "should be text that matches ^[a-z]+$"),
        ({"pattern": "1"}, {"table": 1}, "should be text"),
        ({"pattern": "^(a+)+$"}, {"table": "a" * 5000 + "!"}, "should be text that matches"),
        ({}, {"table": "é" * 50_000}, "the limit is 100,000"),
    ],
)
def test_refused(declaration, given, message):
    with pytest.raises(Invalid, match=re.escape(message)):
        resolved(declaration, **given)
