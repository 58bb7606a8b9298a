import random
import re

import pytest

from tidemill.api import kinds
from tidemill.api.task import Task
from tidemill.engine.cluster.stored import Stored
from tidemill.engine.jobs.command import launch
from tidemill.engine.jobs.manifest import NAME_SHAPE, JobKey, job_manifest
from tidemill.engine.template import TemplateError


def run(name="orders-1", uid="u"):
    metadata = {"namespace": "n", "name": name, "uid": uid, "resourceVersion": "1", "creationTimestamp": "2024-03-05"}
    return Stored.of(kinds.RUN, {"metadata": metadata, "spec": {"workflow": name}})


def job(x="", **fields):
    task, context = Task.model_validate({"name": "load", "image": "i", "shell": "true", **fields}), {"params": {"x": x}}
    return job_manifest(JobKey(run(), "load", 2), task, launch(task, context), {"GIVEN": x}, context)


def pod(**fields):
    return job(**fields)["spec"]["template"]["spec"]


def variables(**fields):
    return {each["name"]: each.get("value") for each in pod(**fields)["containers"][0]["env"]}


def test_names_and_labels_are_valid_and_distinct_for_any_run_and_task():
    rng = random.Random(1)
    tasks = {"a_b", "a-b", "A_B", "_", "-", "x" * 100, "x" * 99 + "y"}
    tasks |= {"".join(rng.choices("aZ0_-", k=rng.randint(1, 100))) for _ in range(40)}
    owners = [run(), run(uid="recreated"), run("a", "short"), run("a.b-" * 63 + "c", "long")]
    keys = [JobKey(owner, task, attempt) for owner in owners for task in tasks for attempt in (1, 1_000_000)]
    assert len({key.name for key in keys}) == len(keys)
    assert len({key.labels()["tidemill.dev/task"] for key in keys}) == len(tasks)
    for key in keys:
        assert re.fullmatch(r"[a-z0-9][-a-z0-9]{0,55}[a-z0-9]", key.name)
        assert NAME_SHAPE.search(key.name)
        assert all(re.fullmatch(r"[^\W_]([-\w.]{0,61}[^\W_])?", value) for value in key.labels().values())


def test_kubernetes_retries_nothing():
    assert (job()["spec"]["backoffLimit"], pod()["restartPolicy"]) == (0, "Never")


def test_a_pod_templates_labels_go_on_the_job_too_but_replace_none_of_ours():
    made = job(podTemplate={"metadata": {"labels": {"queue": "night", "tidemill.dev/task": "other"}}})
    for labels in (made["metadata"]["labels"], made["spec"]["template"]["metadata"]["labels"]):
        assert (labels["queue"], labels["tidemill.dev/task"], labels["tidemill.dev/attempt"]) == ("night", "load", "2")


@pytest.mark.parametrize(
    ("fields", "token"),
    [
        ({}, False),
        ({"serviceAccountName": "loader"}, True),
        ({"podTemplate": {"spec": {"serviceAccountName": "loader"}}}, True),
        ({"serviceAccountName": "loader", "podTemplate": {"spec": {"automountServiceAccountToken": False}}}, False),
    ],
)
def test_only_a_pod_with_an_identity_gets_a_token(fields, token):
    assert pod(**fields)["automountServiceAccountToken"] is token


def test_two_mounts_of_a_claim_share_a_volume():
    spec = pod(mounts=[{"path": "/a", "claim": "c"}, {"path": "/b", "claim": "c"}, {"path": "/c", "secret": "c"}])
    claim, secret = (volume["name"] for volume in spec["volumes"])
    assert [mount["name"] for mount in spec["containers"][0]["volumeMounts"]] == [claim, claim, secret]


def test_a_value_cannot_expand_a_secret_but_the_author_can():
    made = variables(x="$(TOKEN)", env={"VALUE": "{{ params.x }}", "AUTHOR": "$(TOKEN)"})
    assert (made["GIVEN"], made["VALUE"], made["AUTHOR"]) == ("$$(TOKEN)", "$$(TOKEN)", "$(TOKEN)")


def test_a_variable_too_large_for_linux_is_refused_by_name():
    with pytest.raises(TemplateError, match=r"TWICE would be 140,006 bytes"):
        job(x="x" * 70_000, env={"TWICE": "{{ params.x }}{{ params.x }}"})


EVICT, DISRUPT = "cluster-autoscaler.kubernetes.io/safe-to-evict", "karpenter.sh/do-not-disrupt"


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, ("false", "true")),
        ({"retries": 2, "retryOnDisruption": False}, ("false", "true")),
        ({"retries": 2}, (None, None)),
        ({"retryOnDisruption": True}, (None, None)),
        ({"podTemplate": {"metadata": {"annotations": {EVICT: "true"}}}}, ("true", "true")),
    ],
)
def test_autoscalers_are_told_to_spare_a_task_that_would_not_be_repeated(fields, expected):
    annotations = job(**fields)["spec"]["template"]["metadata"]["annotations"]
    assert (annotations.get(EVICT), annotations.get(DISRUPT)) == expected
