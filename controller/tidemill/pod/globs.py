"""Globs, with `*`, `?`, `[…]`, `**` and `{a,b}`."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from tidemill.api.limits import MAX_GLOB_ALTERNATIVES
from tidemill.pod.outcome import Failure

_LITERAL = re.compile(r"(?:[^*?\[]|\[[*?\[{},]\])*")
_TOKEN = re.compile(r"\[!?\]?[^\]/]*\]|.", re.DOTALL)
_RANGE = re.compile(r"([0-9]{1,9})\.\.([0-9]{1,9})")


def alternatives(pattern: str) -> list[str]:
    """The patterns that its braces stand for, as in bash. Inside `[…]`, a brace or comma is a plain character."""
    # For each open brace, its choices so far, each with all its spellings.
    groups: list[list[list[str]]] = [[[""]]]
    for token in _TOKEN.findall(pattern):
        if token == "{":
            groups.append([[""]])
        elif token == "," and groups[1:]:
            groups[-1].append([""])
        else:
            endings = _spellings(groups.pop()) if token == "}" and groups[1:] else [token]
            groups[-1][-1] = _joined(groups[-1][-1], endings)
    # A brace that is never closed is a plain character.
    patterns = groups[0][0]
    for choices in groups[1:]:
        for position, choice in enumerate(choices):
            patterns = _joined(patterns, [("," if position else "{") + each for each in choice])
    return list(dict.fromkeys(patterns))


def _spellings(choices: list[list[str]]) -> list[str]:
    if choices[1:]:
        return [each for choice in choices for each in choice]
    if not choices[0][1:] and (ends := _RANGE.fullmatch(choices[0][0])):
        low, high = sorted(map(int, ends.groups()))
        width = max(len(end) if end.startswith("0") else 0 for end in ends.groups())
        return [str(number).zfill(width) for number in range(low, min(high, low + MAX_GLOB_ALTERNATIVES) + 1)]
    return [f"{{{each}}}" for each in choices[0]]


def _joined(starts: list[str], endings: list[str]) -> list[str]:
    if len(starts) * len(endings) > MAX_GLOB_ALTERNATIVES:
        raise Failure(f"the braces of the pattern give more than {MAX_GLOB_ALTERNATIVES:,} alternatives; use * or […]")
    return [start + ending for start in starts for ending in endings]


def literal_start(pattern: str) -> tuple[str, bool]:
    """What every match starts with, and whether that is the whole pattern."""
    start = _LITERAL.findall(pattern)[0]
    return re.sub(r"\[(.)\]", r"\1", start), start == pattern


def matches_key(pattern: Sequence[str], key: Sequence[str]) -> bool:
    """Whether the key, or a folder that it lies in, matches. Both are split at "/"."""
    reached = {0}
    for position, part in enumerate(pattern, 1):
        # A last ** stands for what lies in a folder, and not for the folder itself.
        if part == "**" and reached and position < len(pattern):
            reached = set(range(min(reached), len(key) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(key) and fnmatchcase(key[at], part or "*")}
    return bool(reached)
