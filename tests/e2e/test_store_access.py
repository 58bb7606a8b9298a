"""Two tenants share a server. Who may not read a namespace's logs in Kubernetes does not get them from the store."""

import asyncio
import json
import os
from datetime import UTC, datetime, timedelta

import pytest
from yarl import URL

from dev.kube import create_namespace
from dev.operators import ChartOperator
from dev.shell import attempt, run
from dev.users import certificate_user, token_user
from tests.e2e.conftest import unique_name
from tests.e2e.namespace import Namespace
from tidemill.api.store_key import KEY_HEADER, KEY_REFUSED
from tidemill.api.times import format_time
from tidemill.kube.connection import Connection

DATE = "2024-03-05"


@pytest.fixture
def tenants(request, cluster):
    made = [Namespace(create_namespace(unique_name(request.node)).namespace) for _ in range(2)]
    yield made
    for tenant in made:
        tenant.remove()


@pytest.fixture
def shared(request, cluster, tenants):
    values = {"watchNamespaces": [each.name for each in tenants]}
    operator = ChartOperator(cluster, unique_name(request.node), values, os.environ.get("TIDEMILL_E2E_STORE", "volume"))
    try:
        operator.start()
        operator.server.start()
        yield operator
    finally:
        operator.remove()


class User:
    def __init__(self, kubeconfig, server):
        self._kubeconfig, self._server = str(kubeconfig), server

    def call(self, *command):
        return attempt(*command, env={"KUBECONFIG": self._kubeconfig})

    def logs(self, tenant):
        return self.call("tidemill", "logs", "-n", tenant.name, f"w@{DATE}", "a")

    def runs(self, tenant):
        return self.call("tidemill", "list", "runs", "-n", tenant.name, "-o", "json")

    def may_read_key(self, tenant, name):
        return self.call("kubectl", "get", "storekey", name, "-n", tenant.name).returncode == 0

    def ask(self, path, key="", port="api"):
        """The status and text for a path that is sent exactly as it is written."""

        async def asking():
            connection, server = Connection.load(paths=self._kubeconfig), self._server
            proxy = f"/api/v1/namespaces/{server.kube.namespace}/services/{server.name}:{port}/proxy"
            url = URL(f"{connection.server}{proxy}/v1/namespaces/{path}", encoded=True)
            async with connection.session() as session, session.get(url, headers={KEY_HEADER: key}) as response:
                return response.status, await response.text()

        return asyncio.run(asking())


def key_of(tenant, name):
    found = tenant.wait(lambda: tenant.find("storekey", name), f"the StoreKey {name}")
    return found["spec"]["keys"][0]["value"]


def start_a_run(tenant):
    """It prints what only its own tenant may see, and is pruned as soon as it is stored."""
    task = {"name": "a", "image": "busybox:1.36", "shell": f"echo private-{tenant.name}"}
    tenant.workflow("w", {"history": {"succeeded": 0}, "tasks": [task]})
    body = {"apiVersion": "tidemill.dev/v1", "kind": "WorkflowRun", "metadata": {"generateName": "w-"}}
    return tenant.create(body | {"spec": {"workflow": "w", "logicalDate": DATE}})["metadata"]


def make_again(tenant):
    """With the roles that the chart and the test gave it, and nothing else."""
    kept = [
        each
        | {"kind": kind, "apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": each["metadata"]["name"]}}
        for kind in ("Role", "RoleBinding")
        for each in objects_of(tenant, kind)
    ]
    tenant.kubectl("delete", "namespace", tenant.name)
    create_namespace(tenant.name)
    tenant.apply(kept)


def objects_of(tenant, kind):
    return json.loads(tenant.kubectl("get", kind, "--output=json").stdout)["items"]


