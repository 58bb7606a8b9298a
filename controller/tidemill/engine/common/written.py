"""JSON values that remember how they were written, so that an output of 1.10 is a number but does not print as 1.1."""

import json
import re
from collections.abc import Mapping
from typing import Any, NoReturn

import orjson

from tidemill.engine.common import metering
from tidemill.engine.common.nesting import map_scalars, parts
from tidemill.runner.python_values import PYTHON_TYPE

COMPACT = (",", ":")
_TOKEN = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"|[\[\]{}]|[^\s,:\[\]{}"]+')
_TOKENS_BETWEEN_PAUSES = 1000
_INTEGER = re.compile(r"-?[0-9]+")
_WITHOUT_ESCAPES = json.JSONEncoder(ensure_ascii=False)
_IN_ASCII = json.JSONEncoder()


class Written:
    """A value from an output. Plain text needs no such type, since it has only one spelling."""

    source = ""
    """Its JSON, with the marks of Python types. A list or map that a template derived has none."""
    _text = ""

    @property
    def text(self) -> str:
        return self._text or self.source or dumps(self)

    def __str__(self) -> str:
        return self.text

    __repr__ = __str__

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str):
            return other in (self.text, self.text.strip())
        return super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return super().__hash__()


class WrittenInt(Written, int):
    pass


class WrittenFloat(Written, float):
    pass


class WrittenBool(Written, int):
    """Python allows no subclass of bool."""


class WrittenText(Written, str):
    """Text that stands for a Python value, such as a date."""

    __eq__, __hash__, __repr__ = str.__eq__, str.__hash__, str.__repr__

    @property
    def text(self) -> str:
        return str.__str__(self)


class WrittenFile(Written):
    """A table or a large value, which is in a file. It prints as the path, but must not be taken apart as text."""

    __hash__ = Written.__hash__

    @property
    def refusal(self) -> str:
        return (
            f"{self.text} is a table, or a value too large for an output, and templates see only this path."
            " Pass it whole to a function, or return what is needed here beside it in a dict"
        )

    def __iter__(self) -> NoReturn:
        raise ValueError(self.refusal)


class WrittenList(Written, list[Any]):  # type: ignore[misc]
    pass


class WrittenMap(Written, dict[str, Any]):  # type: ignore[misc]
    pass


class Null:
    """A null that has a text."""

    def __bool__(self) -> bool:
        return False

    def __eq__(self, other: object) -> bool:
        return is_null(other)

    def __hash__(self) -> int:
        return hash(None)


class WrittenNull(Written, Null):
    """A whole output that is `null`, or that is empty."""

    @property
    def text(self) -> str:
        return self.source


NO_OUTPUT = WrittenNull()


def is_null(value: object) -> bool:
    return value is None or isinstance(value, Null)


def spelled(value: Any) -> Any:
    """Python's own None, True or False for a value that stands for one, and any other value as it is."""
    return None if is_null(value) else bool(value) if isinstance(value, WrittenBool) else value


def plain(value: Any) -> Any:
    """A copy of the value that has only Python's own types."""
    return map_scalars(_plain_scalar, value)


def _plain_scalar(value: Any) -> Any:
    if isinstance(value, WrittenInt):
        return int(value)
    if isinstance(value, WrittenFloat):
        return float(value)
    return value.text if isinstance(value, WrittenText | WrittenFile) else spelled(value)


def holds_written(value: object) -> bool:
    return any(isinstance(each, Written) for each in parts(value))


def derived(origin: object, result: Any) -> Any:
    """`result`, made to print as JSON if it is a list or map that a template worked out from an output."""
    if not isinstance(origin, Written):
        return result
    return WrittenList(result) if type(result) is list else WrittenMap(result) if type(result) is dict else result


