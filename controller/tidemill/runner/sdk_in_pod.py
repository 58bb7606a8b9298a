"""What `import tidemill` gives in a task. Each code archive has this file as `tidemill/__init__.py`.

A task imports its function's module, which builds its workflows again. Here that only notes each task's function, so
the image needs neither Tidemill nor its libraries.
"""

import importlib
import os
import sys

# An image that does have Tidemill keeps its command line.
__path__ = [os.path.join(folder, "tidemill") for folder in sys.path]
__all__ = ["BuildError", "Dataset", "Group", "Pool", "Task", "Workflow", "task", "wait"]
__all__ += ["airflow", "bash", "call", "command", "join", "python", "run", "shell", "use"]

# Importing `typing` would slow every task's start.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_open: "list[Workflow]" = []
_functions: "dict[tuple[str, str], Any]" = {}


def _make_importable(root: str, path: str) -> str:
    """Gives the name of the file's module, which begins with the outermost package that holds it."""
    parts = path.split("/")
    inside = (at for at in range(1, len(parts)) if os.path.isfile(os.path.join(root, *parts[:at], "__init__.py")))
    start = next(inside, len(parts)) - 1
    sys.path[:0] = [os.path.join(root, *parts[:start]), root, os.path.join(root, "src")]
    sys.path.append(os.path.join(root, *parts[:-1]))
    name = ".".join(parts[start:])[: -len(".py")]
    return name[: -len(".__init__")] if name.endswith(".__init__") else name


def import_file(root: str, path: str) -> "Any":
    """Import a project's file. The command line does so too, and so both see the same modules."""
    from importlib.machinery import SourceFileLoader
    from importlib.util import find_spec, module_from_spec, spec_from_file_location

    file, name = os.path.join(root, *path.split("/")), _make_importable(root, path)
    try:
        spec: Any = find_spec(name)
    except (ImportError, ValueError):
        spec = None
    if spec and spec.origin == file:
        return importlib.import_module(name)
    # Its name is that of a module in use, or has a dot.
    name = "<{}>".format(path.rpartition(".")[0].replace(".", "_"))
    spec = spec_from_file_location(name, file, loader=SourceFileLoader(name, file))
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _enter_code() -> str:
    """A relative path then means what it does to the author, who works in the project's root."""
    os.chdir(os.environ["TIDEMILL_CODE"])
    return os.environ["TIDEMILL_CODE"]


def imported(path: str, name: str) -> "Any":
    """The function that a file has at its top level."""
    found = getattr(import_file(_enter_code(), path), name)
    return found.function if isinstance(found, _Function) else found


def called(path: str, workflow: str, name: str, mark: str = "", count: int = 0) -> "Any":
    """The function of a task that a file creates. This also finds one that was made in a loop or by a factory.

    A loop over a set or a folder has another order in each pod, so the `mark` counts for more than a numbered name.
    """
    root = _enter_code()
    import_file(root, path)
    functions = {task: function for (owner, task), function in _functions.items() if owner == workflow}
    if mark:
        found = marks(functions, root)
        fitting = [task for task in found if found[task][0] == mark]
        if fitting:
            name = name if name in fitting else fitting[0]
        # With no mark that fits, the values depend on the machine, as those of its variables do.
        elif found.get(name, ("", 0))[1] != count:
            functions = {}
    if name not in functions:
        sys.exit(
            f'In this pod, {path} does not create the task "{name}" of "{workflow}" as it did when it was deployed.'
        )
    return functions[name]


def marks(functions: "dict[str, Any]", root: str) -> "dict[str, tuple[str, int]]":
    """By task, a digest of what tells its function from others of the same `def`, and how many tasks that `def` has."""
    from hashlib import sha256

    siblings: dict[Any, dict[str, Any]] = {}
    for name, function in functions.items():
        if hasattr(function, "__code__"):
            siblings.setdefault(function.__code__, {})[name] = function
    found = {}
    for code, named in siblings.items():
        differing: dict[str, list[str]] = {name: [] for name in named}
        for values in zip(*map(_captured, named.values())):  # noqa: B905
            if len(set(map(id, values))) > 1:
                texts = [_described(value, root) for value in values]
                for name, text in zip(named, texts if len(set(texts)) > 1 else ()):  # noqa: B905
                    differing[name].append(text)
        for name, texts in differing.items():
            if texts:
                found[name] = sha256(ascii([code.co_name, *texts]).encode()).hexdigest()[:12], len(named)
    return found


def _captured(function: "Any") -> "list[Any]":
    values = [function.__defaults__, function.__kwdefaults__]
    for cell in function.__closure__ or ():
        try:
            values.append(cell.cell_contents)
        except ValueError:
            values.append(None)
    return values


