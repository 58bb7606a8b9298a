"""`@task`: functions as tasks."""

from collections.abc import Callable, Iterable
from typing import Any, Generic, NoReturn, ParamSpec, TypeVar, Unpack, overload

from tidemill.sdk.fields import Fields, TaskFields
from tidemill.sdk.graph import Task, innermost
from tidemill.sdk.source import Call, check_function
from tidemill.sdk.values import BuildError, Output

P = ParamSpec("P")
R = TypeVar("R")
PYTHON_IMAGE = "python:3.12-slim"


class TaskFunction(Generic[P, R]):
    """Each call inside a workflow adds a task. `function` is the function itself, for unit tests."""

    def __init__(self, function: Callable[P, R], name: str | None, fields: Fields) -> None:
        check_function(function)
        self.function, self._name, self._fields = function, name or function.__name__, fields

    def __repr__(self) -> str:
        return f"the function {self.function.__name__}"

    def __call__(self, *args: Any, **kwargs: Any) -> Task:
        """An argument that is a task, or holds one, arrives as that task's return value."""
        workflow, _ = innermost(f"the call of {self.function.__name__}")
        call = Call.of(self.function, args, kwargs)
        maps = {key: {**self._fields.get(key, {}), **call.fields[key]} or None for key in ("inputs", "env")}
        added = Task(workflow.numbered(self._name), **{**self._fields, "python": "", **maps})
        added.fallback_image, added.call = PYTHON_IMAGE, call
        return added

    def map(self, items: Iterable[Any] | Output | str | None = None, /, *args: Any, **kwargs: Any) -> Task:
        """One instance for each item, which is its first argument. The task's output is the list of their returns.

        A lone keyword, as in `map(region=regions)`, names the argument that takes the item.
        """
        if items is not None:
            return self.options(for_each=items)("{{ item }}", *args, **kwargs)
        if args or len(kwargs) != 1:
            raise BuildError(f"map takes the list first: {self.function.__name__}.map(items, other=value)")
        ((name, listed),) = kwargs.items()
        return self.options(for_each=listed)(**{name: "{{ item }}"})

    def expand(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise BuildError(f"Airflow's expand and partial are {self.function.__name__}.map(items, other=value) here")

    partial = expand

    def options(self, *, name: str | None = None, **fields: Unpack[TaskFields]) -> "TaskFunction[P, R]":
        """The same function with another name or other task fields."""
        return TaskFunction(self.function, name or self._name, {**self._fields, **fields})

    def __rshift__(self, other: object) -> Any:
        raise BuildError(f"{self!r} is not a task until it is called: write {self.function.__name__}()")

    __lshift__ = __rshift__


@overload
def task(function: Callable[P, R], /) -> TaskFunction[P, R]: ...
@overload
def task(
    *, name: str | None = None, **fields: Unpack[TaskFields]
) -> Callable[[Callable[P, R]], TaskFunction[P, R]]: ...
def task(function: Any = None, /, *, name: str | None = None, **fields: Any) -> Any:
    """Make a function a task: `@task`, or `@task(retries=2)`."""
    if function is None:
        return lambda function: TaskFunction(function, name, fields)
    if not callable(function):
        raise BuildError(f"@task takes fields by keyword, as in @task(name={function!r})")
    return TaskFunction(function, name, fields)
