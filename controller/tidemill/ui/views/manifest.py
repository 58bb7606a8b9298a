"""A Workflow as YAML, with its faults and warnings at their lines."""

import asyncio
from contextlib import suppress
from io import BytesIO

from tidemill.api.base import Json
from tidemill.api.kinds import WORKFLOW
from tidemill.api.names import UID_ANNOTATION
from tidemill.engine.cluster.stored import Stored
from tidemill.engine.common.problems import Invalid
from tidemill.engine.compile.compile import compile_workflow
from tidemill.manifests.dumper import dump
from tidemill.manifests.loader import Unreadable, load
from tidemill.ui.backend import Backend, Query
from tidemill.ui.views.summaries import pick

# A copy that carried the UID would be held as restored from a backup.
_BOOKKEEPING = ("kubectl.kubernetes.io/last-applied-configuration", UID_ANNOTATION)


async def as_yaml(backend: Backend, query: Query) -> Json:
    return await asyncio.to_thread(_marked, backend.subject(WORKFLOW, query))


def _marked(workflow: Json) -> Json:
    text, marks = dump(_shown(workflow)), []
    try:
        problems, tone = list(compile_workflow(Stored.of(WORKFLOW, workflow).spec).warnings), "warn"
    except Invalid as invalid:
        problems, tone = invalid.problems, "bad"
    with suppress(Unreadable):
        for document in load(BytesIO(text.encode())).documents if problems else ():
            marks = [{"line": document.line_of(each.path), "tone": tone, "message": each.message} for each in problems]
    return {"text": text, "marks": marks}


def _shown(workflow: Json) -> Json:
    metadata = pick(workflow["metadata"], "name", "namespace", "labels")
    notes = {key: text for key, text in workflow["metadata"].get("annotations", {}).items() if key not in _BOOKKEEPING}
    # The API server sorts keys, which would bury each task's name.
    spec = workflow["spec"] | {"tasks": [pick(task, "name") | task for task in workflow["spec"]["tasks"]]}
    return {
        "apiVersion": WORKFLOW.api_version,
        "kind": WORKFLOW.name,
        "metadata": metadata | ({"annotations": notes} if notes else {}),
        "spec": spec,
    }
