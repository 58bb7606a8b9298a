"""Which libraries a Python task imports, and importing them in a process that tasks then fork from."""

import ast
import os
import random
import re
import sys
import threading
from contextlib import suppress
from importlib.machinery import PathFinder
from typing import Any, Iterator  # noqa: UP035

# Such code may mean to change what a later import does, so its task starts a Python of its own.
_PREPARES_IMPORTS = re.compile(
    r"environ\[[^]]*\]\s*\+?=[^=]|environ\.(update|setdefault|pop)|putenv|load_dotenv|sys\.path\b|addsitedir|monkey"
)
_IN_PROJECT = re.compile(r"""_tidemill\.finish\(tidemill\.\w+\((['"])(.+?\.py)\1""")
_INSTALLED = re.compile(r"/((site|dist)-packages|environment/packages)/")


class Unshareable(Exception):
    """The task cannot fork from a process that has done imports for it."""


def libraries_of(source: str, entry: str = "") -> list[str]:
    """The libraries that this source imports, or the module of `entry`, and the user's own modules that those do.

    The user's own modules run anew in each task, since they may read its variables. Raises `Unshareable`.
    """
    module, _, function = entry.partition(":")
    folders = list(sys.path)
    waiting = [module] if entry else list(_imports_of_own(source, "", None))
    in_project = _IN_PROJECT.search(source)
    if in_project:
        # As `sdk_in_pod.py` finds the file. The source's first line says where in it the function is.
        root, parts = os.environ["TIDEMILL_CODE"], in_project[2].split("/")
        folders[:0] = (os.path.join(root, *parts[:depth]) for depth in range(len(parts)))
        line = int(source.partition("\n")[0].rpartition(":")[2])
        waiting += _imports_of_own(_text_of(os.path.join(root, *parts)), ".".join(parts[:-1]), [line])
    seen, libraries = set(), []
    while waiting:
        name = waiting.pop(0)
        if name in seen or name.partition(".")[0] in ("", "tidemill", "tidemill_runner", "__future__", "__main__"):
            continue
        seen.add(name)
        if not _is_own(name, module, folders):
            libraries.append(name)
            continue
        waiting.append(name.rpartition(".")[0])
        spec = _spec_of(name, folders)
        if spec and (spec.origin or "").endswith(".py"):
            waiting += _imports_of_own(_text_of(spec.origin), spec.parent, function.split("."))
    return libraries


def _text_of(path: str) -> str:
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return file.read()


def _imports_of_own(source: str, package: str, functions: Any) -> Iterator[str]:
    if _PREPARES_IMPORTS.search(source):
        raise Unshareable
    # The task itself reports an error in its source.
    with suppress(SyntaxError, ValueError, RecursionError):
        yield from imports_in(ast.parse(source), package, functions)


def imports_in(node: Any, package: str = "", functions: Any = None) -> Iterator[str]:
    """Of the functions in the tree, only those whose name or line is in `functions` count, unless that is None."""
    if isinstance(node, ast.Import):
        yield from (each.name for each in node.names)
    elif isinstance(node, ast.ImportFrom):
        parents = package.split(".")[: len(package.split(".")) + 1 - node.level] if node.level else []
        module = ".".join(filter(None, [*parents, node.module]))
        yield from (module, *(f"{module}.{each.name}" for each in node.names))
    elif isinstance(node, ast.If) and "TYPE_CHECKING" in ast.dump(node.test):
        return
    elif (
        functions is None or not isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)) or _is_among(node, functions)
    ):
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.expr):
                yield from imports_in(child, package, functions)


def _is_among(function: Any, wanted: Any) -> bool:
    return any(each in wanted for each in (function.name, *(at.lineno for at in (function, *function.decorator_list))))


def _spec_of(name: str, folders: list[str]) -> Any:
    """Unlike `importlib.util.find_spec`, this runs no parent package."""
    spec: Any = None
    for part in name.split("."):
        spec = PathFinder.find_spec(part, folders)
        if not spec:
            return None
        folders = list(spec.submodule_search_locations or ())
    spec.name = name
    return spec


def _is_own(name: str, entry_module: str, folders: list[str]) -> bool:
    top = name.partition(".")[0]
    spec = None if top in sys.builtin_module_names else _spec_of(top, folders)
    if not spec:
        return False
    place = os.path.abspath(next(iter(spec.submodule_search_locations or ()), spec.origin or ""))
    is_library = _INSTALLED.search(place) or place.startswith(os.path.dirname(os.__file__) + "/")
    return not is_library or top == entry_module.partition(".")[0]


class Preloaded:
    """What the imports so far have depended on, and what they made that two tasks must not have in common."""

    def __init__(self) -> None:
        self.variables: set[str] = set()
        """Those that an import has read."""
        self.reads_all = False
        self._generators: list[random.Random] = []
        self._tried: set[str] = set()

    def load(self, name: str) -> bool:
        """Whether this process is still fit to fork from."""
        if name in self._tried or name in sys.modules:
            return True
        self._tried.add(name)
        parent, _, child = name.rpartition(".")
        # `from a import b` may name no module.
        if parent in sys.modules and (child == "*" or child in vars(sys.modules[parent])):
            return True
        before, scratch = len(sys.modules), _scratch_files()
        try:
            self.watch(__import__, name)
        except Unshareable:
            return False
        except BaseException as error:
            # The task meets the same error, unless the import got half way.
            is_missing = isinstance(error, ImportError) and f"{name}.".startswith(f"{error.name}.")
            return is_missing or len(sys.modules) == before
        # The worker empties TMPDIR after each task.
        return _scratch_files() <= scratch

    def watch(self, function: Any, *arguments: Any) -> Any:
        """Raises `Unshareable` if the call leaves a thread, which a fork would lack, or a connection."""
        plain, seed = type(os.environ), random.Random.seed
        listed: dict[int, str] = {}

        def get(environ: Any, name: str) -> Any:
            # What looks through all variables looks for its own. Only the very string of a listing is such a read.
            if not (id(name) in listed and name.startswith("TIDEMILL_")):
                self.variables.add(name)
            return plain.__getitem__(environ, name)

        def names(environ: Any) -> Any:
            self.reads_all, found = True, list(plain.__iter__(environ))
            listed.update((id(name), name) for name in found)
            return iter(found)

        def note_seed(generator: Any, a: Any = None, *rest: Any, **named: Any) -> None:
            self._generators += [generator] if a is None else []
            seed(generator, a, *rest, **named)

        os.environ.__class__ = type("environ", (plain,), {"__getitem__": get, "__iter__": names})
        random.Random.seed = note_seed  # type: ignore[assignment,method-assign]
        try:
            result = function(*arguments)
        finally:
            os.environ.__class__ = plain
            random.Random.seed = seed  # type: ignore[method-assign]
        if threading.active_count() > 1 or _has_connection():
            raise Unshareable
        return result

    def reseed(self) -> None:
        """In a fork. Tasks would otherwise all draw the same random numbers."""
        random.seed()
        for generator in self._generators:
            generator.seed()
        for name in ("numpy.random", "torch"):
            if hasattr(sys.modules.get(name), "seed"):
                sys.modules[name].seed()


def _scratch_files() -> set[str]:
    with suppress(KeyError, OSError):
        return set(os.listdir(os.environ["TMPDIR"]))
    return set()


def _has_connection() -> bool:
    for descriptor in os.listdir("/proc/self/fd"):
        with suppress(OSError):
            if os.readlink(f"/proc/self/fd/{descriptor}").startswith("socket:"):
                return True
    return False
