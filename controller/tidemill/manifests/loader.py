"""Reading manifests as kubectl does, and remembering the line of each value."""

import base64
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, BinaryIO, NamedTuple

import yaml

from tidemill.api.limits import MAX_FILE_BYTES, MAX_FILE_VALUES, MAX_MANIFEST_DEPTH
from tidemill.manifests import scalars

_SEPARATOR = re.compile(r"^---(.*)", re.MULTILINE)
_SPACE = re.compile(r"\s*")
_ESCAPED_PAIR = re.compile(r"\\\\|(\\ud[89ab]..\\ud[c-f]..)", re.IGNORECASE)
_RESOLVED_TAGS = frozenset(f"tag:yaml.org,2002:{name}" for name in ("bool", "int", "float", "null"))
_NO_KEY, _MERGE = object(), object()

# For each map or list, by its `id`, the line of each member.
Lines = dict[int, dict[str | int, int]]


class Unreadable(Exception):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


class Remark(NamedTuple):
    line: int
    message: str


@dataclass(frozen=True)
class Document:
    body: Any
    line: int
    lines: Lines

    def line_of(self, path: Sequence[str | int]) -> int:
        """The line of the value at `path`, or of the nearest thing that holds it."""
        value, line = self.body, self.line
        for step in path:
            members = self.lines.get(id(value), {}) if isinstance(value, dict | list) else {}
            if step not in members:
                break
            value, line = value[step], members[step]
        return line


class Loaded(NamedTuple):
    documents: list[Document]
    """Without the empty ones, and with each `kind: List` replaced by its items."""
    remarks: list[Remark]
    """What kubectl accepts, though the author can hardly have meant it."""


def load(source: BinaryIO) -> Loaded:
    """Raises `Unreadable`."""
    data = source.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise Unreadable(1, f"the file is larger than the limit of {MAX_FILE_BYTES >> 20} MiB; split it")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise Unreadable(data.count(b"\n", 0, error.start) + 1, "this is not UTF-8; save the file as UTF-8") from None
    builder = _Builder()
    documents: list[Document] = []
    line, counted = 1, 0
    for start, end in _json_spans(text) or _yaml_spans(text):
        line, counted = line + text.count("\n", counted, start), start
        documents += _items(builder.document(text[start:end], line))
    return Loaded(documents, builder.remarks)


def _json_spans(text: str) -> list[tuple[int, int]]:
    """Where each object lies in a file of JSON objects; nothing for any other file."""
    spans, end, decoder = [], 0, json.JSONDecoder()
    while (space := _SPACE.match(text, end)) and text.startswith("{", space.end()):
        try:
            _, end = decoder.raw_decode(text, space.end())
        except (ValueError, RecursionError):
            return []
        spans.append((space.end(), end))
    return [] if text[end:].strip() else spans


def _yaml_spans(text: str) -> Iterator[tuple[int, int]]:
    start = 0
    for separator in _SEPARATOR.finditer(text):
        if separator[1].strip()[:1] not in ("", "#"):
            line = text.count("\n", 0, separator.start()) + 1
            raise Unreadable(line, "kubectl allows only a comment after ---; move the rest to the next line")
        yield start, separator.start()
        start = separator.end()
    yield start, len(text)


def _items(document: Document) -> Iterator[Document]:
    body = document.body
    if isinstance(body, dict) and str(body.get("kind")).endswith("List") and isinstance(body.get("items"), list):
        for position, item in enumerate(body["items"]):
            yield from _items(Document(item, document.line_of(("items", position)), document.lines))
    elif body is not None:
        yield document


class _Anchored(NamedTuple):
    value: Any
    values: int
    characters: int
    height: int


@dataclass(slots=True)
class _Open:
    """A map or list whose end has not been read."""

    value: Any
    line: int
    anchor: str | None = None
    values_before: int = 0
    characters_before: int = 0
    height: int = 1
    key: Any = _NO_KEY
    key_line: int = 0
    lines: dict[str | int, int] = field(default_factory=dict)
    merged: frozenset[str] = frozenset()