def test_each_tenant_reads_only_its_own_history(tenants, shared, tmp_path):
    (a, b), server = tenants, shared.server
    runs = {tenant: start_a_run(tenant) for tenant in tenants}
    ann, starter, wide = (User(token_user(a, name, tmp_path), server) for name in ("ann", "starter", "wide"))
    bob = User(certificate_user(b, "bob", tmp_path), server)
    everything = {"apiGroups": ["tidemill.dev"], "resources": ["*"], "verbs": ["*"]}
    a.apply(
        {
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "Role",
            "metadata": {"name": "wide"},
            "rules": [everything],
        }
    )
    roles = {"ann": "--clusterrole=view", "wide": "--role=wide"}
    roles["starter"] = f"--role={shared.release.namespace}:{shared.release.name}:starter"
    for name, role in roles.items():
        a.kubectl("create", "rolebinding", name, role, f"--serviceaccount={a.name}:{name}")
    b.kubectl("create", "rolebinding", "bob", "--clusterrole=view", "--user=bob")

    # A viewer reads a pruned run's log, with a token or with a certificate, and only at home.
    for user, home, other in ((ann, a, b), (bob, b, a)):
        home.wait(lambda home=home: not home.list("workflowruns") + home.list("pods"), "the run to be pruned")
        home.wait(lambda user=user, home=home: f"private-{home.name}" in user.logs(home).stdout, "the stored log")
        refused = user.logs(other)
        assert (refused.returncode, refused.stdout) == (1, "")
        assert not user.may_read_key(other, "logs")

    # A starter sees stored runs. Neither a starter nor a role for all of tidemill.dev gets a log.
    a.wait(lambda: runs[a]["name"] in starter.runs(a).stdout, "the starter to see the stored run")
    a.wait(lambda: wide.call("kubectl", "get", "workflows").returncode == 0, "the wide role to take effect")
    for user in (starter, wide):
        for result in (user.logs(a), user.call("tidemill", "logs", "-n", a.name, "w", "--grep", "private")):
            assert result.returncode
            assert "no permission" in result.stderr
            assert "private-" not in result.stdout + result.stderr
        assert not user.may_read_key(a, "logs")
    assert starter.call("kubectl", "get", "storekeys", "-n", a.name).returncode == 1

    # No other key, path or name leads to the other tenant's log.
    own, log = key_of(a, "logs"), f"log?task=a&attempt=1&run={runs[b]['uid']}"
    assert bob.ask(f"{b.name}/{log}", key_of(b, "logs")) == (200, f"private-{b.name}\n")
    refusal = ann.ask(f"no-such-namespace/{log}", own)
    assert (refusal[0], KEY_REFUSED in refusal[1]) == (403, True)
    for key in ("", own, key_of(b, "runs"), key_of(b, "rerun"), key_of(b, "logs")[:-1]):
        assert ann.ask(f"{b.name}/{log}", key) == refusal
    b_uid = b.get("namespace", b.name)["metadata"]["uid"]
    for path in (
        *(f"{a.name}{step}{b.name}/{log}" for step in ("/../", "/%2e%2e/", "%2F..%2F", "%252F..%252F")),
        f"{a.name}/{log}&namespace={b.name}",
        f"{a.name}/{log.replace('run=', f'run=../../../{b.name}/{b_uid}/logs/')}",
        f"{a.name}/search?text=private&runs={runs[b]['uid']},..",
    ):
        assert f"private-{b.name}" not in ann.ask(path, own)[1]
    assert ann.ask(f"{a.name}/health", own, port="metrics")[0] == 403

    # A key that has expired opens nothing, and the server writes a new one.
    expired = {"value": own, "expiresAt": format_time(datetime.now(UTC) - timedelta(minutes=5))}
    a.patch("storekey", "logs", {"spec": {"keys": [expired]}})
    a.wait(lambda: key_of(a, "logs") != own, "a new key")
    assert ann.ask(f"{a.name}/{log}", own) == refusal

    # A namespace that is made again starts empty, until an admin hands the history over.
    old_key = key_of(b, "logs")
    make_again(b)
    b.wait(lambda: bob.ask(f"{b.name}/{log}", key_of(b, "logs")) == (200, ""), "the new namespace to be served")
    assert bob.ask(f"{b.name}/{log}", old_key) == refusal
    b.wait(lambda: bob.may_read_key(b, "runs"), "the role to take effect again")
    listed = bob.runs(b)
    assert (listed.returncode, runs[b]["name"] in listed.stdout) == (0, False)

    in_pod = ("kubectl", "exec", "-n", server.kube.namespace, f"deployment/{server.name}", "--")
    [store] = (each for each in server.pod()["spec"]["containers"][0]["args"] if each.startswith("--store="))
    inherit = (*in_pod, "tidemill", "inherit", "-n", b.name, store)
    assert run(*inherit).startswith(f"{b_uid}  newest run: {runs[b]['name']}")
    assert "has inherited 1 run." in run(*inherit, b_uid)
    assert f"private-{b.name}" in bob.logs(b).stdout
