"""What the pod of an `airflow` task gets from the server: XComs, the states of its run, and what it deferred with."""

import json

from tests.integration.store.test_pod_api import RUNNING, SUCCEEDED, serving
from tidemill.api import kinds, limits
from tidemill.engine.task.values import output_key

SPEC = {
    "airflow": {"file": "/dag.py", "dag": "d", "taskIds": {"g-count": "g.count"}},
    "templates": {"renamed": {"airflow": {"task": "extract.eu"}}},
    "tasks": [
        {"name": "load", "airflow": {}},
        {"name": "eu", "use": "renamed"},
        {"name": "eu-dates", "airflow": {"task": "extract.eu", "externalDates": True}},
        {"name": "g-count", "shell": "wc"},
        {"name": "each", "airflow": {}, "forEach": [0, 1, 2]},
    ],
}


def pod_in(cluster, spec=SPEC, **tasks):
    pod = cluster.pod(**tasks)
    cluster.objects[kinds.REVISION.path("team", "v1")] = {"data": {"spec": spec}}
    return pod


async def pulled(cluster, pod, query):
    status, body = await cluster.call(pod.token, f"outputs?{query}")
    assert status == 200, body
    return json.loads(body)


async def test_a_pull_finds_a_task_by_its_airflow_id_however_that_ended(tmp_path):
    written = '{"b": 1.0, "a": 123456789012345678901234567890}'
    failed = {"phase": "Failed", "attempt": 1, "output": "shown", "outputText": written}
    async with serving(tmp_path) as cluster:
        pod = pod_in(cluster, **{"eu": failed, "g-count": SUCCEEDED | {"output": "7 rows"}})
        assert await pulled(cluster, pod, "task=extract.eu") == {
            "name": "eu",
            "airflow": True,
            "mapped": False,
            "instances": [{"index": None, "phase": "Failed", "text": written}],
        }
        native = await pulled(cluster, pod, "task=g.count&index=4")
        assert (native["airflow"], native["instances"][0]["text"]) == (False, '"7 rows"')
        assert (await pulled(cluster, pod, "task=each"))["instances"] == []
        assert await cluster.call(pod.token, "outputs?task=eu") == (404, 'the workflow has no task with the id "eu"')
        assert (await cluster.call(pod.token, "outputs?task=each&index=-1"))[0] == 400
        assert (await cluster.call("", "outputs?task=each"))[0] == 403


async def test_stored_outputs_are_read_once_for_all_who_pull_them(tmp_path):
    stored = SUCCEEDED | {"outputStored": True}
    each = {"phase": "Running", "count": 3, "instances": {"0-1": stored}}
    async with serving(tmp_path) as cluster:
        pod = pod_in(cluster, each=each)
        pod.run["status"]["stored"] = [{"name": f"values-{n}", "bytes": 1} for n in (0, 1)]
        for n in (0, 1):
            data = {f"{output_key('each', n, stored)}#text": f'{{"return_value": {n}}}'}
            cluster.objects[kinds.REVISION.path("team", f"values-{n}")] = {"data": data}
        one = await pulled(cluster, pod, "task=each&index=1")
        assert (one["count"], one["instances"]) == (
            3,
            [{"index": 1, "phase": "Succeeded", "text": '{"return_value": 1}'}],
        )
        del cluster.objects[kinds.REVISION.path("team", "values-1")]
        texts = [each["text"] for each in (await pulled(cluster, pod, "task=each"))["instances"]]
        assert texts == ['{"return_value": 0}', '{"return_value": 1}', None]
        assert (await pulled(cluster, pod, "task=each&index=3"))["instances"] == []


async def test_an_output_that_was_deleted_is_an_error_and_not_an_absent_xcom(tmp_path):
    async with serving(tmp_path) as cluster:
        pod = pod_in(cluster, eu=SUCCEEDED | {"outputStored": True})
        pod.run["status"]["stored"] = [{"name": "deleted", "bytes": 1}]
        status, message = await cluster.call(pod.token, "outputs?task=extract.eu")
        assert (status, message.endswith("rerun that task")) == (410, True)


async def test_a_pod_reads_the_states_and_the_events_of_its_run(tmp_path):
    async with serving(tmp_path) as cluster:
        pod = pod_in(cluster, each={"phase": "Running", "count": 2, "instances": {"1": RUNNING}})
        pod.run["spec"]["origin"] = {"events": [{"dataset": "orders", "output": {}, "outputText": '{"n": 1}'}]}
        answer = json.loads((await cluster.call(pod.token, "run"))[1])
    assert {(each["task"], each["index"]): each["phase"] for each in answer["tasks"]} == {
        ("load", None): "Running",
        ("extract.eu", None): None,
        ("g.count", None): None,
        ("each", 0): None,
        ("each", 1): "Running",
    }
    assert answer["events"] == [{"dataset": "orders", "output": {"n": 1}}]


async def test_a_state_comes_back_only_to_its_own_attempt(tmp_path):
    small, large = b'{"password": "hunter2"}', bytes(range(256)) * 2000
    async with serving(tmp_path) as cluster:
        token, other = cluster.pod().token, cluster.pod(run="other").token
        for number, state in enumerate((small, large, b"")):
            for _ in range(2):
                assert (await cluster.call(token, f"state/{number}", state))[0] == 200
            assert await cluster.call(token, f"state/{number}") == (200, state)
        assert (await cluster.call(other, "state/0"))[0] == 410
        assert (await cluster.call(token, "state/x"))[0] == 400
        assert (await cluster.call(token, "state/3", bytes(2**20)))[0] == 507
        too_large = {"Content-Length": str(limits.MAX_STORED_STATE_BYTES + 1)}
        assert (await cluster.call(token, "state/3", b"", **too_large))[0] == 413
        assert [each async for each in cluster.stored().files_of_task("uid-r", "load", None)] == []


async def test_only_the_pod_that_kills_a_trigger_reads_the_state_of_its_task(tmp_path):
    async with serving(tmp_path) as cluster:
        await cluster.call(cluster.pod().token, "state/0", b"job 7")
        pod = cluster.pod(task="callback-1")
        callback = {"event": "kill", "task": "load", "about": {"attempt": 1}}
        pod.run["status"]["notifications"] = [{"id": "callback-1", "callback": callback, "delivery": RUNNING}]
        await cluster.call(pod.token, "state/0", b"its own")
        assert await cluster.call(pod.token, "state/0") == (200, b"job 7")
        callback["event"] = "failure"
        assert await cluster.call(pod.token, "state/0") == (200, b"its own")


async def test_a_callbacks_pod_may_pull_after_its_run_has_ended_but_not_after_it_has_itself(tmp_path):
    async with serving(tmp_path) as cluster:
        pod = pod_in(cluster, task="callback-1")
        entry = {"id": "callback-1", "callback": {"event": "failure"}, "delivery": RUNNING}
        pod.run["status"] |= {"phase": "Failed", "tasks": {"eu": SUCCEEDED | {"output": 1}}, "notifications": [entry]}
        assert (await pulled(cluster, pod, "task=extract.eu"))["instances"][0]["text"] == "1"
        entry["delivery"] = SUCCEEDED
        assert await cluster.call(pod.token, "run") == (403, "the pod's attempt has ended")
