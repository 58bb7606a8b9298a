"""Giving each task the fields that it inherits, while remembering where each was written."""

from dataclasses import dataclass
from functools import reduce

from tidemill.api.base import Json
from tidemill.api.sensor import IN_OPERATOR, IN_POD
from tidemill.api.task import ACTIONS, Task
from tidemill.api.workflow import WorkflowSpec
from tidemill.engine.common import metering
from tidemill.engine.common.merge import merge
from tidemill.engine.common.nesting import parts
from tidemill.engine.common.problems import Path, Problem, parse
from tidemill.engine.plan.graph import enclosing

Layer = tuple[Path, Json]
# Setting one field of a kind drops the other kinds of the same choice from what is inherited.
_CHOICES = (
    {**{action: action for action in ACTIONS}, "args": "command"},
    {"forEach": "forEach", "dependsOnEach": "dependsOnEach"},
)
_CONDITIONS: dict[str, str] = {condition: condition for condition in (*IN_OPERATOR, *IN_POD)}


@dataclass(frozen=True, slots=True)
class Declared:
    """A task with all that it inherits, and the parts of the spec that declare its fields."""

    task: Task
    layers: list[Layer]
    """The task's own fields, then those of its template, of its groups and of `defaults`, each with its path."""

    @property
    def path(self) -> Path:
        return self.layers[0][0]

    def problem(self, field: Path, message: str) -> Problem:
        """A problem with one of the task's fields, placed where that field was written."""
        metering.charge(20 + len(self.layers))
        return Problem(self.path_of(field), f'in task "{self.task.name}", {message}')

    def path_of(self, field: Path) -> Path:
        origin = next((path for path, fields in self.layers if _holds(fields, field)), self.path)
        return (*origin, *field)


def inherit(spec: WorkflowSpec) -> list[Declared]:
    """Raises `Invalid` if a task and what it inherits do not fit together."""
    templates = {
        name: (("spec", "templates", name), fields.manifest()) for name, fields in (spec.templates or {}).items()
    }
    groups: dict[str, Layer] = {
        group.name: (("spec", "groups", index, "defaults"), group.defaults.manifest())
        for index, group in enumerate(spec.groups or ())
        if group.defaults
    }
    defaults: list[Layer] = [(("spec", "defaults"), spec.defaults.manifest())] if spec.defaults else []
    declared = []
    for index, task in enumerate(spec.tasks):
        metering.may_pause()
        path = ("spec", "tasks", index)
        layers: list[Layer] = [(path, task.manifest())]
        layers += [templates[task.use]] if task.use in templates and task.use else []
        group = next((fields["group"] for _, fields in (*layers, *defaults) if "group" in fields), None)
        layers += [*(groups[name] for name in enclosing(group) if name in groups), *defaults]
        if len(layers) > 1:
            metering.charge(sum(map(_weight, layers)))
            task = parse(Task, reduce(_override, (fields for _, fields in reversed(layers))), path)
        declared.append(Declared(task, layers))
    return declared


def _weight(layer: Layer) -> int:
    """The steps that it takes to merge and check these fields."""
    path, fields = layer
    weights = (3 + (len(value) // 256 if isinstance(value, str) else 0) for value in parts(fields))
    return metering.meter().once(path, lambda: 30 + sum(weights))


def _override(base: Json, over: Json) -> Json:
    for kinds in _CHOICES:
        base = _without_other_choices(base, over, kinds)
    if "wait" in base and "wait" in over:
        base = base | {"wait": _without_other_choices(base["wait"], over["wait"], _CONDITIONS)}
    merged = merge(base, over)
    # A variable may move between `env` and `secretEnv`.
    for field, other in (("env", "secretEnv"), ("secretEnv", "env")):
        if moved := over.get(field, {}).keys() & base.get(other, {}).keys() - over.get(other, {}).keys():
            merged[other] = {name: value for name, value in merged[other].items() if name not in moved}
    return merged


def _without_other_choices(base: Json, over: Json, kinds: dict[str, str]) -> Json:
    chosen = {kinds[field] for field in over if field in kinds}
    return {field: value for field, value in base.items() if not chosen or field not in kinds or kinds[field] in chosen}


def _holds(fields: object, path: Path) -> bool:
    if not path or not isinstance(fields, dict):
        return True
    return path[0] in fields and _holds(fields[path[0]], path[1:])
