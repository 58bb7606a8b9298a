"""Which attempts can share a pod, and what a worker is told of each."""

from datetime import UTC, datetime

import pytest

from dev.worker import split_of
from tidemill.engine.compile.compile import compile_workflow
from tidemill.engine.jobs.worker_pod import NeedsOwnPod, split_job
from tidemill.manifests.preview import preview_job
from tidemill.runner.worker_protocol import Encoder, GrantId

SECRET = {"secretEnv": {"TOKEN": {"secret": "db", "key": "token"}}}


def test_actions_and_variables_stay_out_of_the_pod():
    tasks = [{"shell": "a"}, {"python": "b", "env": {"X": "$(HOME)"}}, {"command": ["c"], "args": ["$(date)"]}]
    first, *others = (split_of(**fields, **SECRET).spec for fields in tasks)
    assert others == [first, first]
    assert split_of(shell="a", image="other", **SECRET).spec != first != split_of(shell="a").spec


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"args": ["x"]}, "entrypoint"),
        ({"shell": "x", "podTemplate": {"spec": {"shareProcessNamespace": True}}}, "shareProcessNamespace"),
        ({"shell": "x", "podTemplate": {"spec": {"hostPID": True}}}, "hostPID"),
        ({"shell": "x", "podTemplate": {"spec": {"containers": [{"name": "proxy"}]}}}, "container proxy"),
        ({"shell": "x", "podTemplate": {"spec": {"containers": [{"name": "main", "tty": True}]}}}, "tty"),
    ],
)
def test_a_task_that_needs_its_own_pod_says_why(fields, cause):
    with pytest.raises(NeedsOwnPod, match=cause):
        split_of(**fields)


@pytest.mark.parametrize("secret", [{}, SECRET])
@pytest.mark.parametrize(
    ("action", "is_python"),
    [
        ({"python": "pass"}, True),
        ({"call": {"function": "a:b"}}, True),
        ({"airflow": {"file": "/dag.py", "dag": "d"}}, True),
        ({"shell": "true"}, False),
        ({"command": ["python3", "-u", "-c", "pass"]}, False),
    ],
)
def test_only_tidemills_runners_fork_from_the_warm_process(action, is_python, secret):
    task = {"name": "t", "image": "python", "environment": "0" * 64, **action, **secret}
    job = preview_job(compile_workflow({"tasks": [task]}), "t", {"workflow": "w"}, "a", datetime.now(UTC), {})
    assert split_job(job, GrantId("t", None, 1, 1)).grant.is_python == is_python


def test_a_later_grant_carries_only_what_differs():
    encoder = Encoder(1)
    encoder.hello(datetime.now(UTC))
    first, second = (encoder.grant(split_of(index, python="pass", env={"N": str(index)}).grant) for index in (1, 2))
    assert len(second) < 200 < 2000 < len(first)
