"""Warnings of a `command`, `args` or `env` that is written as for a shell, though none reads it."""

import re
from collections.abc import Iterator

from tidemill.api.task import Task
from tidemill.engine.common import metering
from tidemill.engine.common.problems import Path, Problem
from tidemill.engine.compile.actions import argv_paths
from tidemill.engine.compile.warnings.resources import containers_of
from tidemill.engine.jobs.masking import has_valid_argv
from tidemill.engine.template.shell.commands import SHELLS, find_script, program
from tidemill.engine.template.syntax import TAG

_OPERATOR = re.compile(r"\|\|?|&&|2?>>?|<|2>&1")
_VARIABLE = re.compile(r"(?<!\$)\$(?:([A-Z][A-Z0-9_]+)\b|\{([A-Z][A-Z0-9_]+)\})")
_OPTION_AND_VALUE = re.compile(r"(--[A-Za-z][\w-]*) +([^\s-]\S*)")
_KNOWN_VARIABLE = re.compile(r"PATH|HOME|PYTHONPATH|LD_LIBRARY_PATH|TIDEMILL_\w+")


def command_warnings(task: Task) -> Iterator[Problem]:
    """With paths from the task."""
    if task.command or task.args:
        yield from _argv_warnings((), task.command or [], task.args or [])
    for path, container in containers_of(task):
        if has_valid_argv(container):
            yield from _argv_warnings(path, container.get("command") or [], container.get("args") or [])
    env = task.env or {}
    for name, value in env.items():
        metering.charge(1 + len(value) // metering.CHARACTERS_PER_STEP)
        # Text with spaces is often a script or a template, for a program that does expand it.
        found = _variable_in(value) if "$" in value else None
        if found and (_KNOWN_VARIABLE.fullmatch(found) or found in env or found in (task.secret_env or ())):
            is_of_image = found == name or not (found.startswith("TIDEMILL_") or found in env | (task.secret_env or {}))
            cure = f'Write export {name}="…" in a shell script' if is_of_image else f"Write $({found})"
            yield Problem(("env", name), f"no shell reads env, so ${found} stays as it is. {cure}")


def _variable_in(word: str) -> str | None:
    plain = TAG.sub("x", word)
    found = _VARIABLE.search(plain) if len(plain.split()) == 1 else None
    return found[1] or found[2] if found else None


def _argv_warnings(at: Path, command: list[str], args: list[str]) -> Iterator[Problem]:
    words = [*command, *args]
    paths = [(*at, *path) for path in argv_paths(command, args)]
    metering.charge(sum(3 + len(word) // metering.CHARACTERS_PER_STEP for word in words))
    plain = [TAG.sub("x", word) for word in words]
    if command and len(plain[0].split()) > 1:
        message = f'"{words[0][:60]}" is taken whole as the name of a program. Give each word by itself, or use shell'
        yield Problem(paths[0], message)
    elif found := find_script(plain):
        script = plain[found[1]]
        if words[found[1] + 1 :] and not re.search(r"\$\{?[0-9@*#]|\b(getopts|for|source)\b|(^|\s)\. ", script):
            message = "the shell runs only the word after -c, and ignores the rest. Join them into one, or use shell"
            yield Problem(paths[found[1] + 1], message)
    elif not command and args[1:] and args[0] in ("-c", "-ec") and " " in plain[1] and plain[1] != args[1]:
        message = (
            "if the image's entrypoint is a shell, it runs the values in this as code. Name the program in command"
        )
        yield Problem(paths[1], message)
    elif command and program(plain[0]) in SHELLS and plain[1:] and len(plain[1].split()) > 1:
        yield Problem(
            paths[1], "without -c, the shell takes this for the name of a file. Add -c before it, or use shell"
        )
    else:
        # With only args, the image's entrypoint may be a shell.
        joins_words = not command or program(plain[0]) in ("ssh", "watch", "su", "eval", "parallel", "expr", "test")
        for path, word, shape in zip(paths, words, plain, strict=True):
            if fault := _word_fault(word, shape, joins_words=joins_words):
                yield Problem(path, fault)


def _word_fault(word: str, shape: str, *, joins_words: bool) -> str | None:
    if option := _OPTION_AND_VALUE.fullmatch(shape):
        return f'"{word[:60]}" reaches the program as one argument. Make it two, or write {option[1]}=…'
    if joins_words:
        return None
    if _OPERATOR.fullmatch(shape):
        return f"no shell reads a command, so {word} reaches the program as an argument. Use shell"
    if variable := _variable_in(word):
        return f"no shell reads a command, so ${variable} stays as it is. Write $({variable}), or use shell"
    return None
