"""Workflows, their tasks and groups, and the arrows between them."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from datetime import timedelta
from typing import Any, Self, TypeVar, Unpack

from tidemill.api import task as api
from tidemill.api.base import Json
from tidemill.api.workflow import without_null_default
from tidemill.sdk.fields import Fields, Name, WorkflowFields
from tidemill.sdk.manifests import arranged
from tidemill.sdk.resources import Resource, current_place
from tidemill.sdk.source import Call
from tidemill.sdk.values import BuildError, Named, Output, Unknown, expression, plain

_OUTPUT_IN_TEXT = re.compile(r"tasks\[\\?'([\w-]+)\\?'\]\.output")
_open: ContextVar[tuple["Workflow | Group", ...]] = ContextVar("open", default=())
Nodes = TypeVar("Nodes", bound="Node | Iterable[Node]")


class Workflow(Resource):
    """A graph of tasks. Create them inside `with Workflow(...):`, or in a function that it decorates."""

    kind = "Workflow"

    def __init__(self, name: str, **fields: Unpack[WorkflowFields]) -> None:
        if not isinstance(name, str):
            raise BuildError('a Workflow needs a name first, as in Workflow("orders")')
        given: Json = {**fields, "schedule": _schedule(fields.get("schedule"))}
        if isinstance(params := given.get("params"), Mapping):
            given["params"] = {
                key: without_null_default(dict(each) if isinstance(each, Mapping) else {"default": each})
                for key, each in params.items()
            }
        super().__init__(name, given)
        self.tasks: list[Task] = []
        self.groups: list[Group] = []
        self.formatted: set[str] = set()
        """The tasks whose output has been put into text."""
        self.tested: dict[str, int] = {}
        """The tasks that were taken for a truth value and have had no arrow since, each with that line."""
        self._uses: dict[str, int] = {}

    def __enter__(self) -> Self:
        _open.set((*_open.get(), self))
        return self

    def __exit__(self, *_: object) -> None:
        _open.set(_open.get()[:-1])

    def __call__(self, define: Callable[[], object] = lambda: None) -> Self:
        """As a decorator: calls the function at once. Calling the result, as Airflow requires, does no harm."""
        with self:
            define()
        return self

    def numbered(self, name: str) -> str:
        """`load` the first time, then `load_2` and so on."""
        uses = self._uses[name] = self._uses.get(name, 0) + 1
        return name if uses == 1 else f"{name}_{uses}"

    def _whole_spec(self) -> Json:
        awaited = {name for each in (*self.tasks, *self.groups) for name in each.fields()["dependsOn"] or ()}
        if tested := [name for name in self.tested if name not in awaited]:
            raise BuildError(
                f'the result of "{tested[0]}" is not known until it runs, so it cannot decide an if. Put what needs it'
                " after it with >>, or test its output with when=. To ask whether there is a task, write `is not None`",
                self.tested[tested[0]],
            )
        groups = [*(each.fields() for each in self.groups), *self._spec.get("groups", ())]
        inherits = any(
            _may_give_image(each.get("defaults")) for each in (self._spec, *groups) if isinstance(each, dict)
        )
        own = (each.fields() if inherits else each.fields_with_image() for each in self.tasks)
        tasks = [*own, *self._spec.get("tasks", ())]
        return self._spec | {"groups": groups or None, "tasks": tasks}


def _may_give_image(fields: object) -> bool:
    return isinstance(fields, dict) and any(map(fields.get, ("image", "use", "podTemplate", "pod_template")))


def _schedule(given: object) -> object:
    match given:
        case str():
            return {"cron": given}
        case timedelta():
            return {"every": given}
        case Named():
            return {"datasets": {"all": [given]}}
        case list() | tuple():
            return {"datasets": {"all": given}}
    return given


def innermost(what: str) -> tuple[Workflow, "Group | None"]:
    if not (blocks := _open.get()):
        raise BuildError(f"{what} is outside any workflow; create it inside `with Workflow(...):`")
    return (blocks[-1], None) if isinstance(blocks[-1], Workflow) else (blocks[-1].workflow, blocks[-1])


class Node(Named):
    """What arrows join: `a >> [b, c] >> d`."""

    def __init__(self, name: str, workflow: Workflow, fields: Json) -> None:
        self.name, self.workflow, self._fields = name, workflow, fields
        self.file, self.line, _ = current_place()
        before = fields.pop("dependsOn", None) or []
        self._before = dict.fromkeys(before if isinstance(before, list) else [before])

    def fields(self) -> Json:
        return {**self._fields, "name": self.name, "dependsOn": list(self._before) or None}

    def __rshift__(self, later: Nodes) -> Nodes:
        for node in self._peers(later):
            node._before[self.name] = None
        return later

    def __lshift__(self, earlier: Nodes) -> Nodes:
        self._before |= dict.fromkeys(node.name for node in self._peers(earlier))
        return earlier

    def __rrshift__(self, earlier: Iterable["Node"]) -> Self:
        self.__lshift__(earlier)
        return self

    def __rlshift__(self, later: Iterable["Node"]) -> Self:
        self.__rshift__(later)
        return self

    def _peers(self, given: Any) -> list["Node"]:
        several = isinstance(given, Iterable) and not isinstance(given, str | Node)
        nodes: list[Any] = list(given) if several else [given]
        for node in nodes:
            if not isinstance(node, Node):
                cure = "; call it first" if callable(node) and not isinstance(node, Workflow) else ""
                raise BuildError(f">> and << join tasks, groups and lists of them, and {node!r:.60} is none{cure}")
            self._check_same_workflow(node)
        for node in (self, *nodes):
            self.workflow.tested.pop(node.name, None)
        return nodes

    def _check_same_workflow(self, other: "Node") -> None:
        if other.workflow is not self.workflow:
            raise BuildError(
                f'"{self.name}" and "{other.name}" are in different workflows; join those with a Dataset or'
                " wait.workflow"
            )


class Group(Node):
    """Tasks to depend on together. Those created inside `with Group(...):` belong to it, and groups nest."""

    def __init__(self, name: str, *, defaults: Fields | None = None, depends_on: Iterable[Name] = ()) -> None:
        workflow, outer = innermost(f'the group "{name}"')
        fields = plain({"defaults": defaults, "dependsOn": depends_on}, [])
        super().__init__(f"{outer.name}.{name}" if outer else name, workflow, fields)
        workflow.groups.append(self)

    def __enter__(self) -> Self:
        _open.set((*_open.get(), self))
        return self

    def __exit__(self, *_: object) -> None:
        _open.set(_open.get()[:-1])


class Task(Node, Unknown):
    """A task with any of the API's fields. The helpers, such as `shell`, are shorter."""

    fallback_image: str | None = None
    call: Call | None = None
    """For a `@task`."""
    program: str | None = None
    """What makes that call, if the function's source is not to be in the manifest."""

    def __init__(self, name: str, **fields: Any) -> None:
        workflow, group = innermost(f'the task "{name}"')
        self.name, self.workflow = name, workflow
        given, read = arranged({"group": group, **fields}, api.Task), list[str]()
        for key in given.keys() & {"inputs", "call", "run", "env", "when", "forEach"}:
            given[key] = self._with_outputs(given[key])
        for key in ("when", "forEach"):
            if key in given:
                inside = list[str]()
                literal = plain(given[key], inside)
                given[key] = expression(given[key], read) if inside else literal
        super().__init__(name, workflow, plain(given, read))
        if workflow.formatted:
            read += (each for each in _OUTPUT_IN_TEXT.findall(str(self._fields)) if each in workflow.formatted)
        self._before |= dict.fromkeys(each for each in read if each != self._fields.get("dependsOnEach"))
        workflow.tasks.append(self)

    def fields(self) -> Json:
        return super().fields() | ({"python": self.program or self.call.alone()} if self.call else {})

    def fields_with_image(self) -> Json:
        fields = self.fields()
        return fields if _may_give_image(fields) else fields | {"image": self.fallback_image}

    @property
    def output(self) -> Output:
        """What the task will return. It also works in an f-string."""
        return Output([self.name], f"tasks['{self.name}'].output", self.workflow.formatted)

    def __getitem__(self, key: str | int) -> Output:
        return self.output[key]

    @property
    def _returns(self) -> bool:
        """It runs a Python function, so in the code around it, it reads as that function's result."""
        return "python" in self._fields or "call" in self._fields

    def __bool__(self) -> bool:
        if self._returns:
            self._refuse()
        # `if previous: previous >> task` asks only whether there is a task. The arrow tells that from a branch.
        self.workflow.tested[self.name] = current_place().line
        return True

    def __eq__(self, other: object) -> Any:
        return self is other if self._is_asked_which(other) else self._compared("==", other)

    def __ne__(self, other: object) -> Any:
        return self is not other if self._is_asked_which(other) else self._compared("!=", other)

    __hash__ = Node.__hash__

    def _compared(self, symbol: str, other: object) -> Output:
        if symbol not in ("==", "!=") and isinstance(other, Node | list | tuple):
            raise BuildError(f"tasks are joined by >> and <<, not by {symbol}. To compare their outputs, add .output")
        return super()._compared(symbol, other)

    def _is_asked_which(self, other: object) -> bool:
        """As in `task in tasks`, the comparison is of the tasks themselves, and not of their outputs."""
        if isinstance(other, Task):
            return self is other or not (self._returns and other._returns)
        return isinstance(other, Named) or (other is None and not self._returns)

    def _with_outputs(self, value: object) -> object:
        """Where a value is expected, a task stands for its output."""
        match value:
            case Task():
                self._check_same_workflow(value)
                return value.output
            case Mapping():
                return {key: self._with_outputs(member) for key, member in value.items()}
            case list() | tuple():
                return [self._with_outputs(member) for member in value]
        return value