class _Builder:
    """Builds values from libyaml's events, so that the limits hold before anything large or deep exists."""

    def __init__(self) -> None:
        self.remarks: list[Remark] = []
        self._values = self._characters = 0
        self._line = 1
        self._lines: Lines = {}

    def document(self, text: str, first_line: int) -> Document:
        if text.startswith("{"):
            # JSON writes an emoji as two escapes, which libyaml refuses.
            text = _ESCAPED_PAIR.sub(lambda found: json.loads(f'"{found[1]}"') if found[1] else found[0], text)
        self._lines, self._line = {}, first_line
        try:
            root = self._build(yaml.CSafeLoader(text if text.endswith("\n") else text + "\n"), first_line)
        except yaml.MarkedYAMLError as error:
            line = first_line + (error.problem_mark.line if error.problem_mark else 0)
            raise Unreadable(line, _explain(error, text, first_line)) from None
        except yaml.reader.ReaderError as error:
            line = first_line + text.encode().count(b"\n", 0, error.position)
            raise Unreadable(line, f"not valid YAML: {error.reason}") from None
        except ValueError as error:
            raise Unreadable(self._line, str(error)) from None
        return Document(root.value[0] if root.value else None, root.lines.get(0, first_line), self._lines)

    def _build(self, parser: Any, first_line: int) -> _Open:
        stack = [_Open([], first_line)]
        anchors: dict[str, _Anchored] = {}
        while (kind := type(event := parser.get_event())) not in (yaml.DocumentEndEvent, yaml.StreamEndEvent):
            self._line = line = first_line + event.start_mark.line
            if kind is yaml.ScalarEvent:
                value = _scalar(event, stack[-1])
                self._count(1, len(event.value), 0)
                if event.anchor:
                    anchors[event.anchor] = _Anchored(value, 1, len(event.value), 0)
                self._add(stack[-1], value, line, 0)
            elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
                empty: object = {} if kind is yaml.MappingStartEvent else []
                stack.append(_Open(empty, line, event.anchor, self._values, self._characters))
                self._lines[id(empty)] = stack[-1].lines
                self._count(1, 0, len(stack) - 1)
            elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                done = stack.pop()
                if done.anchor:
                    size = self._values - done.values_before, self._characters - done.characters_before
                    anchors[done.anchor] = _Anchored(done.value, *size, done.height)
                self._add(stack[-1], done.value, done.line, done.height)
            elif kind is yaml.AliasEvent:
                if not (anchored := anchors.get(event.anchor)):
                    raise ValueError(f"no complete &{event.anchor} comes before this; quote text that starts with *")
                self._count(anchored.values, anchored.characters, len(stack) - 1 + anchored.height)
                self._add(stack[-1], anchored.value, line, anchored.height)
        return stack[0]

    def _count(self, values: int, characters: int, depth: int) -> None:
        self._values += values
        self._characters += characters
        if self._values > MAX_FILE_VALUES or self._characters > MAX_FILE_BYTES:
            limit = f"{MAX_FILE_VALUES:,} values or {MAX_FILE_BYTES >> 20} MiB of text"
            raise ValueError(f"with its aliases written out, the file passes the limit of {limit}")
        if depth > MAX_MANIFEST_DEPTH:
            raise ValueError(f"this is nested deeper than the limit of {MAX_MANIFEST_DEPTH} levels")

    def _add(self, parent: _Open, value: Any, line: int, height: int) -> None:
        if height >= parent.height:
            parent.height = height + 1
        if type(parent.value) is list:
            parent.lines[len(parent.value)] = line
            parent.value.append(value)
        elif parent.key is _NO_KEY:
            parent.key, parent.key_line = value if value is _MERGE else scalars.as_key(value), line
        else:
            key, parent.key = parent.key, _NO_KEY
            if key is _MERGE:
                self._merge(parent, value)
                return
            if key in parent.value and key not in parent.merged:
                message = f'"{key}" is also on line {parent.lines[key]}; kubectl keeps only the last'
                self.remarks.append(Remark(parent.key_line, message))
            parent.value[key], parent.lines[key] = value, parent.key_line

    def _merge(self, parent: _Open, given: Any) -> None:
        written = parent.value.keys() - parent.merged
        for source in reversed(given) if isinstance(given, list) else (given,):
            if not isinstance(source, dict):
                raise ValueError("<< takes a map, or a list of maps")
            for key in sorted(written & source.keys()):
                message = f'kubectl lets the << on line {parent.key_line} replace "{key}"; put the << first'
                self.remarks.append(Remark(parent.lines[key], message))
            written -= source.keys()
            parent.value.update(source)
            parent.lines.update(self._lines[id(source)])
        parent.merged = frozenset(parent.value.keys() - written)


def _scalar(event: Any, parent: _Open) -> Any:
    if event.tag == "tag:yaml.org,2002:binary":
        return base64.b64decode(event.value).decode(errors="replace")
    if event.tag not in _RESOLVED_TAGS and (event.tag or event.style):
        return event.value
    if event.value == "<<" and parent.key is _NO_KEY and type(parent.value) is dict and not event.anchor:
        return _MERGE
    return scalars.resolve(event.value)


def _explain(error: yaml.MarkedYAMLError, text: str, first_line: int) -> str:
    message, mark = f"not valid YAML: {error.problem}", error.problem_mark
    if error.context_mark and mark and error.context_mark.line != mark.line:
        message += f" ({error.context} that starts on line {first_line + error.context_mark.line})"
    line = "".join(text.splitlines()[mark.line : mark.line + 1]) if mark else ""
    if line.lstrip(" ").startswith("\t"):
        return f"{message}; indent with spaces, not tabs"
    if line.startswith("```"):
        return f"{message}; remove the Markdown fence"
    if "\N{NO-BREAK SPACE}" in text:
        line_number = first_line + text.count("\n", 0, text.index("\N{NO-BREAK SPACE}"))
        return f"{message}; line {line_number} has a no-break space, which YAML does not take for a space"
    if "{{" in line or "mapping values" in message:
        return f"{message}; check the indentation, and quote text that has {{{{ or ': ' in it"
    return message
