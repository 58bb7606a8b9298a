"""Parameters as people type them."""

import json
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

import orjson

from tidemill.api.base import Json
from tidemill.api.reencoding import reencoded
from tidemill.api.workflow import Param
from tidemill.engine.common.problems import Invalid, Problem
from tidemill.engine.plan import params

_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
_EXAMPLES: dict[str | None, str] = {"array": '["a", "b"]', "object": '{"key": "value"}'}


def read_texts(declared: Mapping[str, Param], texts: Mapping[str, str]) -> Json:
    """The values that the texts spell, checked as the operator will check them. Raises `Invalid`."""
    given, faults = dict[str, Any](texts), dict[tuple[str | int, ...], str]()
    for name in filter(declared.__contains__, texts):
        try:
            given[name] = _typed(declared[name], texts[name])
        except ValueError as error:
            faults["spec", "params", name] = str(error)
    try:
        params.resolve(declared, given)
    except Invalid as invalid:
        faults = dict(invalid.problems) | faults
    if faults:
        raise Invalid(Problem(*each) for each in faults.items())
    return given


def takes_text(param: Param) -> bool:
    return param.type == "string" or (param.type is None and isinstance(_example(param), str | None))


def _example(param: Param) -> Any:
    return param.enum[0] if param.default is None and param.enum else param.default


def _typed(param: Param, text: str) -> Any:
    """Text that does not spell a value of the declared type stays text, for the check of types to refuse."""
    if text in (param.enum or ()):
        return text
    if choices := [each for each in param.enum or () if not isinstance(each, str) and params.as_json(each) == text]:
        return choices[0]
    if takes_text(param):
        return text
    if param.type == "boolean" or (param.type is None and isinstance(_example(param), bool)):
        return _BOOLEANS.get(text.lower(), text)
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError:
        if param.type in _EXAMPLES:
            raise ValueError(f"should be of type {param.type}, written as JSON: {_EXAMPLES[param.type]}") from None
        return text
    # The API server would round such a number, and the run would get another id than the one typed.
    if not (rounded := _rounded_numbers(text)):
        return value
    if param.type or isinstance(value, list | dict):
        raise ValueError(f"{rounded[0][:60]} has more digits than Kubernetes keeps of a number; pass it as text")
    return text


def _rounded_numbers(text: str) -> list[str]:
    numbers: list[str] = []
    with suppress(RecursionError):
        json.loads(text, parse_int=numbers.append, parse_float=numbers.append)
    return [each for each in numbers if Decimal(repr(reencoded(orjson.loads(each)))) != Decimal(each)]
