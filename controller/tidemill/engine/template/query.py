"""Takes the values out of an SQL query, so that the database binds them."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from tidemill.engine.common.written import NO_OUTPUT, plain
from tidemill.engine.template.errors import TemplateError
from tidemill.engine.template.shell.places import HOLE
from tidemill.engine.template.shell.script import outline_of
from tidemill.engine.template.values import Piece

# PostgreSQL and MySQL read a few things differently. The server binds, so a misreading here is only ever an error.
_TOKEN = re.compile(
    r"""(?P<comment>--[^\n]*|\#[ ][^\n]*|/\*.*?(?:\*/|\Z))
    |(?P<string>'(?:[^']|'')*+'?)
    |(?P<quoted>"[^"]*"?|`[^`]*`?|(?P<tag>\$(?:[A-Za-z_]\w*)?\$).*?(?:(?P=tag)|\Z))
    |%\((?P<percent>\w+)\)s|::|:(?P<colon>[A-Za-z_]\w*)|(?P<positional>%s\b)
    |(?P<word>[\w.\0]+)
    |\s+|.""",
    re.VERBOSE | re.DOTALL,
)
_OWN_ESCAPE = re.compile(r"\s*escape\b", re.IGNORECASE)
_TYPES = frozenset({"date", "time", "timestamp", "timestamptz", "zone", "interval", "uuid", "json", "jsonb"})
_BEFORE_NAME = frozenset({"join", "table"})
_RAW = "add | raw if it is SQL that you trust"

Parameters = dict[str, Any] | list[Any] | None


class Query(NamedTuple):
    parts: list[str]
    """The text before, between and after the values."""
    values: list[Any]


class _Bound(NamedTuple):
    value: Any


def bind(pieces: Sequence[Piece], parameters: Parameters) -> Query:
    parts: list[list[str]] = [[]]
    values: list[Any] = []
    for token in _tokens(pieces, parameters):
        if isinstance(token, str):
            parts[-1].append(token)
            continue
        members = plain(token.value if isinstance(token.value, list | tuple) else [token.value])
        if not members or not all(isinstance(member, str | int | float | None) for member in members):
            raise TemplateError("An empty list, a nested list or a map cannot be bound. Use {% if %}, or | tojson.")
        parts += [*([","] for _ in members[1:]), []]
        values += members
    return Query(["".join(part) for part in parts], values)


def _tokens(pieces: Sequence[Piece], parameters: Parameters) -> Iterator[str | _Bound]:
    values = (piece for piece in pieces if piece.is_value)
    previous, positions = "", 0
    for token in _TOKEN.finditer(outline_of(pieces)):
        text, name = token[0], token["percent"] or token["colon"]
        if HOLE in text:
            inside = [next(values) for _ in range(text.count(HOLE))]
            yield " " if token["comment"] else _bound(token, inside, previous)
        elif name and isinstance(parameters, dict) and name in parameters:
            yield _Bound(parameters[name])
        elif token["percent"]:
            raise TemplateError(f'The query has {text}, but parameters has no "{name}". Add it there.')
        elif token["positional"] and isinstance(parameters, list):
            yield _Bound(parameters[positions] if positions < len(parameters) else None)
            positions += 1
        else:
            yield text
        if not text.isspace():
            previous = text.lower()
    if isinstance(parameters, list) and positions != len(parameters):
        raise TemplateError(f"The query has {positions} of %s outside quotes, but parameters has {len(parameters)}.")


def _bound(token: re.Match[str], inside: list[Piece], previous: str) -> _Bound:
    text, where = token[0], f"The value on line {inside[0].line}"
    if text == HOLE and previous not in _BEFORE_NAME and not _names_table(token, previous):
        value = inside[0].value
        is_typed = value is NO_OUTPUT or isinstance(value, int | float | list | tuple | None)
        return _Bound(value if is_typed else inside[0].text)
    if any(piece.value is NO_OUTPUT for piece in inside):
        raise TemplateError(f"{where} is null, so it cannot be part of a text or a name. Add | default(…).")
    if not token["string"]:
        raise TemplateError(
            f"{where} is in a name, or in quotes other than '…', where it cannot be bound. Use '…' for text, or {_RAW}."
        )
    if previous in _TYPES and not re.search(r"(?i)\bat\s+time\s+zone\s*\Z", _just_before(token)):
        raise TemplateError(
            f"{where} is in a literal after {previous.upper()}, where it cannot be bound. "
            f"Write CAST('…' AS type), or MySQL's INTERVAL {{{{ n }}}} DAY with no quotes, or {_RAW}."
        )
    if "\\" in text or text.count("'") % 2 or _just_before(token)[-1:].isalpha():
        raise TemplateError(
            f"{where} is in a string with a backslash, a prefix or no end, which cannot be bound. "
            "Give it a '…' of its own, and join the parts with CONCAT."
        )
    first, *rest = text[1:-1].replace("''", "'").split(HOLE)
    texts = [value.text for value in inside]
    # A string with no % of the author's is a pattern that the value gives whole.
    if previous in ("like", "ilike") and "%" in text and not _OWN_ESCAPE.match(token.string, token.end()):
        texts = [re.sub(r"[%_\\]", r"\\\g<0>", each) for each in texts]
    return _Bound(first + "".join(value + after for value, after in zip(texts, rest, strict=True)))


def _names_table(token: re.Match[str], previous: str) -> bool:
    """FROM also comes before a value, in EXTRACT(DAY FROM x) and IS DISTINCT FROM x."""
    return previous == "from" and not re.search(r"(?i)(\(\s*\w+|distinct)\s+from\s*\Z", _just_before(token))


def _just_before(token: re.Match[str]) -> str:
    return token.string[max(0, token.start() - 80) : token.start()]
