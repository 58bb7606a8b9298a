"""Reading the API server's JSON, which may be nested far deeper than Python can read."""

import re
from typing import Any

import orjson

# Deeper than any valid manifest, so that what is cut here is still refused for its depth.
_DEEPEST = 200
_STRING_OR_BRACKET = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"|([\[{])|([\]}])')


class Lines:
    """Puts a stream's chunks together into whole lines."""

    def __init__(self) -> None:
        self.unfinished = bytearray()

    def add(self, chunk: bytes) -> list[bytearray]:
        self.unfinished += chunk
        if b"\n" not in chunk:
            return []
        *lines, self.unfinished = self.unfinished.split(b"\n")
        return lines


def decode(data: bytes | bytearray) -> Any:
    """What lies too deep becomes null: one such object must not stop the list or watch that the others arrive in."""
    return _round_trip(data)[0]


def reencode(data: bytes | bytearray) -> bytes:
    """JSON from which Python's own parser reads what `decode` does. It would take 1e20, written out, for an integer."""
    return _round_trip(data)[1]


def _round_trip(data: bytes | bytearray) -> tuple[Any, bytes]:
    try:
        # Writing refuses 255 levels, well before comparing two values would overflow the stack.
        return (value := orjson.loads(data)), orjson.dumps(value)
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        return (value := orjson.loads(_cut(data))), orjson.dumps(value)


def _cut(data: bytes | bytearray) -> bytes:
    kept, start, depth = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(data):
        if token[1] and (depth := depth + 1) == _DEEPEST:
            kept.append(data[start : token.start()])
        elif token[2] and (depth := depth - 1) == _DEEPEST - 1:
            start = token.end()
    return b"null".join([*kept, data[start:]])
