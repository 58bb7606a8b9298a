"""A workflow's `params` as a form, and the filled form as values."""

import re
from collections.abc import Mapping
from typing import Any

from tidemill.api.base import Json
from tidemill.api.workflow import Param
from tidemill.client.params import read_texts, takes_text
from tidemill.engine.common.problems import Invalid, Problem
from tidemill.engine.plan import params


def fields(declared: Mapping[str, Param], earlier: Json) -> list[Json]:
    """`earlier` holds values to show in place of the defaults."""
    return [_field(name, param, earlier.get(name, param.default)) for name, param in declared.items()]


def read(declared: Mapping[str, Param], texts: Mapping[str, str]) -> Json:
    """Only what differs from the defaults. Raises `Invalid`."""
    changed = {name: text for name, text in texts.items() if name not in declared or text != _shown(declared[name])}
    emptied = {name: _emptied(declared[name]) for name, text in changed.items() if name in declared and not text}
    if blank := [name for name, text in emptied.items() if text is None]:
        raise Invalid(
            Problem(("spec", "params", name), f"needs a value; its default is {_shown(declared[name])[:60]}")
            for name in blank
        )
    return read_texts(declared, changed | {name: text or "" for name, text in emptied.items()})


def _shown(param: Param) -> str:
    """The default as a browser sends it back."""
    return re.sub(r"\r\n?", "\n", _text(param.default))


def _emptied(param: Param) -> str | None:
    """What a field stands for once its default has been cleared. A number has no empty value."""
    return _text(type(param.default)()) if isinstance(param.default, str | list | dict) else None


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
        "multiline": takes_text(param) or param.type in ("array", "object") or isinstance(value, list | dict),
    }


def _text(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else params.as_json(value)
