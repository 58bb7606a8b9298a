"""Commands that start a shell, or evaluate their arguments however those were quoted, such as `sh -c` and `eval`."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tidemill.engine.template.shell.places import ARITHMETIC, CODE, HOLE, VARIABLE_NAME, Place

SHELLS = frozenset({"sh", "bash", "dash", "ash", "zsh", "ksh"})
_PREFIXES = frozenset({"command", "builtin", "exec", "time", "sudo", "env", "nohup", "busybox"})
_LAUNCHERS = frozenset({"env", "busybox", "tini", "dumb-init", "timeout", "nice", "nohup", "setsid", "stdbuf", "time"})
_ASSIGNMENT = re.compile(r"[A-Za-z_][\w\0]*(?:\[.*\])?\+?=")
_COMPARISONS = frozenset({"-eq", "-ne", "-lt", "-le", "-gt", "-ge"})
_MAX_SHELL_WORDS = 32
_DECLARATIONS = frozenset({"declare", "typeset", "local", "readonly", "export"})


class Word(NamedTuple):
    text: str
    """The word without its quotes."""
    holes: Sequence[int]
    """The numbers of the values in it, less those inside command substitutions."""
    source: str = ""


def program(path: str) -> str:
    return path.rpartition("/")[2]


def find_script(argv: Sequence[str]) -> tuple[int, int] | None:
    """The indexes of SHELL and SCRIPT in `… SHELL [OPTION…] -c [OPTION…] SCRIPT …`."""
    shell, has_script, skip = None, False, False
    for index, word in enumerate(argv):
        if skip:
            skip = False
        elif shell is not None and word.startswith(("-", "+")) and not any(map(str.isspace, word)):
            short = not word.startswith("--")
            has_script |= short and "c" in word
            skip = (short and "o" in word.lower()) or word in ("--rcfile", "--init-file")
        elif shell is not None and has_script:
            return shell, index
        else:
            shell = index if program(word) in SHELLS else None
    return None


def passes_env_on(launcher: Sequence[str]) -> bool:
    """Whether the words before a shell surely start it with the container's environment, as `sudo` does not."""
    return all(
        word not in ("-", "-i", "--ignore-environment")
        and (program(word) in _LAUNCHERS or word.startswith("-") or "=" in word or word[:1].isdigit())
        for word in launcher
    )


def _command(words: Sequence[Word]) -> tuple[str, Sequence[Word]]:
    for index, word in enumerate(words):
        if not (word.text in _PREFIXES or word.text.startswith("-") or _ASSIGNMENT.match(word.text)):
            return program(word.text), words[index + 1 :]
    return "", ()


def runs_its_input(words: Sequence[Word]) -> bool:
    name, args = _command(words[:_MAX_SHELL_WORDS])
    operands = [word.text for word in args if not word.text.startswith("-") and word.text != "pipefail"]
    if name == "ssh":
        return len(operands) == 1 or any(program(operand) in SHELLS for operand in operands)
    return name in SHELLS and (not operands or any(word.text == "-s" for word in args))


def evaluated(words: Sequence[Word]) -> Iterator[tuple[Sequence[int], Place]]:
    """The values that this simple command would evaluate, with what may stand there."""
    name, args = _command(words)
    if script := find_script([word.text for word in words]):
        yield words[script[1]].holes, CODE
    if name in ("eval", "trap", "alias", "ssh", "su", "watch"):
        yield from ((word.holes, CODE) for word in args)
    elif name == "let":
        yield from ((word.holes, ARITHMETIC) for word in args)
    elif name in _DECLARATIONS:
        yield from _declared(args)
    elif name in ("read", "unset", "mapfile", "readarray"):
        for index, word in enumerate(args):
            if not (index and args[index - 1].text in ("-p", "-d", "-t")):
                yield from _variable(word.text, word.holes)
    elif name in ("[[", "[", "test", "printf"):
        for index, word in enumerate(args[:-1]):
            if word.text == "-v" and (name != "printf" or index == 0):
                yield from _variable(args[index + 1].text, args[index + 1].holes)
            elif name == "[[" and word.text in _COMPARISONS:
                yield [*args[index - 1].holes, *args[index + 1].holes], ARITHMETIC


def _variable(name: str, holes: Sequence[int]) -> Iterator[tuple[Sequence[int], Place]]:
    before_subscript = name.partition("[")[0].count(HOLE)
    yield holes[:before_subscript], VARIABLE_NAME
    yield holes[before_subscript:], ARITHMETIC


def _declared(args: Sequence[Word]) -> Iterator[tuple[Sequence[int], Place]]:
    flags = {flag for word in args if word.text.startswith("-") for flag in word.text}
    for word in args:
        name = word.text.partition("=")[0]
        in_name = name.count(HOLE)
        yield from _variable(name, word.holes[:in_name])
        if "i" in flags:
            yield word.holes[in_name:], ARITHMETIC
        elif flags & set("aAn"):
            yield word.holes[in_name:], CODE
