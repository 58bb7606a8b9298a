"""What is wrong with a manifest, and where."""

from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from tidemill.api.base import OBJECT_NAME, TASK_NAME, Model
from tidemill.api.limits import MAX_PROBLEMS
from tidemill.engine.common.suggest import did_you_mean

Path = tuple[str | int, ...]
M = TypeVar("M", bound=Model)
_MOST_SHOWN = 10
# No model has this field, so a manifest in which the importer wrote it is refused.
NEEDS_WORK = "needsWork"
_NAME_RULES = {
    OBJECT_NAME: "use a-z, 0-9, - and single dots, with a letter or digit at each end",
    TASK_NAME: "use only A-Z, a-z, 0-9, _ and -",
}


class Problem(NamedTuple):
    path: Path
    message: str

    @property
    def place(self) -> str:
        return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path).lstrip(".")

    def __str__(self) -> str:
        return f"{self.place}: {self.message}"


class Invalid(Exception):
    """A manifest cannot be used. The text lists the first of its `problems`."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(dict.fromkeys(problems))[:MAX_PROBLEMS]
        shown = [str(problem)[:1000] for problem in self.problems[:_MOST_SHOWN]]
        if len(self.problems) > _MOST_SHOWN:
            shown.append(f"and {len(self.problems) - _MOST_SHOWN} more; `tidemill lint` lists them")
        super().__init__("\n".join(shown))

    @classmethod
    def at(cls, path: Path, message: str) -> "Invalid":
        return cls([Problem(path, message)])


def parse(model: type[M], given: object, at: Path = ()) -> M:
    """Validate `given`, which lies at `at` in its manifest. Raises `Invalid`."""
    try:
        return model.model_validate(given)
    except ValidationError as error:
        details = error.errors(include_url=False)[:MAX_PROBLEMS]
        raise Invalid(Problem((*at, *each["loc"]), _explain(model, each)) for each in details) from None


def _explain(model: type[BaseModel], error: ErrorDetails) -> str:
    given = error["input"]
    match error["type"]:
        case "extra_forbidden" if error["loc"][-1] == NEEDS_WORK:
            reasons = "; ".join(map(str, given)) if isinstance(given, list) else str(given)
            return f"the import left this to do: {reasons[:500]}. Mend that and delete this field"
        case "extra_forbidden":
            return "unknown field." + _cure(_model_at(model, error["loc"][:-1]), str(error["loc"][-1]))
        case "missing":
            return "is required"
        case "string_type" if not isinstance(given, dict | list | None):
            return f"should be text, but it is read as {str(given).lower()}; put it in quotes"
        case "string_type" if isinstance(given, dict):
            return "should be text, not a map; in YAML, quote text that starts with {{ or has ': ' in it"
        case "int_type" | "float_type" | "bool_type" if isinstance(given, str):
            wanted = {"int_type": "a whole number", "float_type": "a number"}.get(error["type"], "true or false")
            return f"should be {wanted}, without quotes, not the text {given[:60]!r}"
        case "model_type" | "dict_type":
            return "should be a map"
        case "literal_error" if isinstance(given, str):
            return f"should be {error['ctx']['expected']}, not {given[:60]!r}"
        case "string_pattern_mismatch" if error["ctx"]["pattern"] in _NAME_RULES:
            return f"{given[:60]!r} is not a valid name; {_NAME_RULES[error['ctx']['pattern']]}"
        case "string_pattern_mismatch":
            return f"{given[:60]!r} does not match {error['ctx']['pattern']}"
    return error["msg"].removeprefix("Value error, ").removeprefix("Input ").replace(" after validation", "")


def _cure(model: type[BaseModel] | None, unknown: str) -> str:
    """A hint for an unknown field: the map one level down that has such a field, or else a similar spelling."""
    if not model:
        return ""
    if holder := _holders(model).get(unknown):
        return f' It belongs inside "{holder}".'
    return did_you_mean(unknown, _fields(model))


@cache
def _holders(model: type[BaseModel]) -> dict[str, str]:
    """For each field that only one of the model's maps has, in either spelling, that map."""
    holders: dict[str, set[str]] = {}
    for key, (inner, depth) in _fields(model).items():
        for name, field in inner.model_fields.items() if inner and not depth else ():
            for spelling in (name, field.alias or name):
                holders.setdefault(spelling, set()).add(key)
    return {name: keys.pop() for name, keys in holders.items() if len(keys) == 1 and name not in model.model_fields}


@cache
def _fields(model: type[BaseModel]) -> dict[str, tuple[type[BaseModel] | None, int]]:
    return {field.alias or name: model_in(field.annotation) for name, field in model.model_fields.items()}


def _model_at(model: type[BaseModel], path: Path) -> type[BaseModel] | None:
    if not path:
        return model
    inner, depth = _fields(model)[str(path[0])]
    return _model_at(inner, path[1 + depth :]) if inner else None


def model_in(annotation: Any) -> tuple[type[BaseModel] | None, int]:
    """The model inside a type, and how many lists or maps deep it lies."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation, 0
    for argument in get_args(annotation):
        inner, depth = model_in(argument)
        if inner:
            return inner, depth + (get_origin(annotation) in (list, dict))
    return None, 0
