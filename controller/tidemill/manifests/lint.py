"""Every check that the API server and the operator would make of some manifests."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

import orjson

from tidemill.api.backfill import BackfillSpec
from tidemill.api.base import Json, Resource
from tidemill.api.crds import DEFINITIONS
from tidemill.api.kinds import BACKFILL, DATASET, RUN, WORKFLOW
from tidemill.api.limits import MAX_ANNOTATIONS_BYTES, MAX_OBJECT_BYTES
from tidemill.api.names import EVENT_PREFIX
from tidemill.engine.backfill.reconcile import Range
from tidemill.engine.common import metering
from tidemill.engine.common.problems import Invalid, Problem, parse
from tidemill.engine.common.suggest import did_you_mean
from tidemill.engine.compile.compile import compile_workflow
from tidemill.engine.compile.warnings.braces import given_brace_warnings
from tidemill.engine.dataset.reconcile import read_announcement
from tidemill.engine.plan import params
from tidemill.engine.plan.plan import Plan
from tidemill.manifests.objects import Finding, Manifest
from tidemill.manifests.trigger_loops import trigger_loops

_METADATA_FIELDS = (
    *("name", "generateName", "namespace", "labels", "annotations", "finalizers", "ownerReferences", "managedFields"),
    *("uid", "resourceVersion", "generation", "selfLink"),
    *("creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"),
)
WORD = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_KEY = re.compile(rf"([a-z0-9]([-a-z0-9.]{{0,251}}[a-z0-9])?/)?{WORD}")
WORD_RULE = "up to 63 letters, digits and -_. with a letter or digit at each end"


Plans = dict[tuple[str, str], Plan]
"""The valid workflows, by namespace and name."""


def check(manifests: Sequence[Manifest], plans: Plans | None = None) -> Iterator[Finding]:
    """Fills in `plans`."""
    plans = {} if plans is None else plans
    seen: dict[tuple[str, str, str], Manifest] = {}
    for manifest in sorted(manifests, key=lambda each: each.kind != WORKFLOW.name):
        body, namespace, name = manifest.document.body, manifest.metadata("namespace"), manifest.metadata("name")
        # Compiling checks the spec, which need not be parsed twice.
        compiles = manifest.kind == WORKFLOW.name and isinstance(body.get("spec"), dict)
        with metering.metering():
            problems = _schema_problems(body, with_spec=not compiles)
        try:
            if compiles:
                plan = plans[namespace, name] = compile_workflow(body["spec"])
                yield from (manifest.finding(each, "warning") for each in plan.warnings)
            elif not problems:
                with metering.metering():
                    _check_meaning(manifest, plans)
                given = (body.get("spec") or {}).get("params")
                yield from (manifest.finding(each, "warning") for each in given_brace_warnings(given))
        except Invalid as invalid:
            problems += invalid.problems
        yield from map(manifest.finding, dict.fromkeys(problems))
        yield from _size_findings(manifest)
        first = seen.setdefault((manifest.kind, namespace, name), manifest)
        if name and first is not manifest:
            message = f"{first.file}:{first.document.line} has a {manifest.kind} of this name too; the last one wins"
            yield manifest.finding(Problem(("metadata", "name"), message), "warning")
    by_namespace: dict[str, dict[str, Plan]] = {}
    for (namespace, name), plan in plans.items():
        by_namespace.setdefault(namespace, {})[name] = plan
    for namespace, workflows in by_namespace.items():
        for name, message in trigger_loops(workflows):
            yield seen[WORKFLOW.name, namespace, name].finding(Problem(("spec", "schedule", "datasets"), message))


def _check_meaning(manifest: Manifest, plans: Plans) -> None:
    """Raises `Invalid` if the operator would refuse an object that fits its schema."""
    body, now = manifest.document.body, datetime.now(UTC)
    spec = body.get("spec") or {}
    plan = plans.get((manifest.metadata("namespace"), spec.get("workflow", "")))
    if manifest.kind == RUN.name and plan:
        params.require_valid(plan.spec, spec.get("params"))
    elif manifest.kind == BACKFILL.name and plan:
        Range(parse(BackfillSpec, spec), plan, now, now)
    elif manifest.kind == DATASET.name:
        for key, value in (body["metadata"].get("annotations") or {}).items():
            if key.startswith(EVENT_PREFIX):
                read_announcement(key.removeprefix(EVENT_PREFIX), value, now)


def _schema_problems(body: Json, *, with_spec: bool) -> list[Problem]:
    problems = list(_metadata_problems(body["metadata"])) if isinstance(body.get("metadata"), dict) else []
    try:
        # The API server drops the status of an object that is applied.
        if with_spec:
            parse(DEFINITIONS[body["kind"]].model, body | {"status": None})
        else:
            parse(Resource, body | {"spec": None, "status": None})
    except Invalid as invalid:
        problems += invalid.problems
    return problems


def _metadata_problems(metadata: Json) -> Iterator[Problem]:
    for field, entries in metadata.items():
        if field not in _METADATA_FIELDS:
            yield Problem(("metadata", field), "unknown field." + did_you_mean(field, _METADATA_FIELDS))
        elif field in ("labels", "annotations") and isinstance(entries, dict):
            for key, value in entries.items():
                if not _KEY.fullmatch(key if field == "labels" else key.lower()):
                    yield Problem(("metadata", field, key), f"a key is an optional domain and /, then {WORD_RULE}")
                elif field == "labels" and value and isinstance(value, str) and not re.fullmatch(WORD, value):
                    yield Problem(("metadata", field, key), f"a label's value is {WORD_RULE}")


def _size_findings(manifest: Manifest) -> Iterator[Finding]:
    size = len(orjson.dumps(manifest.document.body))
    if size > MAX_OBJECT_BYTES:
        message = f"the object is {size:,} bytes, and Kubernetes stores at most {MAX_OBJECT_BYTES:,}; split it"
        yield manifest.finding(Problem((), message))
    elif size > MAX_ANNOTATIONS_BYTES:
        yield manifest.finding(Problem((), f"at {size:,} bytes, this needs `kubectl apply --server-side`"), "warning")
