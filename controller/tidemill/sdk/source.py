"""Turning a self-contained function into the fields of a `python` task."""

import ast
import builtins
import inspect
import symtable
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from types import FunctionType

from tidemill.api.base import Json
from tidemill.api.reencoding import INT64
from tidemill.runner.python_task import RUNNER_MODULE
from tidemill.sdk.values import BuildError

_ARGUMENT_PREFIX = "TIDEMILL_ARG_"
# Annotations may then name what the image lacks.
_HEAD = "from __future__ import annotations\n\n"
_TAIL = """

if __name__ == "__main__":
    import {module} as _tidemill

    _tidemill.finish({call})
"""
_USE_CALL = 'put it in a module of the image and use call("{0}", "package.module:{0}")'


def python_fields(
    function: Callable[..., object], args: Sequence[object], kwargs: Mapping[str, object], *, as_xcom: bool = False
) -> Json:
    """`python`, `inputs` and `env` for this call. Text in the arguments is a template. Raises `BuildError`."""
    source, signature = function_source(function), inspect.signature(function)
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
    call = f"{function.__name__}({''.join(words)}" + ("\n    )" if words else ")")
    return {
        "python": source + _TAIL.format(module=RUNNER_MODULE, call=f"{call}, as_xcom=True" if as_xcom else call),
        "inputs": _kept_by_the_cluster(arguments),
        "env": {f"{_ARGUMENT_PREFIX}{name}": f"{{{{ inputs.{name} | topython }}}}" for name in arguments},
    }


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
    """A module that defines the function, less its decorators. Raises `BuildError` if it would not work alone."""
    name = getattr(function, "__name__", "function")
    cure = _USE_CALL.format(name)
    if not isinstance(function, FunctionType) or name != function.__code__.co_name or hasattr(function, "__wrapped__"):
        raise BuildError(f"{name} is not a plain function, or has another decorator; {cure}")
    if name == "<lambda>":
        raise BuildError("a lambda cannot be a task; write it with def")
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise BuildError(f"{name} yields, and a task has one output; return a list")
    try:
        lines, _ = inspect.getsourcelines(function)
    except OSError:
        raise BuildError(f"the source of {name} is not in a file; {cure}") from None
    if closed_over := [each for each in function.__code__.co_freevars if each != name]:
        raise BuildError(_outside_message(name, closed_over))
    source = _HEAD + _definition(lines)
    outside = sorted(
        each
        for each in set(global_names(symtable.symtable(source, name, "exec"))) - {name, "__name__"}
        if each in function.__globals__ or not hasattr(builtins, each)
    )
    if outside:
        raise BuildError(_outside_message(name, outside))
    return source


def _outside_message(name: str, outside: Sequence[str]) -> str:
    return (
        f"{name} uses {', '.join(outside)} from outside itself, and only its own source goes to the cluster."
        f" Import or define that inside the function, or pass it as an argument, or {_USE_CALL.format(name)}"
    )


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