def read(text: str) -> Any:
    """The value of `text`, which must be valid JSON."""
    members: list[Any] = []
    open_containers: list[tuple[list[Any], int]] = []
    words: dict[str, Any] = {"null": None}
    for count, token in enumerate(_TOKEN.finditer(text), 1):
        if count % _TOKENS_BETWEEN_PAUSES == 0:
            metering.may_pause()
        word = token[0]
        if word[0] == '"':
            members.append(orjson.loads(word) if "\\" in word else word[1:-1])
        elif word in ("[", "{"):
            open_containers.append((members, token.start()))
            members = []
        elif word in ("]", "}"):
            inner, (members, start) = members, open_containers.pop()
            members.append(_container(inner, text[start : token.end()]))
        else:
            members.append(words[word] if word in words else words.setdefault(word, _word(word)))
    whole = WrittenNull() if members[0] is None else members[0]
    if isinstance(whole, Written):
        whole.source = text
    return whole


def _word(word: str) -> Written:
    value: Written
    if word in ("true", "false"):
        value = WrittenBool(word == "true")
    else:
        value = WrittenInt(word) if _INTEGER.fullmatch(word) else WrittenFloat(word)
    value.source = word
    return value


def _container(members: list[Any], source: str) -> Written:
    value: Written
    if source[0] == "[":
        value = WrittenList(members)
    elif len(members) == 4 and members[::2] == [PYTHON_TYPE, "value"] and members[3] is not None:
        shown = members[3]
        is_file = isinstance(members[1], list) and members[1][:1] in (["table"], ["large"])
        value = WrittenFile() if is_file else WrittenText(shown) if isinstance(shown, str) else type(shown)(shown)
        value.source, value._text = source, str(shown)
        return value
    else:
        value = WrittenMap(zip(members[::2], members[1::2], strict=True))
    if PYTHON_TYPE in source and any(
        isinstance(member, Written) and member.text != member.source for member in members
    ):
        value._text = dumps(value, separators=COMPACT)
    value.source = source
    return value


def dumps(value: Any, *, for_python: bool = False, separators: tuple[str, str] = (", ", ": ")) -> str:
    """JSON, in which each part of an output is as it was written. Only a Python reader gets the marks of types."""
    if isinstance(value, WrittenFile) and not for_python:
        value = value.text
    if isinstance(value, Written) and value.source and (for_python or not isinstance(value, str)):
        return value.source if for_python else value.text
    comma, colon = separators
    if isinstance(value, Mapping):
        pairs = (
            _WITHOUT_ESCAPES.encode(str(key)) + colon + dumps(member, for_python=for_python, separators=separators)
            for key, member in value.items()
        )
        return "{" + comma.join(pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + comma.join(dumps(each, for_python=for_python, separators=separators) for each in value) + "]"
    return _WITHOUT_ESCAPES.encode(spelled(value))


def text_of(value: Any) -> str:
    """Text as it is, and anything else as JSON."""
    return str(value) if isinstance(value, str | WrittenFile) else dumps(value)


def source_of(value: Any) -> str:
    """The shortest JSON from which `read` gives the value back."""
    return dumps(value, for_python=True, separators=COMPACT)


def laid_out(value: Any, indent: int | None, depth: int = 0) -> str:
    """JSON in ASCII, laid out as Jinja's `tojson` does. An output keeps its numbers' spelling and its keys' order."""
    if isinstance(value, WrittenInt | WrittenFloat):
        return value.text.strip()
    if not isinstance(value, dict | list) or not value:
        return _IN_ASCII.encode(value.text if isinstance(value, WrittenFile) else spelled(value))
    if isinstance(value, dict):
        keys = value if isinstance(value, Written) else sorted(value)
        ends, parts = "{}", [f"{_IN_ASCII.encode(key)}: {laid_out(value[key], indent, depth + 1)}" for key in keys]
    else:
        ends, parts = "[]", [laid_out(member, indent, depth + 1) for member in value]
    if indent is None:
        return ends[0] + ", ".join(parts) + ends[1]
    outer, inner = ("\n" + " " * indent * level for level in (depth, depth + 1))
    return ends[0] + inner + f",{inner}".join(parts) + outer + ends[1]
