"""The check that the operator takes a task in a real pod to its end."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import aclosing, suppress
from datetime import UTC, datetime, timedelta

from tidemill.api.base import Json
from tidemill.api.kinds import JOB, RUN, WORKFLOW
from tidemill.api.names import DOCTOR_LABEL, MAIN_CONTAINER
from tidemill.api.reasons import Reason
from tidemill.client.cluster import Cluster
from tidemill.client.doctor.finding import Examination, Finding, Options, Result
from tidemill.client.doctor.rights import in_words, lacking, rights_on
from tidemill.client.explanation import Explanation
from tidemill.client.one_off import LONGEST_RUN, STUCK, OneOff, one_off
from tidemill.client.runs import finished
from tidemill.client.watch import ANSWER_SECONDS, follow
from tidemill.client.why import explain
from tidemill.kube.errors import ApiError

LONGEST_TIMEOUT = LONGEST_RUN / 2
_TASK = "check"
_NEEDED = [*rights_on([WORKFLOW, RUN], "create", "get", "list", "watch", "delete"), *rights_on([JOB], "create")]
_RESTRICTED = {
    "securityContext": {"runAsNonRoot": True, "runAsUser": 65532, "seccompProfile": {"type": "RuntimeDefault"}},
    "containers": [
        {
            "name": MAIN_CONTAINER,
            "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        }
    ],
}
_CURES = STUCK | {
    "Unschedulable": "make room on a node, or wait for a new one with a longer --timeout",
    Reason.TEMPLATE_ERROR: "start the operator with --helper-image, or name an image here with --image",
}


async def check_task(examination: Examination) -> Finding:
    cluster, options = examination.cluster, examination.options
    if options.skip_task:
        return Finding(Result.SKIPPED, "skipped, as asked")
    if lacks := await lacking(cluster, _NEEDED):
        cure = "ask somebody with the role edit to run this"
        return Finding(Result.NOT_CHECKED, f"not checked: you may not {in_words(lacks)}", cure)
    async with one_off(cluster, DOCTOR_LABEL) as workflow:
        return await _run(cluster, workflow, options)


async def _run(cluster: Cluster, workflow: OneOff, options: Options) -> Finding:
    began = time.monotonic()
    try:
        run = await workflow.start(_spec(options))
    except ApiError as error:
        cure = "change the quota, policy or webhook that refuses it"
        return Finding(Result.FAILED, f"the API server refused the workflow or its run: {error}", cure)
    run = await _wait(cluster, run, options.timeout)
    seconds = round(time.monotonic() - began, 1)
    if run.get("status", {}).get("phase") == "Succeeded":
        image = options.image or "Tidemill's image"
        message = f"a pod of {image} ran to its end in {seconds}s"
        return Finding(Result.PASSED, message, facts={"seconds": seconds})
    return await _failure(cluster, run, seconds)


def _spec(options: Options) -> Json:
    task: Json
    if options.image:
        task = {"image": options.image, "shell": "true", "podTemplate": {"spec": _RESTRICTED}}
    else:
        # A built-in check runs in the one image that the cluster is sure to have, and passes `restricted`.
        task = {"wait": {"file": {"path": "/etc/passwd"}}}
    return {"description": "Made by `tidemill doctor`, which deletes it again.", "tasks": [{"name": _TASK, **task}]}


async def _wait(cluster: Cluster, run: Json, timeout: timedelta) -> Json:
    """The run as it is when it ends, is stuck, or has had its time."""
    deadline = asyncio.get_running_loop().time() + timeout.total_seconds()
    with suppress(TimeoutError):
        async with (
            asyncio.timeout(min(timeout.total_seconds(), ANSWER_SECONDS)) as limit,
            aclosing(follow(cluster, RUN, run)) as changes,
        ):
            async for run in changes:
                if finished(run) or _task_reason(run) in STUCK:
                    break
                if "status" in run:
                    limit.reschedule(deadline)
    return run


def _task_reason(run: Json) -> str:
    return str(run.get("status", {}).get("tasks", {}).get(_TASK, {}).get("reason", ""))


async def _failure(cluster: Cluster, run: Json, seconds: float) -> Finding:
    why = await explain(cluster, f"run/{run['metadata']['name']}", None, datetime.now(UTC))
    for each in _walk(why):
        if each.kind in ("run", "task"):
            # Their cures name the run, which is about to be deleted.
            each.cure = ""
    reason = _task_reason(run)
    if finished(run):
        message, cure = "the task failed", "mend what it reports; an --image needs /bin/sh"
    elif reason in STUCK:
        message, cure = "the task's pod cannot start", ""
    elif "status" in run:
        message, cure = f"the task had not ended after {seconds}s", "if the cluster is only slow, raise --timeout"
    else:
        message, cure = f"no operator took up the run in {seconds}s", "check -n, and the operator's log"
    return Finding(Result.FAILED, message, _CURES.get(reason, cure), {"reason": reason, "seconds": seconds}, [why])


def _walk(explanation: Explanation) -> Iterator[Explanation]:
    yield explanation
    for cause in explanation.causes:
        yield from _walk(cause)
