"""What every model shares."""

from typing import Annotated, Any, ClassVar, Literal, NotRequired, TypeAlias

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema, model_validator, with_config
from pydantic.alias_generators import to_camel
from typing_extensions import TypedDict

from tidemill.api.limits import MAX_TEXT_LENGTH

Json: TypeAlias = dict[str, Any]

OBJECT_NAME = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
TASK_NAME = r"^[A-Za-z0-9_-]+$"
ObjectName = Annotated[str, Field(max_length=253, pattern=OBJECT_NAME)]
TaskName = Annotated[str, Field(max_length=100, pattern=TASK_NAME)]
Short = Annotated[str, Field(min_length=1, max_length=253)]
Line = Annotated[str, Field(max_length=4096)]
Sha256 = Annotated[str, Field(max_length=64, pattern=r"^[0-9a-f]{64}$")]
Count = Annotated[int, Field(ge=0, le=1_000_000)]
Positive = Annotated[int, Field(ge=1, le=1_000_000)]
# Linux refuses a single argument or variable of 128 KiB.
Text = Annotated[str, Field(max_length=MAX_TEXT_LENGTH)]
# With no `additionalProperties`, CEL can compare such an object, and nulls in it are kept.
FREE_OBJECT = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
FREE_FORM = WithJsonSchema(FREE_OBJECT)
FreeForm = Annotated[Json, FREE_FORM]
GroupName = Annotated[str, Field(max_length=253, pattern=r"^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$")]

# Statuses are plain dicts, because the operator reads and writes large ones many times a second.
documented = with_config(ConfigDict(use_attribute_docstrings=True))


def _without_nulls(given: Any, kept: frozenset[str] = frozenset()) -> Any:
    """The API server drops a null field or entry, so here too it means "not set"."""
    if isinstance(given, dict) and None in given.values():
        return {key: value for key, value in given.items() if value is not None or key in kept}
    return given


DROP_NULLS = BeforeValidator(lambda given: _without_nulls(given))


def cel(*rules: tuple[str, str]) -> ConfigDict:
    """Rules for the API server to enforce, each with its message."""
    checks: Json = {"x-kubernetes-validations": [{"rule": rule, "message": message} for rule, message in rules]}
    return ConfigDict(json_schema_extra=checks)


def count_set(*fields: str) -> str:
    """A CEL expression for how many of these fields are set."""
    return " + ".join(f"(has(self.{field}) ? 1 : 0)" for field in fields)


class Model(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        serialize_by_alias=True,
        extra="forbid",
        strict=True,
        frozen=True,
        defer_build=True,
        use_attribute_docstrings=True,
    )
    nullable: ClassVar[frozenset[str]] = frozenset()

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, given: Any) -> Any:
        return _without_nulls(given, cls.nullable)

    def manifest(self) -> Json:
        """What the user set, as it is written in YAML."""
        return self.model_dump(mode="json", exclude_unset=True)


class Metadata(Model):
    model_config = ConfigDict(extra="allow")

    name: ObjectName | None = None
    generate_name: Short | None = None
    namespace: ObjectName | None = None
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None

    @model_validator(mode="after")
    def _named(self) -> "Metadata":
        if not self.name and not self.generate_name:
            raise ValueError("needs a name")
        return self


class Resource(Model):
    api_version: Literal["tidemill.dev/v1"]
    """The API group and version."""
    kind: str
    """The kind of resource."""
    metadata: Metadata


@documented
class Identity(TypedDict):
    uid: str
    """The UID that the object was first created with."""
    creationTimestamp: str
    """When that was."""
    nameGenerated: NotRequired[bool]
    """It had a `generateName`, which some backup tools drop."""


@documented
class Condition(TypedDict):
    type: str
    """What the condition is about."""
    status: Literal["True", "False", "Unknown"]
    """Whether it holds."""
    reason: str
    """Why, in one word."""
    message: str
    """Why, in full."""
    lastTransitionTime: str
    """When `status` last changed."""


@documented
class WaitingFor(TypedDict, total=False):
    kind: Literal["Workflow", "WorkflowRun", "Dataset", "Pool", "ResourceQuota"]
    """The kind of object that is waited for."""
    names: list[str]
    """The names of those objects."""
    logicalDate: str
    """The logical date that a run or an event must have."""
    until: str
    """The time that is waited for."""
    question: str
    """What an approval asks."""
    users: list[str]
    """The users who may give it, if it names any."""
    groups: list[str]
    """The groups whose members may."""
