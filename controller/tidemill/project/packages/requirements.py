"""Which of a project's files say what it requires. uv reads them; this only follows where they point."""

import codecs
import hashlib
import json
import posixpath
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from tidemill.project import credentials
from tidemill.project.errors import ProjectError
from tidemill.project.project import Project
from tidemill.project.tree import walk

PYPROJECT, LOCK, REQUIREMENTS = "pyproject.toml", "uv.lock", "requirements.txt"
_SETTINGS, _SETUP = "uv.toml", "setup.py"
_COMMENT = re.compile(r"(^|\s)#.*")
_OPTION = re.compile(r"(--[\w-]+|-\w)[\s=]*(.*)")
_INCLUDES, _EDITABLE, _FIND_LINKS = (
    ("-r", "--requirement", "-c", "--constraint"),
    ("-e", "--editable"),
    ("-f", "--find-links"),
)
_TIDEMILL = re.compile(
    r"^tidemill(?![\w.-])|[#&]egg=tidemill(?![\w.-])|/tidemill(\.git)?/?(\[.*\])?([@#][^/]*)?$", re.I
)
_NAMED = re.compile(r"^[\w.-]+\s*(\[[^\]]*\])?\s*@\s*")
_FILE_URL = re.compile(r"^(file:(//)?)?(/?\$\{PROJECT_ROOT\}/?)?")
_PLACE = re.compile(r"(.*?)(?:\[([^\]]*)\])?\s*(?:;.*|\s--hash.*|#.*)?")
_LOCAL = re.compile(r"[./\\]|file:|[A-Za-z]:[\\/]|\$\{PROJECT_ROOT|[^:\s]*(/|\.whl\b|\.tar\.gz\b|\.zip\b)")
_PASSWORD = re.compile(r"https?://[^\s/:@\"']*:(?!\$\{\w+\}@)[^\s/@\"']+@")


@dataclass
class Requirements:
    sources: list[str] = field(default_factory=list)
    """The files for uv to start from. With none, the project requires nothing."""
    extras: list[str] = field(default_factory=list)
    locked: bool = False
    files: dict[str, bytes | Path] = field(default_factory=dict)
    """All that uv may read, by its name in the project."""
    meanings: dict[str, Any] = field(default_factory=dict)
    """What counts of each file, so that a comment or a linter's setting installs nothing again."""

    @property
    def digest(self) -> str:
        parts = [self.sources, self.extras, self.locked, self.meanings]
        return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()


def find_requirements(project: Project, files: Mapping[str, Path]) -> Requirements:
    """`files` are those of the project's code. Raises `ProjectError`."""
    if not project.whole:
        return Requirements()
    # Tasks do not need these, so they may well be ignored.
    at_root = {name: project.root / name for name in (PYPROJECT, LOCK, REQUIREMENTS, _SETTINGS)}
    present = {name: path for name, path in at_root.items() if path.is_file() and not path.is_symlink()}
    for name, path in at_root.items():
        if path.is_symlink() and name not in files:
            raise ProjectError(f"{name} is a link to a file that is not part of the project; copy that here")
    return _Finder(present | dict(files)).find()


def requirements_of(project: Project) -> Requirements:
    """Before its code is packed."""
    files = walk(project).files if project.whole else {}
    return find_requirements(project, {name: path for name, path in files.items() if not credentials.by_name(name)})


def refuse_passwords(texts: Mapping[str, bytes | Path]) -> None:
    for name, text in texts.items():
        if isinstance(text, bytes) and _PASSWORD.search(text.decode()):
            raise ProjectError(
                f"{name} has a URL with a password, which all who read logs could see. "
                "Take it out, and put it in the Secret tidemill-index"
            )


