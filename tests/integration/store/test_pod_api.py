"""What a task's pod gets from the server and may store there, with tokens that a stand-in for the cluster signs."""

import asyncio
import gzip
import io
import json
import time
from contextlib import asynccontextmanager
from types import SimpleNamespace

import jwt
import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient as HttpClient
from aiohttp.test_utils import TestServer as HttpServer
from cryptography.hazmat.primitives.asymmetric import ec

from tests.archives import archive_of, code_upload, files_upload, in_chunks, sha256
from tests.served_store import a_run
from tidemill.api import kinds, limits, names
from tidemill.engine.jobs.manifest import job_name
from tidemill.engine.jobs.worker_job import worker_name
from tidemill.kube.client import Client
from tidemill.kube.errors import ApiError, Unreachable
from tidemill.protocol import STORE_AUDIENCE
from tidemill.runner.transfer import GRANT_HEADER
from tidemill.runner.worker_protocol import SECRET_VARIABLE
from tidemill.server.live_pins import LivePins
from tidemill.server.metrics import Metrics
from tidemill.server.pod_api import pod_routes
from tidemill.server.pod_identity import PodIdentity
from tidemill.server.transfers import Transfers
from tidemill.store.archives import files_key
from tidemill.store.records import Attempt
from tidemill.store.store import Store

KEY, OTHER_KEY = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
CODE, OTHER_CODE, FILES = (archive_of({"a": content}) for content in (b"code", b"other code", b"files"))
RUNNING, SUCCEEDED = {"phase": "Running", "attempt": 1}, {"phase": "Succeeded", "attempt": 1}


class Cluster:
    def __init__(self, folder):
        self.objects, self.store, self.is_away = {}, Store.open(str(folder)), False
        self.transfers = Transfers(self.store, 2**20, Metrics(None))

    async def request(self, method, path, query=None, body=None):
        if self.is_away:
            raise Unreachable("no answer")
        if path not in self.objects:
            raise ApiError(404, "not found")
        return self.objects[path]

    async def read(self, path, query=None):
        assert path == "/openid/v1/jwks"
        public = jwt.algorithms.ECAlgorithm.to_jwk(KEY.public_key(), as_dict=True)
        return json.dumps({"keys": [public | {"kid": "one", "alg": "ES256"}]}).encode()

    def stored(self, namespace="team"):
        return self.store.namespace(namespace, f"uid-{namespace}")

    async def put(self, upload, namespace="team"):
        await self.transfers.uploads(self.stored(namespace)).put(upload)

    def pod(self, run="r", namespace="team", task="load", **tasks):
        """A running pod of a task's first attempt, with its Job and its run."""
        uid = f"uid-{run[:9]}"
        body = a_run(run, phase="Running", uid=uid, revision="v1", tasks={task: RUNNING} | tasks)
        job = job_name(run, uid, task, 1, None, 0)
        labels = {
            names.RUN_LABEL: names.label_value(run),
            names.TASK_LABEL: names.label_value(task),
            names.ATTEMPT_LABEL: "1",
        }
        metadata = {
            "name": f"{job}-abcde",
            "namespace": namespace,
            "uid": f"pod-{job}",
            "labels": labels,
            "resourceVersion": "1",
            "creationTimestamp": "2024-03-01T00:00:00Z",
            "ownerReferences": [kinds.JOB.owner_reference(job, f"uid-{job}")],
        }
        pod = {"metadata": metadata, "spec": {"containers": [{"name": "main"}]}, "status": {"phase": "Running"}}
        owned = {"metadata": {"uid": f"uid-{job}", "ownerReferences": [kinds.RUN.owner_reference(run, uid)]}}
        self.objects |= {
            kinds.RUN.path(namespace, run): body,
            kinds.JOB.path(namespace, job): owned,
            kinds.POD.path(namespace, metadata["name"]): pod,
            kinds.REVISION.path(namespace, "v1"): {"data": {"spec": {"code": {"archive": sha256(CODE)}}}},
        }
        return SimpleNamespace(body=pod, job=owned, run=body, token=token_of(pod))

    async def call(self, token, path, data=None, **headers):
        headers["Authorization"] = f"Bearer {token}"
        method = "GET" if data is None else "PUT"
        async with self.client.request(method, f"/v1/pod/{path}", data=data, headers=headers) as response:
            body = await response.read()
        return response.status, body if response.ok else json.loads(body)["message"]

    async def files(self, token, path):
        """Each archive by its index, and the last line."""
        status, body = await self.call(token, f"files/{path}")
        assert status == 200, body
        stream, found = io.BytesIO(body), {}
        while "size" in (line := json.loads(stream.readline())):
            found[line["index"]] = stream.read(line["size"])
        return found, line


def token_of(pod, key=KEY, algorithm="ES256", **claims):
    metadata = pod["metadata"]
    bound = {"namespace": metadata["namespace"], "pod": {"name": metadata["name"], "uid": metadata["uid"]}}
    claims = {"aud": [STORE_AUDIENCE], "exp": int(time.time()) + 3600, "kubernetes.io": bound} | claims
    given = {name: value for name, value in claims.items() if value is not None}
    return jwt.encode(given, key, algorithm, {"kid": "one"})


