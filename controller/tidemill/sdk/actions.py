"""One helper for each action of a task."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from textwrap import dedent
from typing import Unpack

from tidemill.engine.common.suggest import did_you_mean
from tidemill.sdk.fields import Fields, Name, TaskFields
from tidemill.sdk.graph import Task
from tidemill.sdk.values import BuildError, Output


def script(text: str) -> str:
    """Text that starts on the line after its opening quotes loses the indentation of the code around it."""
    return dedent(text).lstrip("\n") if isinstance(text, str) and text.lstrip(" \t").startswith("\n") else text


def shell(name: str, source: str, **fields: Unpack[TaskFields]) -> Task:
    """A script for `/bin/sh -e`. A template."""
    return Task(name, shell=script(source), **fields)


def bash(name: str, source: str, **fields: Unpack[TaskFields]) -> Task:
    """A script for `bash -eo pipefail`. A template."""
    return Task(name, bash=script(source), **fields)


def python(name: str, source: str, **fields: Unpack[TaskFields]) -> Task:
    """Source code for `python3 -u`. For a function, use `@task`."""
    return Task(name, python=script(source), **fields)


def call(
    name: str, function: str | Callable[..., object], kwargs: Fields | None = None, **fields: Unpack[TaskFields]
) -> Task:
    """Call a function that the image has, given as itself or as `package.module:function`."""
    if not isinstance(function, str):
        _check_keywords(function, kwargs, may_inherit="use" in fields)
        function = f"{function.__module__}:{getattr(function, '__qualname__', '<unnamed>')}"
        if "<" in function or function.startswith("__main__:"):
            raise BuildError(f"{function} cannot be imported; define it at the top level of a module in the image")
    return Task(name, call={"function": function, "kwargs": kwargs}, **fields)


def _check_keywords(function: Callable[..., object], kwargs: object, *, may_inherit: bool) -> None:
    try:
        # A decorator may add or take arguments, so only the outermost signature counts.
        signature = inspect.signature(function, follow_wrapped=False)
    except (TypeError, ValueError):
        return
    given = dict.fromkeys(kwargs) if isinstance(kwargs, Mapping) else {}
    try:
        signature.bind_partial(**given)
        if not may_inherit:
            signature.bind(**given)
    except TypeError as error:
        unused = [name for name in signature.parameters if name not in given]
        hints = (did_you_mean(str(key), unused) for key in given if key not in signature.parameters)
        cure = next(filter(None, hints), " Its arguments go in the dict after it, by name.")
        raise BuildError(f"{getattr(function, '__name__', 'the function')}{signature}: {error}.{cure}") from None


def airflow(
    name: str, task: str | None = None, *, file: str | None = None, dag: str | None = None, **fields: Unpack[TaskFields]
) -> Task:
    """Run one task of a DAG file. `file` and `dag` default to those in the workflow's `airflow`."""
    return Task(name, airflow={"file": file, "dag": dag, "task": task}, **fields)


def command(
    name: str,
    words: Sequence[str | Output] | None = None,
    *,
    args: Sequence[str | Output] | None = None,
    **fields: Unpack[TaskFields],
) -> Task:
    """Run the container as given. With neither `words` nor `args`, the image runs as it is."""
    return Task(name, command=words, args=[] if words is None and args is None else args, **fields)


def run(
    name: str, workflow: Name, params: Fields | None = None, *, wait: bool = True, **fields: Unpack[TaskFields]
) -> Task:
    """Start another workflow for the same logical date, and take its result."""
    return Task(name, run={"workflow": workflow, "params": params, "wait": None if wait else False}, **fields)


def join(name: str, **fields: Unpack[TaskFields]) -> Task:
    """Succeed at once, with no Job."""
    return Task(name, join=True, **fields)


def use(name: str, template: str, **fields: Unpack[TaskFields]) -> Task:
    """Take the action and fields from one of the workflow's `templates`."""
    return Task(name, **{**fields, "use": template})
