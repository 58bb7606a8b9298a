"""Running Python files to get the objects that they create."""

import importlib
import inspect
import os
import sys
import traceback
from contextlib import redirect_stdout
from contextvars import copy_context
from functools import cache, partial
from pathlib import Path
from typing import Any

from tidemill.manifests.loader import Document, Lines, Unreadable
from tidemill.manifests.objects import Finding, Manifest
from tidemill.runner import sdk_in_pod
from tidemill.sdk.functions import TaskFunction
from tidemill.sdk.graph import Task, Workflow
from tidemill.sdk.resources import Recording, Resource, recording
from tidemill.sdk.source import Call, NeedsModule
from tidemill.sdk.values import BuildError

_TIDEMILL = str(Path(__file__).parents[1]) + os.sep


class MissingModule(Unreadable):
    """A file imports what is not installed here."""


class Loader:
    """A module that several of its files import gives its objects once. Close it to forget those modules."""

    def __init__(self) -> None:
        self._imports: dict[tuple[str, int, str, str], dict[str, Any]] = {}
        self._folders: tuple[Path, Path] | None = None
        self._modules: list[str] = []
        self.imported: set[Path] = set()
        """The projects' files that have run, and those that they reached by adding a folder to the path."""

    def load(self, root: Path, file: Path) -> list[Manifest]:
        """In the order of creation, each under the full path of its own file. Raises `Unreadable`."""
        if self._folders != (root, file.parent):
            # Two folders may each have a module of the same name.
            self.close()
        self._folders = root, file.parent
        record = Recording(cache(partial(_is_own, root)))
        try:
            # What the file prints must not end up among the manifests.
            with redirect_stdout(sys.stderr):
                copy_context().run(self._import, record, root, file)
            return [_manifest(each, root, record) for each in record.resources if self._is_new(each)]
        except (Exception, SystemExit) as error:
            raise _explained(error, str(file)) from None

    def close(self) -> None:
        while self._modules:
            sys.modules.pop(self._modules.pop(), None)

    def _import(self, record: Recording, root: Path, file: Path) -> None:
        recording.set(record)
        path, before, writes_none = list(sys.path), set(sys.modules), sys.dont_write_bytecode
        # Bytecode would litter the project, and hide an edit of the same length within the same second.
        sys.dont_write_bytecode = True
        importlib.invalidate_caches()
        try:
            if file not in self.imported:
                sdk_in_pod.import_file(str(root), file.relative_to(root).as_posix())
        finally:
            added = tuple(f"{os.path.normpath(root / each)}{os.sep}" for each in sys.path if each not in path)
            for name in sys.modules.keys() - before:
                names = getattr(sys.modules[name], "__dict__", {})
                source = os.path.normpath(given) if (given := names.get("__file__")) else ""
                if record.is_own(source or next(iter(names.get("__path__") or ()), "")):
                    self._modules.append(name)
                    self.imported.update([Path(source)] if source else ())
                elif (
                    source.startswith(added) and not Path(source).is_relative_to(root) and "site-packages" not in source
                ):
                    self.imported.add(Path(source))
            sys.path[:], sys.dont_write_bytecode = path, writes_none

    def _is_new(self, resource: Resource) -> bool:
        file, line, names = resource.place
        return self._imports.setdefault((file, line, resource.kind, resource.name), names) is names


def _is_own(root: Path, file: str) -> bool:
    path = Path(os.path.normpath(file))
    if not path.is_relative_to(root) or file.startswith(_TIDEMILL):
        return False
    libraries = (Path(each) for each in (sys.prefix, sys.base_prefix) if not root.is_relative_to(each))
    return "site-packages" not in path.relative_to(root).parts and not any(map(path.is_relative_to, libraries))


def _manifest(resource: Resource, root: Path, record: Recording) -> Manifest:
    file, line, _ = resource.place
    if not isinstance(resource, Workflow):
        return Manifest(file, Document(resource.manifest(), line, {}))
    calls = {position: (task, task.call) for position, task in enumerate(resource.tasks) if task.call}
    needs_code = next(filter(None, (_why_not_alone(*each, record) for each in calls.values())), None)
    marks = sdk_in_pod.marks({task.name: call.function for task, call in calls.values()}, str(root))
    programs = {
        at: _program(task, call, root, record, marks.get(task.name, ()), with_module=bool(needs_code))
        for at, (task, call) in calls.items()
    }
    if needs_code:
        for position, program in programs.items():
            resource.tasks[position].program = program
    body = resource.manifest()
    spec = body["spec"]
    lines: Lines = {id(body): {"spec": line}, id(spec): dict.fromkeys(spec, line)}
    for key, nodes in (("tasks", resource.tasks), ("groups", resource.groups)):
        if nodes:
            lines[id(spec[key])] = {at: node.line if node.file == file else line for at, node in enumerate(nodes)}
    return Manifest(file, Document(body, line, lines), programs, needs_code)


def _written_at(call: Call, record: Recording) -> tuple[str, int] | None:
    """The function's file and first line, if that file is the project's."""
    code = getattr(inspect.unwrap(call.function), "__code__", None)
    return (
        (os.path.normpath(code.co_filename), code.co_firstlineno) if code and record.is_own(code.co_filename) else None
    )


def _why_not_alone(task: Task, call: Call, record: Recording) -> Finding | None:
    try:
        call.alone()
    except NeedsModule as error:
        return Finding(*(_written_at(call, record) or (task.file, task.line)), "", str(error))
    return None


def _program(
    task: Task, call: Call, root: Path, record: Recording, mark: tuple[str | int, ...], *, with_module: bool
) -> str:
    """If all of a workflow's functions are self-contained, its module may import what only building it needs."""
    written = _written_at(call, record)
    file, line = written or (task.file, task.line)
    path = Path(file).relative_to(root).as_posix()
    place = f"{path}:{line}"
    if not with_module:
        return call.from_code(place, "defined", path, line) if written else call.alone()
    name = call.function.__name__
    bound = inspect.unwrap(call.function).__globals__.get(name) if written else None
    # After a loop, the name is that of whichever function came last.
    if not mark and (bound.function if isinstance(bound, TaskFunction) else bound) is call.function:
        return call.from_code(place, "imported", path, name)
    creator = Path(task.file).relative_to(root).as_posix()
    return call.from_code(place, "called", creator, task.workflow.name, task.name, *mark)


def _explained(error: BaseException, file: str) -> Unreadable:
    if isinstance(error, SyntaxError) and error.filename == file:
        return Unreadable(error.lineno or 1, f"not valid Python: {error.msg}")
    frames = traceback.extract_tb(error.__traceback__)
    line = next((frame.lineno for frame in reversed(frames) if frame.filename == file), None)
    if isinstance(error, BuildError):
        line = error.line or line
    message = str(error) if isinstance(error, BuildError) else f"{type(error).__name__}: {error}"
    if "'list' and 'list'" in message and (">>" in message or "<<" in message):
        message = "Python has no arrow between two lists; put a join() between them, or make one a Group"
    elif line and frames[-1].filename != file and not frames[-1].filename.startswith(("<", _TIDEMILL)):
        message += f" (raised at {frames[-1].filename}:{frames[-1].lineno})"
    if isinstance(error, ModuleNotFoundError):
        cure = "If it comes from a package, list that in the project's pyproject.toml or requirements.txt."
        return MissingModule(line or 1, f"{message}. {cure}")
    return Unreadable(line or 1, message)