@asynccontextmanager
async def serving(folder):
    async def uid_for(name, *_):
        return f"uid-{name}"

    cluster, app = Cluster(folder), web.Application()
    namespaces = SimpleNamespace(watches=lambda name: name != "unwatched", uid_for=uid_for)
    api = Client(cluster)
    app.add_routes(pod_routes(api, cluster.store, PodIdentity(cluster), namespaces, LivePins(api), cluster.transfers))
    await cluster.put(code_upload(CODE))
    await cluster.put(code_upload(OTHER_CODE))
    async with HttpClient(HttpServer(app)) as cluster.client:
        yield cluster


async def test_a_pod_gets_only_the_code_that_its_run_pins_in_its_own_namespace(tmp_path):
    async with serving(tmp_path) as cluster:
        token = cluster.pod(run="long-" * 20 + "name", task="T" * 90).token
        assert await cluster.call(token, f"code/{sha256(CODE)}") == (200, CODE)
        for path in (f"code/{sha256(OTHER_CODE)}", f"environments/{sha256(CODE)}"):
            assert await cluster.call(token, path) == (403, f"the run's definition does not pin {path}")
        status, message = await cluster.call(cluster.pod(namespace="other").token, f"code/{sha256(CODE)}")
        assert (status, "not in this namespace's store" in message) == (410, True)


async def test_a_token_that_is_not_this_clusters_for_this_pod_opens_nothing(tmp_path):
    async with serving(tmp_path) as cluster:
        pod = cluster.pod().body
        tokens = {
            "none": "",
            "not a token": "a.b.c",
            "unsigned": token_of(pod, None, "none"),
            "signed by another": token_of(pod, OTHER_KEY),
            "signed with a shared secret": token_of(pod, "s" * 32, "HS256"),
            "for the API server": token_of(pod, aud=["https://kubernetes.default.svc"]),
            "for anybody": token_of(pod, aud=None),
            "expired": token_of(pod, exp=int(time.time()) - 600),
            "endless": token_of(pod, exp=None),
            "bound to no pod": token_of(pod, **{"kubernetes.io": {"namespace": "team"}}),
            "of an earlier pod of the name": token_of({"metadata": pod["metadata"] | {"uid": "earlier"}}),
            "of an unwatched namespace": cluster.pod(namespace="unwatched").token,
        }
        for what, token in tokens.items():
            for call in ((f"code/{sha256(CODE)}",), ("files/load",), ("files", FILES)):
                assert (await cluster.call(token, *call))[0] == 403, what


CHANGES = {
    "its pod has ended": (lambda pod: pod.body["status"].update(phase="Succeeded"), 403),
    "its attempt has failed": (
        lambda pod: pod.run["status"]["tasks"].update(load=RUNNING | {"phase": "Retrying"}),
        403,
    ),
    "its task was marked": (lambda pod: pod.run["status"]["tasks"].update(load=SUCCEEDED), 403),
    "a later attempt runs": (lambda pod: pod.run["status"]["tasks"].update(load=RUNNING | {"attempt": 2}), 403),
    "another run has the name now": (lambda pod: pod.run["metadata"].update(uid="later"), 403),
    "it only has a task's labels": (lambda pod: pod.body["metadata"].pop("ownerReferences"), 403),
    "its Job is not the run's": (lambda pod: pod.job["metadata"].pop("ownerReferences"), 403),
    "it has another task's label": (lambda pod: pod.body["metadata"]["labels"].update({names.TASK_LABEL: "b"}), 403),
    "it has another run's label": (lambda pod: pod.body["metadata"]["labels"].update({names.RUN_LABEL: "s"}), 403),
    "the status is behind": (lambda pod: pod.run["status"]["tasks"].pop("load"), 503),
}


@pytest.mark.parametrize("case", CHANGES)
async def test_only_the_pod_of_a_current_attempt_is_served(tmp_path, case):
    async with serving(tmp_path) as cluster:
        cluster.pod(run="s")
        pod, (change, status) = cluster.pod(b=RUNNING), CHANGES[case]
        change(pod)
        assert (await cluster.call(pod.token, "files", FILES))[0] == status
        assert (await cluster.call(pod.token, f"code/{sha256(CODE)}"))[0] == status
        assert [name async for name in cluster.stored().objects.names("files")] == []


async def test_a_pod_is_told_to_try_again_while_kubernetes_is_away(tmp_path):
    async with serving(tmp_path) as cluster:
        token, cluster.is_away = cluster.pod().token, True
        assert (await cluster.call(token, "files", FILES))[0] == 503


async def test_a_pod_that_names_one_file_gets_only_that(tmp_path):
    files = {"a": b"first", "in/deep/b c": b"#!" + b"x" * 700, "z": b"last"}
    async with serving(tmp_path) as cluster:
        await cluster.put(files_upload(Attempt("uid-r", "up", None, 1), archive_of(files)))
        token = cluster.pod(up=SUCCEEDED).token
        assert (await cluster.files(token, "up?name=in/deep/b+c"))[0] == {
            None: archive_of({"in/deep/b c": files["in/deep/b c"]})
        }
        assert (await cluster.files(token, "up?name=in"))[0] == {None: archive_of(files)}


