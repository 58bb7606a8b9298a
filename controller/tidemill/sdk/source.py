"""Turning a function into the fields of a `python` task."""

import ast
import builtins
import inspect
import symtable
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from types import FunctionType
from typing import NamedTuple

from tidemill.api.base import Json
from tidemill.api.reencoding import INT64
from tidemill.runner.python_task import RUNNER_MODULE
from tidemill.sdk.values import BuildError
from tidemill.text import one_line

_ARGUMENT_PREFIX = "TIDEMILL_ARG_"
# Annotations may then name what the image lacks.
_HEAD = "from __future__ import annotations\n\n"
_TAIL = """

if __name__ == "__main__":
    import {module} as _tidemill

    _tidemill.finish({call})
"""
_ANY_ARGUMENTS = inspect.signature(lambda *args, **kwargs: None)


class NeedsModule(BuildError):
    """The function does not work without the module that it was written in."""

    def __init__(self, fact: str) -> None:
        super().__init__(
            f"{fact}, and a manifest alone holds only the function's own source."
            " Use `tidemill deploy`, which uploads the project's code, or `tidemill deploy --print` for manifests"
        )


class Call(NamedTuple):
    """A function, and how a task gives it its arguments."""

    function: Callable[..., object]
    arguments: str
    fields: Json
    """`inputs` and `env`."""

    @classmethod
    def of(cls, function: Callable[..., object], args: Sequence[object], kwargs: Mapping[str, object]) -> "Call":
        """Text in the arguments is a template. Raises `BuildError`."""
        try:
            # A decorator may add or take arguments, so only the outermost signature counts.
            signature = inspect.signature(function, follow_wrapped=False)
        except ValueError:
            signature = _ANY_ARGUMENTS
        try:
            arguments = signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise BuildError(f"{function.__name__}(): {error}") from None
        kinds = {name: signature.parameters[name].kind for name in arguments}
        by_position = inspect.Parameter.VAR_POSITIONAL in kinds.values()
        words = []
        for name, kind in kinds.items():
            positional = kind is kind.POSITIONAL_ONLY or (by_position and kind is kind.POSITIONAL_OR_KEYWORD)
            mark = {kind.VAR_POSITIONAL: "*", kind.VAR_KEYWORD: "**"}.get(kind, "" if positional else f"{name}=")
            words.append(f'\n        {mark}_tidemill.argument("{_ARGUMENT_PREFIX}{name}"),')
        env = {f"{_ARGUMENT_PREFIX}{name}": f"{{{{ inputs.{name} | topython }}}}" for name in arguments}
        listed = f"({''.join(words)}\n    )" if words else "()"
        return cls(function, listed, {"inputs": _kept_by_the_cluster(arguments), "env": env})

    def alone(self) -> str:
        """A program that holds the function's source. Raises `NeedsModule`."""
        call = self.function.__name__ + self.arguments
        return function_source(self.function) + _TAIL.format(module=RUNNER_MODULE, call=call)

    def from_code(self, place: str, finder: str, *keys: str | int) -> str:
        """A program that gets the function from the project's code, through a `finder` of `runner/sdk_in_pod.py`."""
        call = f"tidemill.{finder}({', '.join(map(repr, keys))}){self.arguments}"
        return f"# {one_line(place)}\nimport tidemill" + _TAIL.format(module=RUNNER_MODULE, call=call)


def check_function(function: Callable[..., object]) -> None:
    """Raises `BuildError` for what cannot be a task, with its module or without."""
    if not (name := getattr(function, "__name__", None)):
        raise BuildError(f"{function!r:.60} has no name; call it from a function, and make that the task")
    if name == "<lambda>":
        raise BuildError("a lambda cannot be a task; write it with def")
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise BuildError(f"{name} yields, and a task has one output; return a list")


def _kept_by_the_cluster(value: object) -> object:
    """`kubectl apply` can take a null for "remove this key", and the API server makes 2 of 2.0 and rounds 2**63."""
    match value:
        case Mapping():
            return {key: "{{ none }}" if each is None else _kept_by_the_cluster(each) for key, each in value.items()}
        case list() | tuple():
            return [_kept_by_the_cluster(each) for each in value]
        case float() if value.is_integer():
            return f"{{{{ {float(value)!r} }}}}"
        case int() if int(value) not in INT64:
            return f"{{{{ {int(value)} }}}}"
    return value


@lru_cache(maxsize=256)
def function_source(function: Callable[..., object]) -> str:
    """A module that defines the function, less its decorators. Raises `NeedsModule`."""
    name = function.__name__
    if not isinstance(function, FunctionType) or name != function.__code__.co_name or hasattr(function, "__wrapped__"):
        raise NeedsModule(f"{name} is not a plain function, or has another decorator")
    try:
        lines, _ = inspect.getsourcelines(function)
    except OSError:
        raise NeedsModule(f"the source of {name} is not in a file") from None
    if closed_over := [each for each in function.__code__.co_freevars if each != name]:
        raise NeedsModule(f"{name} uses {', '.join(closed_over)} from outside itself")
    source = _HEAD + _definition(lines)
    outside = sorted(
        each
        for each in set(global_names(symtable.symtable(source, name, "exec"))) - {name, "__name__"}
        if each in function.__globals__ or not hasattr(builtins, each)
    )
    if outside := outside or _hidden_builtins(function, source):
        raise NeedsModule(f"{name} uses {', '.join(outside)} from outside itself")
    return source


def _hidden_builtins(function: FunctionType, source: str) -> list[str]:
    """In `def load(format=format)`, the default may be a factory's own `format`. Only its value tells."""
    arguments = next(node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.arguments))
    written = (*arguments.defaults, *filter(None, arguments.kw_defaults))
    values = (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
    return [
        node.id
        for node, value in zip(written, values, strict=False)
        if isinstance(node, ast.Name) and node.id != "__name__" and value is not getattr(builtins, node.id, value)
    ]


def _definition(lines: list[str]) -> str:
    """From `def` on, moved to the margin. Lines inside a string keep their spaces."""
    indent = lines[0][: len(lines[0]) - len(lines[0].lstrip())]
    lines = ["if True:\n", *lines] if indent else lines
    nodes = list(ast.walk(ast.parse("".join(lines))))
    start = next(node.lineno for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    in_string = {
        number
        for node in nodes
        if isinstance(node, ast.Constant | ast.JoinedStr) and node not in docstrings
        for number in range(node.lineno + 1, (node.end_lineno or 0) + 1)
    }
    kept = (line if at in in_string else line.removeprefix(indent) for at, line in enumerate(lines[start - 1 :], start))
    return "".join(kept).rstrip() + "\n"


def global_names(scope: symtable.SymbolTable) -> Iterator[str]:
    for symbol in scope.get_symbols():
        if symbol.is_declared_global() or (symbol.is_global() and symbol.is_referenced()):
            yield symbol.get_name()
    for inner in scope.get_children():
        # Python 3.14 gives annotations a scope, though they are never evaluated here.
        if inner.get_name() != "__annotate__":
            yield from global_names(inner)
