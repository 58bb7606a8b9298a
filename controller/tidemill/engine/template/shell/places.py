"""How a shell reads a value at each point of a script: bare, in quotes, as arithmetic, as code and so on.

A `Place` is the rule for one such kind of point: which values may go there, and how they are quoted.
"""

import re
from typing import NamedTuple

HOLE = "\0"  # stands for a value while a script is scanned

_RESERVED = "case|coproc|do|done|elif|else|esac|fi|for|function|if|in|select|then|time|until|while"
_NO_SYNTAX = rf"(?!(?:{_RESERVED})\Z|.*\.\.)"
_SPACED_TIME = r"[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9][0-9:.+Z-]*"
PLAIN_WORD = re.compile(rf"{_NO_SYNTAX}[A-Za-z0-9_./:+@-]+")
# With a /, : or . before its first =, or a - in front, a word is no assignment.
CODE_WORD = re.compile(rf"{_NO_SYNTAX}(?=-|[^=]*(?:[/:.]|\Z))[\w./:+@%=-]+")
_ARGUMENT = re.compile(rf"{_NO_SYNTAX}(?!=)[\w./:+@%=-]+|{_SPACED_TIME}")
_INERT = re.compile(rf"[\w./:+@%=-]*|{_SPACED_TIME}")
_INTEGER = re.compile(r"-?[0-9]+")
_NATURAL = re.compile(r"[0-9]+")
_NAME = re.compile(r"[A-Za-z0-9_-]+")


class Place(NamedTuple):
    inline: re.Pattern[str] | None
    """The values that may be written into the script as they are."""
    quotes: tuple[str, str] | None = None
    """What goes around the variable that carries any other value, or None where a variable cannot."""
    refusal: str = ""
    space: str = " "
    """How the space between a date and its time is written here."""

    @property
    def strictness(self) -> int:
        """Where a value is in two kinds of place at once, the stricter one counts."""
        order = (_INERT, _ARGUMENT, CODE_WORD, PLAIN_WORD, _NAME, _INTEGER, _NATURAL, None)
        return 0 if self.quotes else 1 + order.index(self.inline)


BARE = Place(PLAIN_WORD, ('"', '"'))
DOUBLE_QUOTED = Place(PLAIN_WORD, ("", ""))
SINGLE_QUOTED = Place(PLAIN_WORD, ("'\"", "\"'"))

AFTER_BACKSLASH = Place(None, refusal="follows a backslash, which would escape it. Remove the backslash or double it")
AFTER_DOLLAR = Place(None, refusal=r"follows a $, so the shell would expand it. Remove the $, or write \$ to print one")
PARAMETER_NAME = Place(None, refusal="is part of a variable's name in ${…}. Use printenv to read a variable by name")
DELIMITER = Place(None, refusal="is part of a here-document's delimiter. Use a fixed one, such as EOF")
ENDS_DOCUMENT = Place(None, refusal="would end the here-document. Remove the quotes from its delimiter")
ARITHMETIC = Place(_INTEGER, refusal="is evaluated as arithmetic, so it must be an integer. Add | int")
DESCRIPTOR = Place(_INTEGER, refusal="follows >& or <&, so it must be an integer. For a file, write > FILE 2>&1")
VARIABLE_NAME = Place(_NAME, refusal="names a variable, so it must be a plain name. Use a fixed name")
DOLLAR_QUOTED = Place(_INERT, refusal="is inside $'…', where only a plain word can go. Close the quote before it")
QUOTED_DOCUMENT = Place(
    _INERT,
    refusal="is in a quoted here-document, where only a plain word can go. "
    "Remove the quotes from the delimiter, or pass the value in env",
)
CODE = Place(
    CODE_WORD,
    refusal="would be read as code a second time (by eval, trap, ssh, sh -c or the like), so it must be a plain word. "
    'Pass it as an argument or in env and write "$NAME" there, or add | raw if it is code that you trust',
)
QUOTED_ARGUMENT_IN_CODE = CODE._replace(inline=_ARGUMENT)
BARE_ARGUMENT_IN_CODE = QUOTED_ARGUMENT_IN_CODE._replace(space="\\ ")
OTHER_LANGUAGE = Place(
    _INERT, refusal="is in a script whose #! line names no shell, where only a plain word can go. Pass it in env"
)
OFFSET = Place(
    _NATURAL,
    refusal="is an offset, so it must be an integer. Add | int, and a space before it if it can be negative",
)
JOINS_NEIGHBOUR = "would run into the text beside it. Write ${NAME} for $NAME before it, or put a space between them"
