"""What the API server makes of the JSON in a custom resource, which it reads into Go's maps, int64 and float64."""

import re
from decimal import Decimal
from typing import Any

import orjson

INT64 = range(-(2**63), 2**63)
_READ_AS_INTEGER = range(-(2**63), 2**64)
_MAY_BE_RESPELLED = re.compile(rb"(?:\.0|e\+?\d+|\d{19})(?:[,\]}]|\Z)")


def reencoded(value: Any) -> Any:
    """The value as it is read back: keys are sorted, a whole number has no fraction, and a huge one is rounded."""
    try:
        data = orjson.dumps(value, option=orjson.OPT_SORT_KEYS)
    except orjson.JSONEncodeError:
        # orjson writes no integer of more than 64 bits.
        return _reencoded(value)
    return _reencoded(value) if _MAY_BE_RESPELLED.search(data) else orjson.loads(data)


def _reencoded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _reencoded(value[key]) for key in sorted(value)}
    if isinstance(value, list | tuple):
        return [_reencoded(member) for member in value]
    if isinstance(value, int) and int(value) not in INT64:
        value = float(value)
    if isinstance(value, float) and value.is_integer():
        # Go writes the shortest digits that identify the float, and then zeros.
        whole = int(Decimal(repr(value)))
        return whole if whole in _READ_AS_INTEGER else value
    return value
