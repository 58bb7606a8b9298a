"""Parameters as people type them."""

from decimal import Decimal
from typing import Any

import orjson

from tidemill.api.reencoding import reencoded
from tidemill.api.workflow import Param

_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


def typed(param: Param, text: str) -> Any:
    """Text that does not spell a value of the declared type stays text, for the check of types to refuse."""
    example = param.enum[0] if param.default is None and param.enum else param.default
    if param.type == "string" or (param.type is None and isinstance(example, str | None)):
        return text
    if param.type == "boolean" or (param.type is None and isinstance(example, bool)):
        return _BOOLEANS.get(text.lower(), text)
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError:
        return text
    # The API server would round such a number, and the run would get another id than the one typed.
    is_rounded = type(value) in (int, float) and Decimal(repr(reencoded(value))) != Decimal(text)
    return text if is_rounded else value
