"""The ways to install Tidemill: the chart for the whole cluster, the chart for some namespaces, and the wheel."""

import json
import shutil
import sys

import pytest
import yaml

from dev.kube import Kube, apply_crds, create_namespace, wait_for_crds
from dev.operators import ChartOperator, LocalOperator
from dev.release import CHART, Release
from dev.shell import ROOT, run
from tests.e2e.namespace import Namespace
from tidemill.api.names import STORED_ANNOTATION

TUTORIAL = (ROOT / "examples/01-tutorial.yaml").read_text()
WORKFLOW_CRD = "workflows.tidemill.dev"
DEFAULT_REPLICAS = {"replicas": yaml.safe_load((CHART / "values.yaml").read_text())["replicas"]}


def assert_runs_the_tutorial(namespace):
    namespace.apply(TUTORIAL)
    finished = namespace.finished(namespace.start("tutorial", logicalDate="2024-03-01T20:29:00Z"))
    assert finished["status"]["phase"] == "Succeeded"
    assert namespace.logs(finished, "templated") == "hello 2024-03-01 2024-03-08\n" * 2


@pytest.fixture
def release(request, cluster, unwatched):
    release = Release("tidemill", create_namespace(f"{unwatched.name}-system").namespace)
    yield release
    release.uninstall()
    unwatched.delete("namespace", release.namespace)
    if request.node.get_closest_marker("exclusive"):
        apply_crds()


@pytest.mark.exclusive
def test_the_default_chart_runs_the_tutorial_in_any_namespace(cluster, release, unwatched):
    release.install(cluster.image(), DEFAULT_REPLICAS)
    wait_for_crds()
    assert_runs_the_tutorial(unwatched)
    assert "Succeeded" in release.helm("test", release.name)

    unwatched.kubectl(
        "create", "rolebinding", "ann", f"--clusterrole={release.namespace}:tidemill:starter", "--user=ann"
    )
    as_ann = ("patch", "twf", "tutorial", "--as=ann", "--type=merge", "--patch")
    unwatched.kubectl(*as_ann, '{"spec": {"suspend": true}}')
    assert "may create Jobs" in unwatched.kubectl(*as_ann, '{"spec": {"owner": "ann"}}', check=False).stderr


@pytest.mark.exclusive
def test_crds_upgrade_with_the_chart_and_survive_an_uninstall(cluster, release, unwatched, tmp_path):
    older = shutil.copytree(CHART, tmp_path / "chart")
    for path in (older / "files/crds").iterdir():
        crd = yaml.safe_load(path.read_text())
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["description"] = "An older schema"
        path.write_text(yaml.safe_dump(crd))

    release.install(cluster.image(), chart=older, wait=False)
    assert "An older schema" in unwatched.kubectl("get", "crd", WORKFLOW_CRD, "--output=json").stdout
    unwatched.apply(TUTORIAL)

    release.install(cluster.image(), wait=False)
    assert "An older schema" not in unwatched.kubectl("get", "crd", WORKFLOW_CRD, "--output=json").stdout

    release.uninstall()
    assert Kube(release.namespace).list("deployments") == []
    assert "deletionTimestamp" not in unwatched.kubectl("get", "crd", WORKFLOW_CRD, "--output=json").stdout
    assert unwatched.find("workflow", "tutorial")


@pytest.fixture
def wheel_operator(cluster, tmp_path):
    """The operator of a wheel that was built, then installed in a new environment outside the checkout."""
    run("uv", "build", "--build-constraints=requirements/build.txt", "--out-dir", tmp_path)
    [wheel] = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    programs = tmp_path / "venv/bin"
    run(programs / "pip", "install", "--no-compile", "-c", ROOT / "requirements/runtime.txt", wheel, cwd=tmp_path)
    operator = LocalOperator([], tmp_path / "log", programs)
    yield operator
    operator.remove()


@pytest.mark.exclusive
def test_a_wheel_runs_the_tutorial_with_nothing_but_the_crds(wheel_operator, unwatched):
    wheel_operator.start()
    assert_runs_the_tutorial(unwatched)


@pytest.fixture
def confined_operator(cluster, unwatched):
    operator = ChartOperator(cluster, unwatched.name, {"watchNamespaces": [unwatched.name]})
    yield operator
    operator.remove()


def test_a_release_for_one_namespace_works_there_and_has_no_other_rights(confined_operator, unwatched):
    release = confined_operator.release

    def may(*request, account=""):
        account = f"system:serviceaccount:{release.namespace}:{release.name}{account}"
        return unwatched.kubectl("auth", "can-i", "--as", account, *request, check=False).stdout.strip()

    assert may("create", "jobs") == "yes"
    assert may("create", "jobs", "--namespace=default") == "no"
    assert may("list", "workflows", "--all-namespaces") == "no"
    assert may("get", "secrets") == "no"
    assert may("get", "pods", "--subresource=log", account="-server") == "yes"
    for request in (("create", "jobs"), ("get", "secrets"), ("patch", "workflows"), ("list", "pods", "-n", "default")):
        assert may(*request, account="-server") == "no"
    confined_operator.start()
    assert_runs_the_tutorial(unwatched)
    assert "Succeeded" in release.helm("test", release.name)


