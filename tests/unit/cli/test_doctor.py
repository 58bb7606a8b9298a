"""`tidemill doctor` against a mock on loopback, for the installations that the shared test cluster cannot be."""

import asyncio
import json
from datetime import UTC, datetime, timedelta

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server
from click.testing import CliRunner

from tidemill.api.crds import DEFINITIONS, crd
from tidemill.api.names import GROUP, VERSION_ANNOTATION, WATCHED_ANNOTATION
from tidemill.api.version import VERSION
from tidemill.cli.main import main
from tidemill.client.doctor import leader
from tidemill.client.doctor.checks import CHECKS, examine, overall
from tidemill.client.doctor.finding import Finding, Options, Result

LEASES, OPENAPI = "/apis/coordination.k8s.io/v1/leases", "/openapi/v3/apis/tidemill.dev/v1"
OWN_LEASES = "/apis/coordination.k8s.io/v1/namespaces/data/leases"
USER = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
DEPLOYMENTS, WORKFLOWS = "/apis/apps/v1/deployments", "/apis/tidemill.dev/v1/namespaces/data/workflows"
KEY = "/apis/store.tidemill.dev/v1/namespaces/data/storekeys/runs"
HEALTH = "/api/v1/namespaces/system/services/server:api/proxy/v1/namespaces/data/health"
CLAIM, CLASSES = "/api/v1/namespaces/system/persistentvolumeclaims/store", "/apis/storage.k8s.io/v1/storageclasses"
PODS, REVIEWS = (
    "/api/v1/namespaces/system/pods",
    "/apis/authorization.k8s.io/v1/namespaces/data/localsubjectaccessreviews",
)


def listing(*items):
    return {"metadata": {}, "items": items}


def schemas(version=VERSION, **others):
    """The published schemas. A version of None is the first release's."""
    found = {}
    for kind, definition in DEFINITIONS.items():
        title = crd(definition)["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["title"]
        own = others.get(kind, version)
        found[kind] = {"x-kubernetes-group-version-kind": [{"group": GROUP, "kind": kind}]}
        found[kind] |= {"title": title.replace(VERSION, own) if own else kind}
    return {"components": {"schemas": found}}


def lease(name="a", version=VERSION, *, age=0, watched="data", rolled_back=False):
    renewed = (datetime.now(UTC) - timedelta(seconds=age)).isoformat()
    mark = {VERSION_ANNOTATION: f"{version} {'earlier' if rolled_back else renewed}"} if version else {}
    metadata = {"namespace": "system", "name": name, "annotations": {WATCHED_ANNOTATION: watched, **mark}}
    return {"metadata": metadata, "spec": {"holderIdentity": f"pod-{name}", "renewTime": renewed}}


def deployment(part="server", *arguments, **status):
    pod = {
        "containers": [{"args": [part, *arguments]}],
        "volumes": [{"persistentVolumeClaim": {"claimName": "store"}}],
    }
    spec = {"replicas": 1, "selector": {"matchLabels": {"a": "b"}}, "template": {"spec": pod}}
    return {"metadata": {"namespace": "system", "name": part, "labels": {}}, "spec": spec, "status": status}


def served(health, used=0):
    spec = {"service": {"namespace": "system", "name": "server", "port": "api"}, "keys": [{"value": "key"}]}
    usage = {HEALTH.replace("health", "usage"): {"usedBytes": used, "quotaBytes": 5 * 2**30}}
    return usage | {KEY: {"spec": spec}, HEALTH: health, DEPLOYMENTS: listing(deployment(readyReplicas=1))}


def claimed(phase, **spec):
    return {
        DEPLOYMENTS: listing(deployment()),
        CLAIM: {"spec": spec, "status": {"phase": phase}},
        CLASSES: listing({"metadata": {"name": "gp2"}}),
    }


def container(**status):
    return claimed("Bound") | {PODS: listing({"status": {"containerStatuses": [status]}})}


@pytest.fixture
def doctor(tmp_path, monkeypatch):
    """Examines a healthy cluster with these changes. A reply is a body, a function that makes one, or an error code."""
    monkeypatch.setattr(leader, "_RENEWAL_WAIT", 0.01)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))

    async def run(changes):
        replies = {
            "/version": {"gitVersion": "v1.30.4-eks-a737599"},
            USER: {"status": {"userInfo": {"username": "ann"}}},
            "/api/v1/namespaces/data": {"metadata": {}},
            "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews": {"status": {"allowed": True}},
            DEPLOYMENTS: listing(),
            REVIEWS: {"status": {"allowed": True}},
            KEY: 404,
            WORKFLOWS: listing(),
            OPENAPI: schemas(),
            LEASES: lambda: listing(lease()),
        } | changes

        async def answer(request):
            reply = replies[request.path]
            if isinstance(reply, int):
                return web.Response(status=reply)
            return web.json_response(reply() if callable(reply) else reply)

        app = web.Application()
        app.router.add_route("*", "/{path:.*}", answer)
        async with Server(app) as server:
            config = {
                "current-context": "c",
                "contexts": [{"name": "c", "context": {"cluster": "c", "namespace": "data"}}],
                "clusters": [{"name": "c", "cluster": {"server": str(server.make_url(""))}}],
            }
            (tmp_path / "config").write_text(json.dumps(config))
            return await examine(Options(skip_task=True), lambda *_: None)

    return lambda changes: asyncio.run(run(changes))