def _described(value: "Any", root: str, depth: int = 6) -> str:
    """The same on the author's machine and in a pod. A library's object gives nothing, since it may hold anything."""
    kind = type(value)
    module, file = (
        str(kind.__module__).partition(".")[0],
        getattr(sys.modules.get(kind.__module__), "__file__", "") or "",
    )
    if isinstance(value, (str, bytes, int, float, os.PathLike)) or module in ("datetime", "decimal"):
        return str(os.fspath(value) if isinstance(value, os.PathLike) else value).replace(root + os.sep, "")
    if isinstance(value, type):
        return value.__name__
    if isinstance(value, dict):
        parts = list(value.items())
    elif isinstance(value, (list, tuple, set, frozenset)):
        parts = list(value)
    elif kind is type(_described):
        parts = [value.__code__.co_name, value.__code__.co_firstlineno, *_captured(value)]
    elif module != "tidemill" and file.startswith(root + os.sep) and "site-packages" not in file[len(root) :]:
        names = getattr(value, "__dataclass_fields__", None) or getattr(value, "__dict__", ())
        parts = [(name, getattr(value, name, None)) for name in names if name == "_name_" or name[:1] != "_"]
    else:
        return ""
    texts = [_described(part, root, depth - 1) for part in parts] if depth else []
    return ",".join(texts if isinstance(value, (list, tuple)) else sorted(texts)).join("()")


def defined(path: str, line: int) -> "Any":
    """A self-contained function, without running the rest of its file."""
    import __future__

    import ast

    root = _enter_code()
    _make_importable(root, path)
    file = os.path.join(root, path)
    with open(file, "rb") as source:
        module = ast.parse(source.read(), file)
    functions = (each for each in ast.walk(module) if isinstance(each, (ast.FunctionDef, ast.AsyncFunctionDef)))
    function = min((each for each in functions if each.lineno >= line), key=lambda each: each.lineno)
    function.decorator_list, module.body = [], [function]
    scope = vars(sys.modules["__main__"])
    exec(compile(module, file, "exec", __future__.annotations.compiler_flag), scope)
    return scope[function.name]


class BuildError(Exception):
    pass


class _Inert:
    """Takes all that a file may do with a task, a group or an output."""

    def __init__(self, name: str = "", *args: "Any", **fields: "Any") -> None:
        self.name = name

    def _same(self, *args: "Any", **kwargs: "Any") -> "Any":
        return self

    __enter__ = __getitem__ = __lt__ = __le__ = __gt__ = __ge__ = __rrshift__ = __rlshift__ = _same
    output = property(_same)

    def __rshift__(self, other: "Any") -> "Any":
        return other

    __lshift__ = __rshift__

    def __exit__(self, *error: "Any") -> None:
        pass

    def __iter__(self) -> "Any":
        return iter(())

    def __format__(self, layout: str) -> str:
        return ""


class Task(_Inert):
    pass


class Group(_Inert):
    """It may be entered again after its workflow's block has ended."""

    def __init__(self, name: str, **fields: "Any") -> None:
        self.name, self._workflow = name, _open[-1]

    def __enter__(self) -> "Group":
        _open.append(self._workflow)
        return self

    def __exit__(self, *error: "Any") -> None:
        _open.pop()


class Dataset(_Inert):
    pass


class Pool(_Inert):
    pass


class Workflow(_Inert):
    def __init__(self, name: str, **fields: "Any") -> None:
        self.name = name
        self.uses: dict[str, int] = {}

    def __enter__(self) -> "Workflow":
        _open.append(self)
        return self

    def __exit__(self, *error: "Any") -> None:
        _open.pop()

    def __call__(self, define: "Any" = lambda: None) -> "Workflow":
        with self:
            define()
        return self


class _Function:
    def __init__(self, function: "Any", name: "str | None") -> None:
        self.function, self._name = function, name or function.__name__

    def __call__(self, *args: "Any", **kwargs: "Any") -> "Any":
        if not _open:
            return self.function(*args, **kwargs)
        workflow = _open[-1]
        uses = workflow.uses[self._name] = workflow.uses.get(self._name, 0) + 1
        name = self._name if uses == 1 else f"{self._name}_{uses}"
        _functions[workflow.name, name] = self.function
        return Task(name)

    map = __call__

    def options(self, *, name: "str | None" = None, **fields: "Any") -> "_Function":
        return _Function(self.function, name or self._name)


def task(function: "Any" = None, *, name: "str | None" = None, **fields: "Any") -> "Any":
    return _Function(function, name) if function else lambda function: _Function(function, name)


class _Sensors:
    def __getattr__(self, name: str) -> "type[Task]":
        return Task


wait = _Sensors()
airflow = bash = call = command = join = python = run = shell = use = Task
