"""CustomResourceDefinitions, made from the models."""

from datetime import timedelta
from typing import Any, NamedTuple

from pydantic.json_schema import GenerateJsonSchema

from tidemill.api import kinds
from tidemill.api.backfill import Backfill
from tidemill.api.base import FREE_OBJECT, Json, Resource
from tidemill.api.dataset import Dataset
from tidemill.api.names import GROUP, STORE_GROUP
from tidemill.api.pool import Pool
from tidemill.api.run import WorkflowRun
from tidemill.api.store_key import StoreKey
from tidemill.api.times import format_duration
from tidemill.api.version import SCHEMA_TITLE_PREFIX, VERSION
from tidemill.api.workflow import UNOBSERVED, Workflow


class Definition(NamedTuple):
    kind: kinds.Kind
    model: type[Resource]
    short_name: str
    columns: list[Json]


def _column(name: str, path: str, kind: str = "string", *, wide: bool = False) -> Json:
    return {"name": name, "type": kind, "jsonPath": path} | ({"priority": 1} if wide else {})


def _condition(name: str) -> str:
    return f'.status.conditions[?(@.type=="{name}")].status'


_AGE = _column("Age", ".metadata.creationTimestamp", "date")
_MESSAGE = _column("Message", ".status.message", wide=True)
_PROGRESS = [
    _column("Workflow", ".spec.workflow"),
    _column("Phase", ".status.phase"),
    _column("Progress", ".status.progress"),
    _column("Reason", ".status.reason"),
]

DEFINITIONS = {
    definition.kind.name: definition
    for definition in (
        Definition(
            kinds.WORKFLOW,
            Workflow,
            "twf",
            [
                _column("Ready", _condition("Ready")),
                _column("Schedule", ".status.schedule"),
                _column("Active", ".status.activeRuns", "integer"),
                _column("Last run", ".status.lastRun.phase"),
                _column("Next run", ".status.nextRunAt"),
                _column("Reason", ".status.reason"),
                _AGE,
                _column("Owner", ".spec.owner", wide=True),
                _MESSAGE,
            ],
        ),
        Definition(
            kinds.RUN,
            WorkflowRun,
            "twr",
            [
                *_PROGRESS,
                _column("Logical date", ".status.logicalDate"),
                _AGE,
                _column("Trigger", ".status.trigger", wide=True),
                _MESSAGE,
            ],
        ),
        Definition(
            kinds.DATASET,
            Dataset,
            "tds",
            [
                _column("Version", ".status.version", "integer"),
                _column("Updated", ".status.updatedAt", "date"),
                _column("Fresh", _condition("Fresh")),
                _column("URI", ".spec.uri"),
                _column("Reason", ".status.reason"),
                _AGE,
                _column("Producers", ".status.producers", wide=True),
                _column("Consumers", ".status.consumers", wide=True),
                _MESSAGE,
            ],
        ),
        Definition(
            kinds.POOL,
            Pool,
            "tpl",
            [
                _column("Slots", ".spec.slots", "integer"),
                _column("Used", ".status.used", "integer"),
                _column("Waiting", ".status.waiting", "integer"),
                _AGE,
            ],
        ),
        Definition(
            kinds.BACKFILL,
            Backfill,
            "tbf",
            [*_PROGRESS, _column("From", ".spec.from"), _column("To", ".spec.to"), _AGE, _MESSAGE],
        ),
    )
}


class _Generator(GenerateJsonSchema):
    def encode_default(self, dft: Any) -> Any:
        return format_duration(dft) if isinstance(dft, timedelta) else super().encode_default(dft)

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def sort(self, value: Json, parent_key: str | None = None) -> Json:
        return value


def schema(model: type[Resource]) -> Json:
    """The model's structural schema: references inlined, and defaults moved into the descriptions."""
    root = model.model_json_schema(schema_generator=_Generator)
    definitions = root.pop("$defs")
    root["properties"]["metadata"] = {"type": "object"}
    structural = _structural(root, definitions)
    _make_optional(structural["properties"].get("status", {}))
    return structural


