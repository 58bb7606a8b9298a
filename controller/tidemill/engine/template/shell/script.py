"""Puts values into a shell script so that they stay text."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tidemill.engine.common import metering
from tidemill.engine.template.errors import TemplateError
from tidemill.engine.template.shell.commands import SHELLS, program
from tidemill.engine.template.shell.places import CODE_WORD, ENDS_DOCUMENT, HOLE, OTHER_LANGUAGE, PLAIN_WORD, Place
from tidemill.engine.template.shell.scanner import Scan, scan
from tidemill.engine.template.values import Piece

# Linux starts no process with an argument or variable over 128 KiB, and a character takes up to four bytes.
_MAX_VARIABLE = 30_000
_MAX_INLINE = 1024

_SHEBANG = re.compile(r"\s*#![ \t]*(/[^\n\0{]*)(?:\n|\Z)")
_TAGS_ALONE = re.compile(r"^[ \t]*\{%.*%\}[ \t]*$", re.MULTILINE)

_OUT_OF_REACH = Place(
    CODE_WORD,
    refusal="must be a plain word, as this shell is started by a program that may not pass the environment on. "
    "Give it as an argument after the script: [sh, -c, 'echo \"$1\"', sh, VALUE]",
)


class Script(NamedTuple):
    text: str
    env: dict[str, str]


def interpreter_of(script: str) -> list[str]:
    """The program and options in the script's #! line, if it has one."""
    words = line[1].split() if (line := _SHEBANG.match(script)) else []
    if words and program(words[0]) == "env":
        words = words[2:] if words[1:2] == ["-S"] else words[1:]
    return [word for word in words if word not in ("-", "--")]


def is_shell(interpreter: Sequence[str]) -> bool:
    return not interpreter or any(program(word) in SHELLS for word in interpreter)


def assemble(pieces: Sequence[Piece], source: str, *, inherits_env: bool = True, any_language: bool = False) -> Script:
    """A script with each value written in, or carried by a variable if the shell could take it for code.

    With `any_language`, the caller runs the script as its #! line says.
    """
    values = [piece for piece in pieces if piece.is_value]
    outline = outline_of(pieces)
    for_shell = not any_language or is_shell(interpreter_of(source))
    if for_shell and "\\\n" in outline and _TAGS_ALONE.search(source):
        outline = _without_gaps(outline)
    if not values:
        return Script(outline, {})
    metering.charge(len(outline) // 2 + 10 * len(values))
    found = scan(outline) if for_shell else Scan([OTHER_LANGUAGE] * len(values), {})
    names: dict[str, str] = {}
    code = outline.split(HOLE)
    parts = [code[0]]
    for number, (value, place) in enumerate(zip(values, found.places, strict=True)):
        if number in found.delimiters and value.text in found.delimiters[number]:
            if place.quotes is not None:
                place = place._replace(inline=None)
            elif _line_around(number, code, values).lstrip("\t") == found.delimiters[number]:
                place = ENDS_DOCUMENT
        if not inherits_env and place.quotes and place.inline is PLAIN_WORD:
            place = _OUT_OF_REACH
        if place.inline is not None and len(value.text) <= _MAX_INLINE and place.inline.fullmatch(value.text):
            parts.append(value.text.replace(" ", place.space))
        elif place.quotes is None or not inherits_env:
            raise TemplateError(_refusal(value, place if place.quotes is None else _OUT_OF_REACH))
        else:
            parts += place.quotes[0], _references(value.text, names), place.quotes[1]
        parts.append(code[number + 1])
    return Script("".join(parts), {name: text for text, name in names.items()})


def refusals(pieces: Sequence[Piece]) -> list[str]:
    """The errors that `assemble` would raise whatever the values are."""
    values = [piece for piece in pieces if piece.is_value]
    found = scan(outline_of(pieces)).places if values else []
    return [
        _refusal(value, place)
        for value, place in zip(values, found, strict=True)
        if place.inline is None and place.quotes is None
    ]


def outline_of(pieces: Sequence[Piece]) -> str:
    return "".join(HOLE if piece.is_value else piece.text for piece in pieces)


def _without_gaps(script: str) -> str:
    """A line of {% … %} alone leaves a blank one, which would end a continued command.

    The command goes on past it if the next line is indented under the command, or starts as no command can.
    """
    kept: list[str] = []
    gap: list[str] = []
    margin, continued = 0, False
    for line in script.split("\n"):
        text = line.lstrip(" \t")
        if continued and not text:
            gap.append(line)
            continue
        indent = len(line) - len(text)
        if gap and not (indent > margin or text.startswith(("-", "|", "&&", ">"))):
            kept += gap
            continued = False
        margin = margin if continued else indent
        kept.append(line)
        gap, continued = [], (len(line) - len(line.rstrip("\\"))) % 2 == 1
    return "\n".join(kept + gap)


def _line_around(number: int, code: Sequence[str], values: Sequence[Piece]) -> str:
    """The line that a value starts, with all values written out, or a HOLE if an earlier value is on it."""
    if "\n" not in code[number]:
        return HOLE
    line = [code[number].rpartition("\n")[2]]
    for index in range(number, len(values)):
        rest, ended, _ = code[index + 1].partition("\n")
        line += values[index].text, rest
        if ended:
            break
    return "".join(line)


def _references(text: str, names: dict[str, str]) -> str:
    chunks = [text[start : start + _MAX_VARIABLE] for start in range(0, len(text) or 1, _MAX_VARIABLE)]
    return "".join("${" + names.setdefault(chunk, f"TIDEMILL_VALUE_{len(names) + 1}") + "}" for chunk in chunks)


def _refusal(value: Piece, place: Place) -> str:
    return f"The value on line {value.line} {place.refusal}."