CASES = {
    "healthy": ({}, "versions", "Passed", f"CRDs {VERSION}, operator {VERSION}"),
    "old Kubernetes": ({"/version": {"gitVersion": "v1.9.11"}}, "cluster", "Failed", "needs 1.30"),
    "no API server": ({"/version": {"hello": 1}}, "cluster", "Failed", "not a Kubernetes API server"),
    "expired login": ({"/version": 401}, "cluster", "Failed", "log in"),
    "no namespace": ({"/api/v1/namespaces/data": 404}, "namespace", "Failed", "create namespace data"),
    "no CRDs": ({OPENAPI: 404}, "crds", "Failed", "none of Tidemill's CRDs"),
    "mixed CRDs": ({OPENAPI: schemas(Pool=None)}, "crds", "Failed", "Pool 0.1.0"),
    "old CRDs": ({OPENAPI: schemas(None)}, "versions", "Failed", f"upgrade the CRDs to {VERSION}"),
    "the first release": (
        {OPENAPI: schemas(None), LEASES: lambda: listing(lease(version=None))},
        "versions",
        "Warning",
        "CRDs 0.1.0, operator 0.1.0",
    ),
    "a rollback": ({LEASES: lambda: listing(lease(rolled_back=True))}, "versions", "Warning", "operator 0.1.0"),
    "old command line": (
        {OPENAPI: schemas("0.100.0"), LEASES: lambda: listing(lease(version="0.100.1"))},
        "versions",
        "Warning",
        "upgrade the command line to",
    ),
    "stale Lease": ({LEASES: listing(lease(age=90))}, "leader", "Failed", "system/a is stale"),
    "a Lease that is no longer renewed": ({LEASES: listing(lease(age=8))}, "leader", "Failed", "is stale"),
    "a wrong clock": ({LEASES: lambda: listing(lease(age=90))}, "leader", "Warning", "clock"),
    "other namespaces": ({LEASES: lambda: listing(lease(watched="web"))}, "leader", "Failed", "operators watch web"),
    "two operators": ({LEASES: lambda: listing(lease(), lease("b", watched=""))}, "leader", "Failed", "2 operators"),
    "no Lease in sight": ({LEASES: 403, OWN_LEASES: 403}, "leader", "NotChecked", "may not list"),
    "a team's own Lease": ({LEASES: 403, OWN_LEASES: lambda: listing(lease())}, "leader", "NotChecked", "pod-a"),
    "no default class": (claimed("Pending"), "server", "Failed", "store.volume.storageClassName to one of gp2"),
    "a misspelt class": (claimed("Pending", storageClassName="gp"), "server", "Failed", "has no StorageClass gp"),
    "a class that gives no volume": (claimed("Pending", storageClassName="gp2"), "server", "Failed", "describe pvc"),
    "no claim": (claimed("Bound") | {CLAIM: 404}, "server", "Failed", "claim system/store does not exist"),
    "a crash": (
        container(state={"waiting": {}}, lastState={"terminated": {"exitCode": 137, "reason": "OOMKilled"}}),
        "server",
        "Failed",
        "exited with 137 (OOMKilled)",
    ),
    "no Secret": (container(state={"waiting": {"message": 'no secret "keys"'}}), "server", "Failed", 'secret "keys"'),
    "a deleted server": (
        {DEPLOYMENTS: listing(deployment("operator", "--wait-for-store"))},
        "server",
        "Failed",
        "the operator waits for a server",
    ),
    "keys of a removed server": (served(404) | {DEPLOYMENTS: listing()}, "server", "Failed", "delete storekeys"),
    "a quota that is nearly used": (served({"ok": True}, used=9 * 2**29), "quota", "Warning", "4.5 GiB of 5 GiB"),
    "a firewall": (served(503), "server", "Failed", "reach port 10250"),
    "a server without its role": (
        served({"ok": True}) | {REVIEWS: {"status": {"allowed": False}}},
        "server-rights",
        "Failed",
        "may not get workflowruns",
    ),
    "a bucket that refuses": (
        served({"ok": False, "cause": "refused", "message": "the bucket refuses", "since": "noon"}),
        "store",
        "Failed",
        "store.credentialsSecret",
    ),
    "a volume that is nearly full": (
        served({"ok": True, "freeBytes": 2**30, "sizeBytes": 10 * 2**30}),
        "store",
        "Warning",
        "1.0 of 10.0 GiB are free",
    ),
}