class _Finder:
    def __init__(self, files: Mapping[str, Path]) -> None:
        self._files, self._found = files, Requirements()
        self._folders: set[str] = set()
        self._requires_something = self._names_itself = False

    def find(self) -> Requirements:
        found, document = self._found, self._toml(PYPROJECT)
        table, settings = _table(document, "project"), _table(document, "tool", "uv")
        found.locked = bool(table) and LOCK in self._files
        if found.locked:
            self._toml(LOCK)
            found.meanings[LOCK] = self._text(LOCK).split()
        elif REQUIREMENTS in self._files:
            self._read_lines(REQUIREMENTS)
            found.sources += [REQUIREMENTS] if self._requires_something else []
        found.meanings[_SETTINGS] = self._toml(_SETTINGS)
        found.meanings[PYPROJECT] = [settings, *map(table.get, ("dependencies", "optional-dependencies"))]
        for name, each in ((PYPROJECT, settings), (_SETTINGS, found.meanings[_SETTINGS])):
            self._follow_indexes(name, each)
        declared = [each for each in _texts(table.get("dependencies"), PYPROJECT) if not _TIDEMILL.search(each)]
        is_computed = "dependencies" in table.get("dynamic", ()) or (not table and self._has_other_metadata(document))
        if is_computed and (found.locked or self._names_itself or REQUIREMENTS not in self._files):
            self._leave_to_build_backend(document)
        elif declared or found.extras:
            found.sources.append(PYPROJECT)
            self._follow_sources("", document)
        found.locked &= bool(found.sources)
        return found

    def _has_other_metadata(self, document: dict[str, Any]) -> bool:
        return _SETUP in self._files or bool(_table(document, "tool", "poetry", "dependencies"))

    def _leave_to_build_backend(self, document: dict[str, Any]) -> None:
        """It may read any file, but only those that usually hold requirements count as a change."""
        found = self._found
        found.sources.append(PYPROJECT if "project" in document or _SETUP not in self._files else _SETUP)
        found.files = {**self._files, **found.files}
        found.meanings[PYPROJECT] = document
        for name in self._files:
            if re.fullmatch(r"setup\.(py|cfg)|(.*/)?requirements.*\.(txt|in)", name):
                found.meanings[name] = self._text(name).split()

    def _read_lines(self, name: str) -> None:
        """Lines keep their numbers, for uv's messages."""
        self._found.files[name], kept = b"", list[str]()
        for line in re.split(r"(?<!\\)\n", "\n".join(_COMMENT.sub("", each) for each in self._text(name).splitlines())):
            place = f"{name}:{len(kept) + 1}"
            kept += [self._follow_line(name, place, line.replace("\\\n", " ").strip()), *[""] * line.count("\n")]
        self._found.files[name] = "\n".join([*kept, ""]).encode()
        self._found.meanings[name] = [each.split() for each in kept if each]

    def _follow_line(self, name: str, place: str, line: str) -> str:
        """The line as uv is to get it."""
        option, value = found.groups() if (found := _OPTION.fullmatch(line)) else ("", line)
        value = value.strip("\"'") if option else value
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(name), value.replace("\\", "/")))
        if option in _INCLUDES and "://" not in value:
            if beside not in self._files:
                raise _not_in_project(place, value)
            if beside not in self._found.files:
                required = self._requires_something
                self._read_lines(beside)
                self._requires_something = required if option in _INCLUDES[2:] else self._requires_something
            return line.replace("\\", "/")
        if option in _FIND_LINKS and "://" not in value:
            self._take(place, beside if any(self._below(beside)) else value)
        elif value and option in ("", *_EDITABLE, *_INCLUDES[:2]):
            if _TIDEMILL.search(value):
                return ""
            path, extras = _local(value)
            if path == ".":
                # Tasks import the project from its code, so only what it requires is installed.
                self._names_itself = True
                self._found.extras += extras
                return ""
            if path:
                self._take(place, path)
            self._requires_something = True
        return line

    def _follow_sources(self, folder: str, document: dict[str, Any]) -> None:
        name, settings = posixpath.join(folder, PYPROJECT), _table(document, "tool", "uv")
        table = _table(document, "project")
        optional = _table(table, "optional-dependencies").values()
        required = [each for given in (table.get("dependencies"), *optional) for each in _texts(given, name)]
        paths = [_local(each)[0] for each in required if not _TIDEMILL.search(each)]
        # Those of development groups are not installed.
        names = {_normal(each) for each in required} - {"tidemill"}
        for package, given in _table(settings, "sources").items():
            for source in given if isinstance(given, list) else [given]:
                if isinstance(source, dict) and _normal(package) in names:
                    paths.append(str(source.get("path", "")))
                    paths += self._members(folder, settings) if source.get("workspace") else ()
        for path in filter(None, paths):
            self._take(name, posixpath.join(folder, path))

    def _members(self, folder: str, settings: dict[str, Any]) -> Iterator[str]:
        for pattern in _texts(_table(settings, "workspace").get("members"), PYPROJECT):
            for name in self._files:
                if fnmatchcase(name, posixpath.normpath(posixpath.join(folder, pattern, PYPROJECT))):
                    yield posixpath.relpath(posixpath.dirname(name) or ".", folder or ".")

    def _follow_indexes(self, name: str, settings: dict[str, Any]) -> None:
        indexes = settings.get("index")
        urls = (
            [str(each.get("url", "")) for each in indexes if isinstance(each, dict)]
            if isinstance(indexes, list)
            else []
        )
        for given in (settings.get("find-links"), _table(settings, "pip").get("find-links")):
            urls += _texts(given, name)
        for url in urls:
            if url and "://" not in url:
                self._take(name, url)

    def _take(self, place: str, given: str) -> None:
        """A wheel, a folder of wheels, or a package's folder. All of its content counts."""
        path = posixpath.normpath(given)
        if path == "." or path in self._folders:
            return
        self._folders.add(path)
        if not (names := list(self._below(path))):
            raise _not_in_project(place, given)
        for name in names:
            self._found.files[name] = self._files[name]
            self._found.meanings[name] = hashlib.sha256(self._files[name].read_bytes()).hexdigest()
        self._follow_sources(path, self._toml(f"{path}/{PYPROJECT}"))

    def _below(self, path: str) -> Iterator[str]:
        return (name for name in self._files if name == path or name.startswith(f"{path}/"))

    def _toml(self, name: str) -> dict[str, Any]:
        if name not in self._files:
            return {}
        self._found.files[name] = (text := self._text(name)).encode()
        try:
            return tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            raise ProjectError(f"{name} is not valid TOML: {error}") from None

    def _text(self, name: str) -> str:
        data = self._files[name].read_bytes()
        is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        # Text in a Windows code page can differ from UTF-8 only in comments. `>>` in PowerShell adds a second BOM.
        return data.decode("utf-16" if is_wide else "utf-8", "replace").replace("\ufeff", "")


def _local(requirement: str) -> tuple[str, list[str]]:
    """The path that it names, if it names one, and its extras."""
    target = _NAMED.sub("", requirement)
    if not _LOCAL.match(target) or not (place := _PLACE.fullmatch(_FILE_URL.sub("", target))):
        return "", []
    named = _NAMED.match(requirement)
    extras = re.findall(r"[\w.-]+", (named and named[1]) or place[2] or "")
    return posixpath.normpath(unquote(place[1]).replace("\\", "/")), extras


def _normal(requirement: str) -> str:
    return re.sub(r"[_.-]+", "-", re.split(r"[^\w.-]", requirement.strip())[0]).lower()


def _table(document: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document if isinstance(document, dict) else {}


def _texts(given: Any, name: str) -> list[str]:
    if given is not None and not (isinstance(given, list) and all(isinstance(each, str) for each in given)):
        raise ProjectError(f"{name} has {given!r:.80} where a list of strings belongs")
    return given or []


def _not_in_project(place: str, path: str) -> ProjectError:
    return ProjectError(f"{place} names {path}, which is missing, is ignored or lies outside the project")
