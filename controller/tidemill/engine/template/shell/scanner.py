"""Finds the kind of place in which each value of a shell script stands.

The shell never parses what a variable holds. So where this scanner misreads a script's quoting, a value is split into
words or printed wrongly, but is not run.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tidemill.engine.template.shell import places
from tidemill.engine.template.shell.commands import Word, evaluated, runs_its_input
from tidemill.engine.template.shell.places import HOLE, Place

_BLANKS = re.compile(r"(?:[ \t]|\\\n)*")
_REST_OF_LINE = re.compile(r"[^\n]*")
_ORDINARY = re.compile(r"[^\0\\$`'\" \t\n;&|<>(){}\[\]]*")
_REDIRECTION = re.compile(r"<<<|<<-?|[<>]&|&>>?|>[>|]?|<>?")
_SUBSCRIPTED = re.compile(r"\w*\[(?=[^\n=]{0,200}\]\+?=)")
_PARAMETER = re.compile(r"[#!]?(?:[\w\0]+|[@*#?$!-])?")
_VARIABLE = re.compile(r"[A-Za-z_]\w*|[$#?!@*0-9-]")
_SINGLE_QUOTED = re.compile(r"[^']*")
_ESCAPED_UNTIL = {end: re.compile(rf"(?:[^\\{end}]|\\.)*+", re.DOTALL) for end in "'`"}
_QUOTATION = re.compile(r"""'([^']*)'|"((?:[^"\\]|\\.)*+)"|\\(.)""", re.DOTALL)
_FD_FOLLOWS = re.compile(r"[\0\d]{0,20}[<>]")
_UNQUOTE = str.maketrans("", "", "'\"\\")
_KEYWORDS = frozenset({"if", "then", "elif", "else", "while", "until", "do", "!", "{"})
_WORD_ENDS = " \t\n;&|<>()"
_STARTS_COMMAND = re.compile(r"(?:[\n;&|({`!]|\b(?:env|sudo|then|do|else)\b|^(?=['\"]*\Z))[ \t'\"]*\w*\Z")
_IN_QUOTES = (places.SINGLE_QUOTED, places.DOUBLE_QUOTED)
_IN_CODE = {places.BARE: places.BARE_ARGUMENT_IN_CODE} | dict.fromkeys(
    (*_IN_QUOTES, places.QUOTED_DOCUMENT), places.QUOTED_ARGUMENT_IN_CODE
)


class _Document(NamedTuple):
    delimiter: str
    quoted: bool
    strips_tabs: bool
    command: list[Word]


class Scan(NamedTuple):
    places: list[Place]
    """One for each HOLE, in order."""
    delimiters: dict[int, str]
    """For a value in a here-document whose line could spell the delimiter: the delimiter."""


def scan(script: str) -> Scan:
    result = Scan([], {})
    _Scanner(script, result).commands()
    return result


def _unquoted(word: str) -> str:
    return _QUOTATION.sub(lambda part: part[1] or part[3] or re.sub(r'\\([$`"\\])', r"\1", part[2] or ""), word)


