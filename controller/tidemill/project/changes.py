"""What deploying would do to each object. Nothing here asks a cluster."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import unified_diff
from typing import Literal, NamedTuple

import orjson

from tidemill.api import kinds
from tidemill.api.base import Json
from tidemill.api.names import DEPLOYED_ANNOTATION, PROJECT_LABEL
from tidemill.engine.cluster.signatures import unsigned
from tidemill.engine.plan.plan import Plan
from tidemill.manifests.dumper import dump

# In the order in which they are applied.
KINDS = {each.name: each for each in (kinds.POOL, kinds.DATASET, kinds.WORKFLOW, kinds.RUN, kinds.BACKFILL)}
SHARED_KINDS = (kinds.POOL, kinds.DATASET)
Action = Literal["added", "changed", "unchanged", "removed", "kept"]
_MAPS = ("labels", "annotations")


class Record(NamedTuple):
    """What an object keeps of its last deployment."""

    source: str = ""
    """The project's file that defines it."""
    origin: str = ""
    """Tells apart two projects that happen to have one name. A copy of a project inherits it."""
    suspend: bool = False
    labels: tuple[str, ...] = ()
    annotations: tuple[str, ...] = ()
    is_dag: bool = False
    """It was made from an Airflow DAG."""

    @classmethod
    def of(cls, live: Json | None) -> "Record":
        try:
            stored = orjson.loads((live or {})["metadata"]["annotations"][DEPLOYED_ANNOTATION])
            return cls(*(type(default)(stored.get(key, default)) for key, default in cls._field_defaults.items()))
        except (KeyError, ValueError, TypeError, AttributeError):
            return cls()

    def text(self) -> str:
        return orjson.dumps({key: value for key, value in self._asdict().items() if value}).decode()


@dataclass
class Change:
    kind: kinds.Kind
    name: str
    action: Action
    live: Json | None = None
    wanted: Json | None = None
    """Its spec, labels and annotations afterwards."""
    reason: str = ""

    def __str__(self) -> str:
        return f"{self.kind.name} {self.name}"

    def patch(self) -> list[Json]:
        """A JSON patch, since a merge patch would drop nulls. It fails if somebody else changed the spec meanwhile."""
        assert self.live and self.wanted
        metadata = self.live["metadata"]
        steps = [{"op": "test", "path": f"/metadata/{key}", "value": metadata[key]} for key in ("uid", "generation")]
        steps.append({"op": "add", "path": "/spec", "value": self.wanted["spec"]})
        for field in _MAPS:
            old, new = metadata.get(field) or {}, self.wanted["metadata"][field]
            if not old:
                steps.append({"op": "add", "path": f"/metadata/{field}", "value": new})
                continue
            for key in sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key)):
                path = f"/metadata/{field}/{key.replace('/', '~1')}"
                steps.append(
                    {"op": "add", "path": path, "value": new[key]} if key in new else {"op": "remove", "path": path}
                )
        return steps

    def diff(self) -> Iterator[str]:
        before, after = (_shown(each).splitlines() for each in (self.live, self.wanted))
        return unified_diff(before, after, f"live {self}", f"deployed {self}", lineterm="")


def project_of(live: Json) -> str | None:
    name: str | None = (live["metadata"].get("labels") or {}).get(PROJECT_LABEL)
    return name


def shared_by(plan: Plan) -> set[tuple[kinds.Kind, str]]:
    """The Datasets and Pools that a workflow needs."""
    tasks = plan.tasks.values()
    awaited = [task.wait.dataset.name for task in tasks if task.wait and task.wait.dataset]
    pools = {(kinds.POOL, task.pool) for task in tasks if task.pool}
    return {*((kinds.DATASET, each) for each in (*plan.datasets, *awaited)), *pools}


def change_for(body: Json, live: Json | None, project: str, source: str, origin: str, is_dag: bool = False) -> Change:
    """What others set by hand stays: their labels and annotations, and a `suspend`."""
    kind, given, last = KINDS[body["kind"]], body["metadata"], Record.of(live)
    spec, current = dict(body.get("spec") or {}), (live or {}).get("spec") or {}
    own = {field: {key: text for key, text in (given.get(field) or {}).items() if text is not None} for field in _MAPS}
    labels, annotations = (tuple(sorted(own[field])) for field in _MAPS)
    record = Record(source, origin, bool(spec.get("suspend")), labels, annotations, is_dag)
    if kind in (kinds.RUN, kinds.BACKFILL):
        # Their specs also hold what people have asked of them since, such as a cancel.
        spec = current | spec
    if current.get("suspend") and not last.suspend:
        spec["suspend"] = True
    if kind is kinds.WORKFLOW:
        spec = with_take_over_of(current, spec)
    metadata: Json = {"name": given["name"]}
    for field, earlier in zip(_MAPS, (last.labels, last.annotations), strict=True):
        present = (live["metadata"].get(field) or {}) if live else {}
        metadata[field] = {key: text for key, text in present.items() if key not in earlier} | own[field]
    metadata["labels"][PROJECT_LABEL], metadata["annotations"][DEPLOYED_ANNOTATION] = project, record.text()
    wanted = {"metadata": metadata, "spec": spec}
    action: Action = "added" if not live else "unchanged" if is_same(live, wanted) else "changed"
    return Change(kind, given["name"], action, live, wanted)


def with_take_over_of(live: Json, spec: Json) -> Json:
    """What another scheduler ran is given once, and stays true."""
    schedule, earlier = spec.get("schedule") or {}, (live.get("schedule") or {}).get("takeOver")
    is_timed = "cron" in schedule or "every" in schedule
    return spec | {"schedule": {"takeOver": earlier} | schedule} if earlier and is_timed else spec


def is_same(one: Json, other: Json) -> bool:
    """Another commit with the same files is no change."""

    def compared(body: Json) -> bytes:
        spec = body.get("spec") or {}
        code = (spec.get("code") or {}).get("archive")
        return canonical([spec | {"code": code}, *(unsigned(body["metadata"].get(field) or {}) for field in _MAPS)])

    return compared(one) == compared(other)


def canonical(value: object) -> bytes:
    """To Python, `1 == True`."""
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)


def _shown(body: Json | None) -> str:
    if not body:
        return ""
    metadata = {field: unsigned(body["metadata"].get(field) or {}) for field in _MAPS}
    source = Record.of(body).source
    metadata["annotations"].pop(DEPLOYED_ANNOTATION, None)
    shown = {"metadata": {field: each for field, each in metadata.items() if each}, "spec": body.get("spec") or {}}
    return (f"# {source}\n" if source else "") + dump(orjson.loads(canonical(shown)))
