"""A log's lines as a person reads them: without terminal codes, numbered, and with errors and warnings marked."""

import re
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from tidemill.api.base import Json

_LONGEST_LINE = 4000
_BESIDE_A_MATCH, _BESIDE_A_LINE = 2, 200
_TERMINAL_CODE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_ERROR_WORDS = ("error", "exception", "fatal", "critical", "panic", "traceback")


def _word(words: str) -> str:
    """A word that is no part of an option or a path, and that does not report a count of none."""
    after_none = r"(?<!\bno )(?<!(?<![-\w.:,])0 )"
    # The value must end there: PostgreSQL's errors may begin with "null value in column".
    before_none = r"(?:\(s\))?\W{1,4}(?:0|none|null|false)(?:\s*$|[,;)\]}\"']|\s+[\w.]+[=:])"
    return rf"(?<![-\w/.]){after_none}(?:{words})(?![-\w/]|\.\w|{before_none})"


_ERROR = re.compile(_word("error|fatal|critical|panic|traceback") + r"|\w(?:error|exception):|\b[1-9]\d* errors\b")
_WARNING = re.compile(_word("warn|warning") + r"|\wwarning:")


def is_error(folded: str) -> bool:
    return any(word in folded for word in _ERROR_WORDS) and bool(_ERROR.search(folded[:_LONGEST_LINE]))


class Line(NamedTuple):
    number: int
    text: str
    match_at: int | None = None
    """Where the match begins, in a line that the search has chosen."""

    def shown(self) -> Json:
        """Of a long line, the part that has the match."""
        start = self.match_at - 100 if self.match_at and self.match_at > _LONGEST_LINE - 100 else 0
        text, rest = self.text[start : start + _LONGEST_LINE], len(self.text) - start - _LONGEST_LINE
        folded = text.lower()
        return {
            "number": self.number,
            "text": "… " * bool(start) + text + (f" … {rest:,} more characters" if rest > 0 else ""),
            "level": "bad" if is_error(folded) else "warn" if "warn" in folded and _WARNING.search(folded) else None,
            "isMatch": self.match_at is not None,
        }


class Sieve:
    """Chooses the lines that hold a text or report an error, or the line of a number, with those around them."""

    def __init__(self, text: str = "", *, errors: bool = False, around: int = 0) -> None:
        self._text, self._errors, self._around = text.lower(), errors, around
        self._context = _BESIDE_A_LINE if around else _BESIDE_A_MATCH
        self._before: deque[Line] = deque(maxlen=self._context)
        self._count = self._shown_until = 0
        self._is_mid_line = False
        self.is_search = bool(text or errors or around)
        """Otherwise every line is chosen."""
        self.matches = 0

    def sift(self, piece: bytes) -> Iterator[Line]:
        """A piece holds whole lines, unless one is huge."""
        if not piece:
            return
        texts = _TERMINAL_CODE.sub("", piece.decode(errors="replace")).removesuffix("\n").split("\n")
        first = self._count + (not self._is_mid_line)
        self._count, self._is_mid_line = first + len(texts) - 1, not piece.endswith(b"\n")
        for number, raw in enumerate(texts, first):
            # A progress bar redraws its line after a carriage return.
            text = raw.rstrip("\r").rpartition("\r")[2] if "\r" in raw else raw
            if not self.is_search:
                yield Line(number, text)
            elif (at := self._match(number, text)) >= 0:
                self.matches, self._shown_until = self.matches + 1, number + self._context
                yield from self._before
                self._before.clear()
                yield Line(number, text, at)
            elif number <= self._shown_until:
                yield Line(number, text)
            else:
                self._before.append(Line(number, text))

    def _match(self, number: int, text: str) -> int:
        if self._around:
            return 0 if number == self._around else -1
        folded = text.lower()
        return folded.find(self._text) if not self._errors or is_error(folded) else -1