async def test_a_pod_reads_only_what_succeeded_in_its_own_run(tmp_path):
    marked = SUCCEEDED | {"reason": "Marked"}
    items = {"0-1": SUCCEEDED, "2": {"phase": "Failed", "attempt": 1}, "10": SUCCEEDED | {"attempt": 2}}
    tasks = {
        "retried": SUCCEEDED | {"attempt": 2},
        "failed": {"phase": "Failed", "attempt": 1},
        "marked": marked | {"attemptPhase": "Failed"},
        "again": marked | {"attemptPhase": "Succeeded"},
        "rerun": {"phase": "Queued", "attempt": 1, "reason": "Rerun"},
        "each": {"phase": "Failed", "count": 11, "instances": items},
    }
    async with serving(tmp_path) as cluster:
        attempts = [(task, None, number) for task in tasks if task != "each" for number in (1, 2)]
        attempts += [("each", index, number) for index in (0, 1, 2, 10) for number in (1, 2)]
        left = {each: archive_of({"by": repr(each).encode()}) for each in attempts}
        for each, data in left.items():
            await cluster.put(files_upload(Attempt("uid-r", *each), data))

        token, end = cluster.pod(**tasks).token, {"end": None}
        assert await cluster.files(token, "retried") == ({None: left["retried", None, 2]}, end)
        assert await cluster.files(token, "again") == ({None: left["again", None, 1]}, end)
        for path in ("failed", "marked", "rerun", "unknown", "each?index=2", "..%2Fuid-s%2Fretried"):
            assert await cluster.files(token, path) == ({}, end)
        succeeded = {0: left["each", 0, 1], 1: left["each", 1, 1], 10: left["each", 10, 2]}
        assert await cluster.files(token, "each") == (succeeded, end)
        assert await cluster.files(token, "each?index=10") == ({10: succeeded[10]}, end)

        for stranger in (cluster.pod(run="s", **tasks), cluster.pod(namespace="other", **tasks)):
            found, last = await cluster.files(stranger.token, "retried?run=uid-r&namespace=team")
            assert (found, last["status"], "rerun retried" in last["error"]) == ({}, 410, True)


async def test_a_pod_stores_its_own_files_once_and_within_the_limits(tmp_path, monkeypatch):
    async def stalled():
        yield FILES[:600]
        await asyncio.Event().wait()

    async with serving(tmp_path) as cluster:
        token, large = cluster.pod().token, archive_of({"zeros": bytes(2**21)})
        assert await cluster.call(token, "files", in_chunks(FILES)) == (400, "an upload needs a Content-Length")
        assert (await cluster.call(token, "files", io.BytesIO(large)))[0] == 507
        status, message = await cluster.call(token, "files", gzip.compress(large), **{"Content-Encoding": "gzip"})
        assert (status, "longer than" in message) == (400, True)
        with monkeypatch.context() as patch:
            patch.setattr(limits, "MAX_STALLED_SECONDS", 0.05)
            status, message = await cluster.call(token, "files", stalled(), **{"Content-Length": str(len(FILES))})
            assert (status, "stalled" in message) == (503, True)

        for _ in range(2):
            status, answer = await cluster.call(token, "files?task=other&attempt=7", FILES)
            assert (status, json.loads(answer)) == (200, {"sha256": sha256(FILES), "size": len(FILES)})
        assert await cluster.call(token, "files", CODE) == (403, "this pod has already stored other files")
        stored = [f"files/{name}" async for name in cluster.stored().objects.names("files")]
        assert stored == [files_key(Attempt("uid-r", "load", None, 1))]


async def test_a_worker_speaks_only_for_the_attempts_that_it_is_given(tmp_path):
    async with serving(tmp_path) as cluster:
        given = RUNNING | {"worker": 1, "window": 4}
        pod = cluster.pod(own=given, others=given | {"worker": 2}, ended=SUCCEEDED)
        job, metadata = worker_name("r", "uid-r", 1), pod.body["metadata"]
        metadata["labels"] = {names.RUN_LABEL: "r", names.WORKER_LABEL: "1"}
        pod.body["spec"]["containers"][0]["env"] = [{"name": SECRET_VARIABLE, "value": "s"}]

        async def upload(grant):
            return (await cluster.call(pod.token, "files", FILES, **{GRANT_HEADER: grant}))[0]

        assert await upload("own..1.4") == 403
        metadata["ownerReferences"][0]["name"] = job
        cluster.objects[kinds.JOB.path("team", job)] = pod.job
        for grant in ("", "own", "own..2.4", "own..1.3", "own.0.1.4", "others..1.4", "ended..1.4", "load..1.4"):
            assert await upload(grant) == 403, grant
        assert await upload("own..1.4") == 200
        assert await cluster.stored().archive(files_key(Attempt("uid-r", "own", None, 1)))
