"""The check that the operator takes a task in a real pod to its end."""

import asyncio
import secrets
import time
from collections.abc import Iterator
from contextlib import aclosing, suppress
from datetime import UTC, datetime, timedelta

from tidemill.api.base import Json
from tidemill.api.kinds import JOB, RUN, WORKFLOW
from tidemill.api.names import DOCTOR_LABEL, MAIN_CONTAINER, WORKFLOW_LABEL
from tidemill.api.reasons import Reason
from tidemill.api.times import format_duration, parse_time
from tidemill.client.cluster import Cluster
from tidemill.client.doctor.finding import Examination, Finding, Options, Result
from tidemill.client.doctor.rights import in_words, lacking, rights_on
from tidemill.client.explanation import Explanation
from tidemill.client.runs import finished
from tidemill.client.watch import ANSWER_SECONDS, follow
from tidemill.client.why import explain
from tidemill.kube.errors import ApiError, KubeError

LONGEST_TIMEOUT = timedelta(minutes=30)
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
# The reasons that waiting does not mend, and their cures.
_STUCK = {
    **dict.fromkeys(
        ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"),
        "check the image's name, and that this namespace has the pull secret for it",
    ),
    "CreateContainerConfigError": "create what the pod lacks, or mend the chart's taskPods and helperPods",
    Reason.FAILED_CREATE: "change the quota or policy that refuses the pod, or fit the chart's taskPods.template to it",
}
_CURES = _STUCK | {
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
    await _delete_abandoned(cluster)
    # Named here, so that it can be deleted even if the reply to its creation never comes.
    name = f"tidemill-doctor-{secrets.token_hex(4)}"
    try:
        return await _run(cluster, name, options)
    finally:
        await _delete(cluster, name)


async def _run(cluster: Cluster, name: str, options: Options) -> Finding:
    began = time.monotonic()
    try:
        run = await _start(cluster, name, options)
    except ApiError as error:
        cure = "change the quota, policy or webhook that refuses it"
        return Finding(Result.FAILED, f"the API server refused the workflow or its run: {error}", cure)
    run = await _wait(cluster, run, options.timeout)
    seconds = round(time.monotonic() - began, 1)
    if run.get("status", {}).get("phase") == "Succeeded":
        message = f"a pod of {options.image or 'the helper image'} ran to its end in {seconds}s"
        return Finding(Result.PASSED, message, facts={"seconds": seconds})
    return await _failure(cluster, run, seconds)


async def _start(cluster: Cluster, name: str, options: Options) -> Json:
    task: Json
    if options.image:
        task = {"image": options.image, "shell": "true", "podTemplate": {"spec": _RESTRICTED}}
    else:
        # A built-in check runs in the one image that the cluster is sure to have, and passes `restricted`.
        task = {"wait": {"file": {"path": "/etc/passwd"}}}
    metadata = {"name": name, "labels": {DOCTOR_LABEL: "task", WORKFLOW_LABEL: name}}
    spec = {
        "description": "Made by `tidemill doctor`, which deletes it again.",
        "timeout": format_duration(2 * LONGEST_TIMEOUT),
        "tasks": [{"name": _TASK, **task}],
    }
    await cluster.api.create(WORKFLOW, cluster.namespace, {"metadata": metadata, "spec": spec})
    return await cluster.api.create(RUN, cluster.namespace, {"metadata": metadata, "spec": {"workflow": name}})


async def _wait(cluster: Cluster, run: Json, timeout: timedelta) -> Json:
    """The run as it is when it ends, is stuck, or has had its time."""
    deadline = asyncio.get_running_loop().time() + timeout.total_seconds()
    with suppress(TimeoutError):
        async with (
            asyncio.timeout(min(timeout.total_seconds(), ANSWER_SECONDS)) as limit,
            aclosing(follow(cluster, RUN, run)) as changes,
        ):
            async for run in changes:
                if finished(run) or _task_reason(run) in _STUCK:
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
    elif reason in _STUCK:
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


async def _delete_abandoned(cluster: Cluster) -> None:
    """A `tidemill doctor` that was killed could not clean up. A younger workflow may be that of one still running."""
    for workflow in await cluster.all(WORKFLOW, labels=DOCTOR_LABEL):
        if parse_time(workflow["metadata"]["creationTimestamp"]) + 2 * LONGEST_TIMEOUT < datetime.now(UTC):
            await _delete(cluster, workflow["metadata"]["name"])


async def _delete(cluster: Cluster, name: str) -> None:
    try:
        # The Workflow owns the run only once an operator has seen both.
        for kind in (RUN, WORKFLOW):
            await cluster.api.delete(kind, cluster.namespace, name)
    except KubeError as error:
        cure = f"kubectl -n {cluster.namespace} delete --ignore-not-found twr,twf {name}"
        raise KubeError(f"could not clean up ({error}); run `{cure}`") from None
