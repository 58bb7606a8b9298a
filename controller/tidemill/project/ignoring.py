"""The rules of .gitignore files, as Git applies them."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from tidemill.project.project import Project

# The second is for what Git should keep and a deployment should not.
_FILES = (".gitignore", ".tidemillignore")


class Rule(NamedTuple):
    base: str
    """The folder that it is written for, with a slash at the end."""
    regex: re.Pattern[str]
    ignores: bool
    only_folders: bool


def is_ignored(path: str, rules: Sequence[Rule], *, is_folder: bool) -> bool:
    """For a path whose folder is not ignored. The last rule that matches decides."""
    for rule in reversed(rules):
        found = (is_folder or not rule.only_folders) and rule.regex.search(path[len(rule.base) :])
        # pathspec also matches what lies below a match, and then fills a group. Git asks only about the path itself.
        if found and not found.lastgroup:
            return rule.ignores
    return False


def rules_in(folder: Path) -> list[Rule]:
    return [rule for name in _FILES for rule in _read(folder / name, folder)]


def rules_above(project: Project) -> list[Rule]:
    """Those that its repository has for the project's root. A root that they ignore is no part of the repository."""
    if not (folder := project.repository):
        return []
    rules = list(_read(folder / ".git/info/exclude", folder))
    for part in project.root.relative_to(folder).parts:
        rules += rules_in(folder)
        folder /= part
        if is_ignored(folder.as_posix(), rules, is_folder=True):
            return []
    return rules


def _read(file: Path, folder: Path) -> Iterator[Rule]:
    if not file.is_file():
        return
    for line in os.fsdecode(file.read_bytes()).removeprefix("\ufeff").splitlines():
        only_folders = line.rstrip(" ").endswith("/")
        try:
            spec = GitIgnoreSpec.from_lines([line.rstrip(" ")[:-1] if only_folders else line], backend="simple")
        except (ValueError, re.error):
            # Git too lets a malformed pattern match nothing.
            continue
        for pattern in spec.patterns:
            if pattern.regex and pattern.include is not None:
                yield Rule(f"{folder.as_posix()}/", pattern.regex, pattern.include, only_folders)