def _make_optional(node: Json) -> None:
    """While a release rolls out or back, the operator and the CRDs differ, and a status must still be accepted."""
    node.pop("required", None)
    for inner in (*node.get("properties", {}).values(), node.get("items"), node.get("additionalProperties")):
        if inner:
            _make_optional(inner)


def _structural(node: Json, definitions: Json) -> Json:
    node = dict(node)
    if "anyOf" in node:
        options = [option for option in node.pop("anyOf") if option != {"type": "null"}]
        node = options[0] | node if len(options) == 1 else node
    if "$ref" in node:
        target = definitions[node.pop("$ref").rpartition("/")[2]]
        node = {key: value for key, value in target.items() if key != "title"} | node
    if "const" in node:
        node["enum"] = [node.pop("const")]
    if "description" in node:
        node["description"] = " ".join(node["description"].split())
    # The API server would write a default into every task, where it would override what the task inherits.
    if (default := node.pop("default", None)) is not None:
        node["description"] += f" Default: `{str(default).lower() if isinstance(default, bool) else default}`."
    if "properties" in node:
        node.pop("additionalProperties", None)
        node["properties"] = {name: _structural(field, definitions) for name, field in node["properties"].items()}
    for key in ("items", "additionalProperties"):
        if key in node:
            node[key] = _structural({} if node[key] is True else node[key], definitions)
    if "type" not in node and "x-kubernetes-int-or-string" not in node:
        node["x-kubernetes-preserve-unknown-fields"] = True
    return node


def _served_schema(model: type[Resource]) -> Json:
    """The API server checks and tracks every field that it knows of on every write, and only the operator writes a
    status. Without a schema for its entries, a large one is written many times faster.
    """
    root = schema(model)
    root["title"] = SCHEMA_TITLE_PREFIX + VERSION
    status = root["properties"]["status"]
    status["x-kubernetes-map-type"] = "atomic"
    if generation := status["properties"].get("observedGeneration"):
        # To Helm and Flux, an object that does not say which generation was observed is ready.
        status["default"], generation["default"] = {}, UNOBSERVED
    for name, field in status["properties"].items():
        entry = field.get("items") or field.get("additionalProperties") or {}
        if "properties" in entry and name != "conditions":
            shape = {"type": "array", "items": FREE_OBJECT} if "items" in field else FREE_OBJECT
            description = f"{field['description']} The fields of each: {', '.join(entry['properties'])}."
            status["properties"][name] = shape | {"description": description}
    return root


def crd(definition: Definition) -> Json:
    kind = definition.kind
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.plural}.{GROUP}", "annotations": {"helm.sh/resource-policy": "keep"}},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {
                "kind": kind.name,
                "plural": kind.plural,
                "singular": kind.name.lower(),
                "shortNames": [definition.short_name],
                "categories": ["tidemill"],
            },
            "versions": [
                {
                    "name": "v1",
                    "served": True,
                    "storage": True,
                    "subresources": {"status": {}},
                    "additionalPrinterColumns": definition.columns,
                    "schema": {"openAPIV3Schema": _served_schema(definition.model)},
                }
            ],
        },
    }


def store_key_crd() -> Json:
    """Users write no StoreKey. It is in no category, so `kubectl get tidemill` needs no right to list the keys."""
    kind, root = kinds.STORE_KEY, schema(StoreKey)
    root["title"] = SCHEMA_TITLE_PREFIX + VERSION
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.plural}.{STORE_GROUP}", "annotations": {"helm.sh/resource-policy": "keep"}},
        "spec": {
            "group": STORE_GROUP,
            "scope": "Namespaced",
            "names": {"kind": kind.name, "plural": kind.plural, "singular": kind.name.lower()},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": root}}],
        },
    }