@pytest.mark.parametrize(("changes", "check", "result", "words"), CASES.values(), ids=CASES)
def test_each_fault_is_named_and_has_a_cure(doctor, changes, check, result, words):
    findings = doctor(changes)
    found = findings[check]
    assert found.result == result
    assert words in f"{found.message} {found.cure}"
    assert found.cure or result == "Passed"
    assert {name for name, each in findings.items() if each.result == "Failed"} <= {check}


def test_a_failure_stops_only_the_checks_that_need_it(doctor):
    findings = doctor({OPENAPI: 404})
    assert findings["versions"].message == findings["task"].message == "not checked, since crds failed"
    assert findings["leader"].result == findings["rights"].result == "Passed"


@pytest.mark.parametrize(
    ("leader", "task", "result"),
    [
        ("Passed", "Skipped", "Passed"),
        ("NotChecked", "Passed", "Warning"),
        ("NotChecked", "Skipped", "NotChecked"),
        ("Passed", "NotChecked", "NotChecked"),
        ("NotChecked", "Failed", "Failed"),
    ],
)
def test_only_a_task_that_ran_makes_up_for_a_check_that_was_not_made(leader, task, result):
    assert overall({"leader": Finding(Result(leader), ""), "task": Finding(Result(task), "")}) == result


def test_a_check_needs_only_earlier_ones():
    names = [check.name for check in CHECKS]
    assert all(set(check.needs) <= set(names[:place]) for place, check in enumerate(CHECKS))


def test_with_no_kubeconfig_nothing_looks_passed(tmp_path, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    env = {"KUBECONFIG": str(tmp_path / "none"), "KUBERNETES_SERVICE_HOST": None}
    result = CliRunner().invoke(main, ["doctor", "-o", "json"], env=env)
    first, *rest = json.loads(result.stdout)["checks"]
    assert (result.exit_code, first["result"]) == (1, "Failed")
    assert "KUBECONFIG" in first["cure"]
    assert {each["result"] for each in rest} == {"NotChecked"}


def test_an_operator_that_has_only_just_died_is_not_a_second_one(doctor):
    dead = lease("dead")
    found = doctor({LEASES: lambda: listing(dead, lease())})["leader"]
    assert (found.result, found.facts["holder"]) == ("Passed", "pod-a")


@pytest.mark.parametrize("option", ["--image={{ ds }}", "--image=", "--timeout=0", "--timeout=1h", "--timeout=soon"])
def test_a_bad_option_is_refused_before_any_check(option, tmp_path):
    result = CliRunner().invoke(main, ["doctor", option], env={"KUBECONFIG": str(tmp_path / "none")})
    assert (result.exit_code, result.stdout) == (2, "")
    assert option.partition("=")[0] in result.stderr
