"""A workflow's `params` as a form, and the filled form as values."""

from collections.abc import Mapping
from typing import Any

from tidemill.api.base import Json
from tidemill.api.workflow import Param
from tidemill.client.params import typed
from tidemill.engine.plan import params


def fields(declared: Mapping[str, Param], earlier: Json) -> list[Json]:
    """`earlier` holds values to show in place of the defaults."""
    return [_field(name, param, earlier.get(name, param.default)) for name, param in declared.items()]


def read(declared: Mapping[str, Param], texts: Mapping[str, str]) -> Json:
    """Only what differs from the defaults. Raises `Invalid`."""
    given: Json = {}
    for name, text in texts.items():
        param = declared.get(name)
        if param is None:
            given[name] = text
        elif text != _text(param.default) and (text or isinstance(param.default, str)):
            choices = {_text(each): each for each in param.enum or ()}
            given[name] = choices[text] if text in choices else typed(param, text)
    params.resolve(declared, given)
    return given


def _field(name: str, param: Param, value: Any) -> Json:
    choices = [_text(each) for each in param.enum or ()]
    if not choices and (param.type == "boolean" or isinstance(param.default, bool)):
        choices = ["true", "false"]
    text = _text(value)
    return {
        "name": name,
        "text": text,
        "required": param.required,
        "type": param.type,
        "description": param.description,
        "pattern": param.pattern,
        "choices": ["", *choices] if choices and param.default is None else choices,
        "multiline": param.type in ("array", "object") or isinstance(value, list | dict) or "\n" in text,
    }


def _text(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else params.as_json(value)