class _Scanner:
    def __init__(self, text: str, result: Scan, *, nested: bool = False) -> None:
        self._text = text
        self._nested = nested
        self._at = 0
        self._result = result
        self._places = result.places
        self._holes: list[int] = []  # those of the word being read
        self._documents: list[_Document] = []

    def commands(self, until_parenthesis: bool = False) -> None:
        outer_holes = self._holes
        words: list[Word] = []
        opened: list[str] = []
        while char := self._peek_after_blanks():
            self._holes = []
            in_test = bool(words) and words[0].text == "[[" and words[-1].text != "]]"
            if char == "#":
                self._fill(self._take(_REST_OF_LINE), places.DOUBLE_QUOTED)
            elif in_test and char in _WORD_ENDS:
                self._at += 1
            elif self._text.startswith("((", self._at):
                self._at += 1
                self._arithmetic("(", ")")
            elif redirection := _REDIRECTION.match(self._text, self._at):
                self._at = redirection.end()
                self._redirect(redirection[0], words)
            elif char in _WORD_ENDS:
                self._at += 1
                self._finish(words)
                words = []
                if char == "\n":
                    self._read_documents()
                elif char == "(":
                    opened.append(char)
                elif char == ")" and opened[-1:] == ["("]:
                    opened.pop()
                elif char == ")" and not opened and until_parenthesis:
                    break
            else:
                word = self._word()
                if not words and word.text == "case":
                    opened.append("case")  # its patterns end in a ) that closes nothing
                elif not words and word.text == "esac" and opened[-1:] == ["case"]:
                    opened.pop()
                elif in_test and words[-1].text == "=~":
                    self._never_inline(*word.holes)
                if words or word.text not in _KEYWORDS:
                    words.append(word)
                if len(words) == 2 and words[0].text == "function":
                    words = []
        self._finish(words)
        self._holes = outer_holes

    def _finish(self, words: list[Word]) -> None:
        if any(word.holes for word in words):
            for holes, place in evaluated(words):
                word = next((word for word in words if word.holes is holes), None)
                quoted = all(self._places[hole] in _IN_QUOTES for hole in holes)
                if place is places.CODE and word and holes and quoted:
                    self._read_again(_unquoted(word.source), holes)
                else:
                    self._restrict(place, *holes)

    def _read_again(self, code: str, holes: Sequence[int]) -> None:
        """A second shell reads this code. There an argument can take more than a command's name can."""
        inner = Scan([], {})
        # Only the first level is read, which keeps the work linear.
        if self._nested or code.count(HOLE) != len(holes):
            self._restrict(places.CODE, *holes)
            return
        _Scanner(code, inner, nested=True).commands()
        for hole, place, before in zip(holes, inner.places, code.split(HOLE), strict=False):
            is_argument = not _STARTS_COMMAND.search(("\n" if hole == holes[0] else "") + before[-200:])
            self._restrict(_IN_CODE.get(place, places.CODE) if is_argument else places.CODE, hole)

    def _word(self) -> Word:
        start, self._holes = self._at, []
        if subscripted := _SUBSCRIPTED.match(self._text, self._at):
            self._at = subscripted.end()
            self._arithmetic("[", "]")
        self._read(_WORD_ENDS, places.BARE)
        source = self._text[start : self._at]
        return Word(source.translate(_UNQUOTE), self._holes, source)

    def _redirect(self, operator: str, command: list[Word]) -> None:
        self._peek_after_blanks()
        start = self._at
        target = self._word()
        if operator in ("<<", "<<-"):
            self._restrict(places.DELIMITER, *target.holes)
            quoted = target.text != self._text[start : self._at]
            self._documents.append(_Document(target.text, quoted, operator == "<<-", command))
        elif operator in (">&", "<&"):
            self._restrict(places.DESCRIPTOR, *target.holes)  # bash expands this word twice
        elif operator == "<<<" and target.holes and runs_its_input(command):
            self._restrict(places.CODE, *target.holes)

    def _read(self, ends: str, place: Place, quotes: str = "'\"") -> None:
        """Read up to one of `ends`. `quotes` are the characters that open a quotation here."""
        text = self._text
        while True:
            self._take(_ORDINARY)
            char = text[self._at : self._at + 1]
            if not char or char in ends:
                return
            self._at += 1
            if char == HOLE:
                self._hole(place)
            elif char == "\\":
                self._fill(text[self._at : self._at + 1], places.AFTER_BACKSLASH)
                self._at += 1
            elif char == "$":
                self._dollar(place, quotes)
            elif char == "`":
                self._backticks(in_quotes="'" not in quotes and ends == '"')
            elif char == '"' and char in quotes:
                self._read('"', places.DOUBLE_QUOTED, quotes="")
                self._at += 1
            elif char in quotes:
                self._fill(self._take(_SINGLE_QUOTED), places.SINGLE_QUOTED)
                self._at += 1

    def _hole(self, place: Place) -> None:
        self._add(place)
        # Written out, a word would join ~ as a user's name, or a number would become the descriptor of a redirection.
        after_tilde = self._text[self._at - 2 : self._at - 1] == "~"
        if place is places.BARE and (after_tilde or _FD_FOLLOWS.match(self._text, self._at)):
            self._never_inline(self._holes[-1])

    def _dollar(self, place: Place, quotes: str) -> None:
        if self._skip(HOLE):
            self._add(places.AFTER_DOLLAR)
        elif self._text.startswith("((", self._at):
            self._at += 1
            self._arithmetic("(", ")")
        elif self._skip("("):
            self.commands(until_parenthesis=True)
        elif self._skip("["):
            self._arithmetic("[", "]")
        elif self._skip("{"):
            self._parameter(quotes)
        elif "'" in quotes and self._skip("'"):
            body = self._take(_ESCAPED_UNTIL["'"])
            for hole in re.findall(r"\\[0-9A-Za-z]{0,8}\0|\\.|\0", body, re.DOTALL):
                self._fill(hole, places.DOLLAR_QUOTED if hole == HOLE or hole[1] in "nrt" else places.AFTER_BACKSLASH)
            self._at += 1
        elif self._take(_VARIABLE) and self._skip(HOLE):
            self._add(place._replace(inline=None))  # written out, it would lengthen the variable's name

    def _parameter(self, quotes: str) -> None:
        self._fill(self._take(_PARAMETER), places.PARAMETER_NAME)
        if self._skip("["):
            self._arithmetic("[", "]")
        operator = self._text[self._at : self._at + 2]
        first = len(self._holes)
        is_pattern = operator.startswith(("#", "%", "/", "^", ","))
        self._read("}", places.BARE, quotes="'\"" if is_pattern or "'" in quotes else '"')
        self._at += 1
        if is_pattern:
            self._never_inline(*self._holes[first:])  # a / would end the pattern
        elif operator.startswith(":") and operator not in (":-", ":=", ":?", ":+"):
            self._restrict(places.ARITHMETIC, *self._holes[first:])
            if operator == ":" + HOLE:  # a negative offset would read as :-
                self._restrict(places.OFFSET, self._holes[first])
        elif operator.startswith("@"):
            self._restrict(places.PARAMETER_NAME, *self._holes[first:])

    def _arithmetic(self, opening: str, closing: str) -> None:
        first, depth = len(self._holes), 1
        while depth and self._at < len(self._text):
            self._read(opening + closing, places.DOUBLE_QUOTED)
            depth += 1 if self._text.startswith(opening, self._at) else -1
            self._at += 1
        self._restrict(places.ARITHMETIC, *self._holes[first:])

    def _backticks(self, in_quotes: bool) -> None:
        escaped = r'\\([$`\\"])' if in_quotes else r"\\([$`\\])"
        body = self._take(_ESCAPED_UNTIL["`"])
        self._at += 1
        first = len(self._places)
        _Scanner(re.sub(escaped, r"\1", body), self._result, nested=self._nested).commands()
        for number, before in enumerate(body.split(HOLE)[:-1], first):
            if before.endswith("\\"):
                self._restrict(places.AFTER_BACKSLASH, number)

    def _read_documents(self) -> None:
        documents, self._documents = self._documents, []
        for document in documents:
            first, lines = len(self._places), []
            while self._at < len(self._text):
                line = self._take(_REST_OF_LINE)
                self._at += 1
                line = line.lstrip("\t") if document.strips_tabs else line
                if line == document.delimiter:
                    break
                lines.append(line)
            body = _Scanner("\n".join(lines), self._result, nested=self._nested)
            if document.quoted:
                body._fill(body._text, places.QUOTED_DOCUMENT)
            else:
                body._read("", places.DOUBLE_QUOTED, quotes="")
            if body._holes and runs_its_input(document.command):
                self._read_again(body._text, body._holes)
            for line in lines:
                count = line.count(HOLE)
                if count and all(part in document.delimiter for part in line.rstrip("\\").split(HOLE)):
                    self._result.delimiters.update(dict.fromkeys(range(first, first + count), document.delimiter))
                first += count

    def _add(self, place: Place) -> None:
        self._holes.append(len(self._places))
        self._places.append(place)

    def _fill(self, text: str, place: Place) -> None:
        for _ in range(text.count(HOLE)):
            self._add(place)

    def _restrict(self, place: Place, *holes: int) -> None:
        for hole in holes:
            current = self._places[hole]
            if current.quotes is not None and current.inline is None:
                self._places[hole] = place._replace(inline=None, refusal=places.JOINS_NEIGHBOUR)
            elif place.strictness > current.strictness:
                self._places[hole] = place

    def _never_inline(self, *holes: int) -> None:
        for hole in holes:
            if self._places[hole].quotes is not None:
                self._places[hole] = self._places[hole]._replace(inline=None)

    def _take(self, pattern: re.Pattern[str]) -> str:
        match = pattern.match(self._text, self._at)
        taken = match[0] if match else ""
        self._at += len(taken)
        return taken

    def _skip(self, char: str) -> bool:
        found = self._text.startswith(char, self._at)
        self._at += found
        return found

    def _peek_after_blanks(self) -> str:
        self._take(_BLANKS)
        return self._text[self._at : self._at + 1]
