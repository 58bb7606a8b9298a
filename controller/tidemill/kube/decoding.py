"""Reading the API server's JSON, which may be nested far deeper than Python can read."""

import re
from typing import Any

import orjson

# Deeper than any valid manifest, so that what is cut here is still refused for its depth.
_DEEPEST = 200
_STRING_OR_BRACKET = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"|([\[{])|([\]}])')


def decode(data: bytes | bytearray) -> Any:
    """One such object must not stop the list or watch that all the others arrive in."""
    try:
        value = orjson.loads(data)
        # It refuses 255 levels, well before comparing two values would overflow the stack.
        orjson.dumps(value)
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        return orjson.loads(_cut(data))
    return value


def _cut(data: bytes | bytearray) -> bytes:
    kept, start, depth = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(data):
        if token[1] and (depth := depth + 1) == _DEEPEST:
            kept.append(data[start : token.start()])
        elif token[2] and (depth := depth - 1) == _DEEPEST - 1:
            start = token.end()
    return b"null".join([*kept, data[start:]])