def watching(namespace, **values):
    return {"crds": {"install": False}, "watchNamespaces": [namespace.name], **values}


def test_an_upgrade_during_a_run_loses_nothing(cluster, release, unwatched):
    system = Kube(release.namespace)
    release.install(cluster.image(), watching(unwatched, **DEFAULT_REPLICAS))
    old = {pod["metadata"]["name"] for pod in system.list("pods")}
    assert len(old) == 3

    defaults = {"image": "busybox:1.36", "mounts": [{"path": "/data", "claim": unwatched.claim("data")}]}
    record = 'echo "$TIDEMILL_TASK" >> /data/log'
    steps = [f"step{n}" for n in range(12)]
    tasks = [
        *({"name": name, "dependsOn": steps[:n][-1:], "shell": f"{record}; sleep 1"} for n, name in enumerate(steps)),
        {"name": "long", "shell": f"{record}; until [ -e /data/go ]; do sleep 1; done"},
        {"name": "last", "dependsOn": ["long", steps[-1]], "shell": "cat /data/log"},
    ]
    run = unwatched.start(unwatched.workflow("w", {"defaults": defaults, "tasks": tasks}))
    unwatched.reaches(run, "long", "Running")

    release.install(cluster.image(), watching(unwatched, **DEFAULT_REPLICAS, podAnnotations={"version": "next"}))
    unwatched.wait(lambda: not old & {pod["metadata"]["name"] for pod in system.list("pods")}, "the old pods to go")
    unwatched.start(
        unwatched.workflow("go", {"defaults": defaults, "tasks": [{"name": "a", "shell": "touch /data/go"}]})
    )

    status = unwatched.finished(run)["status"]
    assert status["phase"] == "Succeeded"
    assert {task["attempt"] for task in status["tasks"].values()} == {1}
    assert sorted(unwatched.logs(run, "last").split()) == sorted([*steps, "long"])


def test_an_uninstall_keeps_users_resources_and_their_namespace_can_be_deleted(cluster, release):
    team = Namespace(create_namespace(f"{release.namespace}-team").namespace)
    try:
        release.install(cluster.image(), watching(team))
        for kind, spec in (("Pool", {"slots": 1}), ("Dataset", {})):
            team.create({"apiVersion": "tidemill.dev/v1", "kind": kind, "metadata": {"name": "x"}, "spec": spec})
        task = {"name": "a", "image": "busybox:1.36", "shell": "sleep 600", "pool": "x", "outlets": ["x"]}
        task["podTemplate"] = {"spec": {"terminationGracePeriodSeconds": 1}}
        run = team.start(team.workflow("w", {"tasks": [task]}))
        team.reaches(run, "a", "Running")

        release.uninstall()
        for kind in ("workflows", "workflowruns", "pools", "datasets", "controllerrevisions", "jobs", "pods"):
            assert ["deletionTimestamp" in kept["metadata"] for kept in team.list(kind)] == [False], kind
        cluster_scoped = "clusterroles,validatingadmissionpolicies,validatingadmissionpolicybindings"
        assert len(Kube(release.namespace).list("persistentvolumeclaims")) == 1
        assert release.namespace not in team.kubectl("get", cluster_scoped, "--output=name").stdout
    finally:
        team.remove()
    team.wait(lambda: not team.find("namespace", team.name), "the namespace to go")


def test_a_namespace_admin_installs_an_operator_with_no_cluster_rights(cluster, release, unwatched):
    release.install(cluster.image(), watching(unwatched, operator={"enabled": False}))
    assert Kube(release.namespace).list("deployments") == []
    unwatched.kubectl("create", "rolebinding", "ann", "--clusterrole=admin", "--user=ann")
    may = ("auth", "can-i", "--as=ann", "patch", "workflowruns", "--subresource=status")
    unwatched.wait(lambda: unwatched.kubectl(*may, check=False).returncode == 0, "the roles to aggregate")

    repository, _, tag = cluster.image().rpartition(":")
    off = {"enabled": False}
    values = watching(unwatched, admissionPolicy=off, aggregatedRoles=off, replicas=1)
    values["image"] = {"repository": repository, "tag": tag}
    install = ("install", "team", CHART, "--kube-as-user=ann", "--wait", "--values=-")
    Release("team", unwatched.name).helm(*install, stdin=json.dumps(values))
    run = unwatched.start(unwatched.workflow("w", {"tasks": [{"name": "a", "image": "busybox:1.36", "shell": "true"}]}))
    assert unwatched.finished(run)["status"]["phase"] == "Succeeded"

    # The cluster's policy does not know this server's account, and must still let it bring a run back.
    unwatched.wait(lambda: unwatched.get("workflowrun", run)["metadata"]["annotations"][STORED_ANNOTATION], "the mark")
    unwatched.delete("workflowrun", run)
    unwatched.tidemill("rerun", run, "a")
    unwatched.wait(lambda: unwatched.status(run)["tasks"]["a"]["attempt"] == 2, "the task to run again")
