"""The chart on the oldest API server that the manual claims, with Helm 3 and 4. No pod runs there.

The end-to-end tests that need no pod are imported, and run here with this module's fixtures.
"""

import json
import secrets
from types import SimpleNamespace

import pytest

from dev import kube, shell
from dev.kube import create_namespace, wait_for_crds
from dev.native.provisioner import STORAGE_CLASS
from dev.oldest_server import oldest_server
from dev.operators import LocalOperator
from dev.release import Release
from dev.shell import ROOT, DevError
from dev.tools import require
from tests.e2e import test_install, test_schema, test_security
from tests.e2e.namespace import Namespace

IMAGE = "localhost/tidemill:unused"
jobless = test_security.jobless


def new_namespace():
    return Namespace(create_namespace(f"test-{secrets.token_hex(3)}").namespace)


@pytest.fixture(scope="module", autouse=True)
def cluster(tmp_path_factory):
    require("helm")
    with oldest_server(tmp_path_factory.mktemp("server")) as kubeconfig, pytest.MonkeyPatch.context() as patch:
        for module in (shell, kube):
            patch.setattr(module, "KUBECONFIG", kubeconfig)
        kube.forget_connection()
        shell.run("kubectl", "create", "--filename=-", stdin=json.dumps(STORAGE_CLASS))
        yield SimpleNamespace(image=lambda: IMAGE, kubeconfig=kubeconfig)
        kube.forget_connection()


@pytest.fixture
def unwatched():
    return new_namespace()


def test_the_chart_installs_upgrades_and_uninstalls(each_helm, cluster, unwatched, tmp_path):
    assert '"minor": "30"' in unwatched.kubectl("get", "--raw=/version").stdout
    release = Release("tidemill", new_namespace().name)
    test_install.test_crds_upgrade_with_the_chart_and_survive_an_uninstall(cluster, release, unwatched, tmp_path)


def test_a_cluster_with_no_default_storage_class_is_told_what_to_set(each_helm, unwatched):
    release, values = Release("tidemill", unwatched.name), {"crds": {"install": False}}
    mark = ("annotate", "--overwrite", "storageclass/standard")
    unwatched.kubectl(*mark, "storageclass.kubernetes.io/is-default-class=false")
    try:
        with pytest.raises(DevError, match=r"store.volume.storageClassName=NAME +\(the cluster has: standard\)"):
            release.install(IMAGE, values, wait=False)
        release.install(IMAGE, values | {"store": {"volume": {"storageClassName": "standard"}}}, wait=False)
    finally:
        unwatched.kubectl(*mark, "storageclass.kubernetes.io/is-default-class=true")
        release.uninstall()
    assert len(unwatched.list("persistentvolumeclaims")) == 1


@pytest.fixture(scope="module")
def release(cluster):
    return Release("tidemill", new_namespace().name)


@pytest.fixture(scope="module")
def watched(cluster, release, tmp_path_factory):
    """Namespaces under the admission policy, with an operator that runs outside the cluster."""
    namespaces = [new_namespace() for _ in range(8)]
    names = [each.name for each in namespaces]
    release.install(IMAGE, {"watchNamespaces": names}, wait=False)
    wait_for_crds()
    log = tmp_path_factory.mktemp("operator") / "log"
    operator = LocalOperator([f"--namespace={name}" for name in names], log, kubeconfig=cluster.kubeconfig)
    try:
        operator.start()
        yield namespaces
    finally:
        operator.remove()


@pytest.fixture
def ns(watched):
    return watched.pop()


def test_the_rules_of_the_crds(watched):
    test_schema.test_apply_refuses_what_a_schema_can_catch(new_namespace())
    test_schema.test_only_the_requests_of_a_run_can_change(new_namespace())


def test_the_admission_policy(ns, jobless, unwatched, release):
    test_security.operator_may_attach_only_to_workers(ns, release)
    test_security.test_the_other_ways_to_shape_a_pod_take_that_right_too(ns, jobless)
    test_security.test_the_policy_leaves_other_namespaces_alone(ns, jobless, unwatched)
    test_security.test_the_built_in_roles_cover_tidemill(ns, jobless)
    test_security.test_defining_a_workflow_takes_the_right_to_create_jobs(ns, jobless)


def test_the_examples_become_ready(ns):
    ns.kubectl("apply", "--filename", ROOT / "examples")
    ns.kubectl("wait", "workflows", "--all", "--for=condition=Ready", "--timeout=170s")


def test_an_optional_parameter_survives_an_upgrade(each_helm, ns, tmp_path):
    install(ns, tmp_path, params={"since": {"default": "x"}})
    install(ns, tmp_path, params={"since": {"optional": True}, "until": {"type": "string", "optional": True}})
    assert ns.finished(ns.start("w"))["status"]["phase"] == "Succeeded"


def test_helm_waits_for_the_operators_verdict(ns, unwatched, tmp_path):
    """Helm 3 waits for no custom resource."""
    with pytest.raises(DevError, match="InProgress"):
        install(unwatched, tmp_path, "--wait", "--timeout=2s")
    install(ns, tmp_path, "--wait")
    with pytest.raises(DevError, match="Workflow"):
        install(ns, tmp_path, "--wait", "--timeout=3s", schedule={"cron": "never"})
    ns.kubectl("wait", "workflow/w", "--for=condition=Stalled")


def install(namespace, chart, *options, **spec):
    """Install or upgrade a user's chart, which holds the Workflow `w`."""
    (chart / "templates").mkdir(exist_ok=True)
    (chart / "Chart.yaml").write_text("{apiVersion: v2, name: team, version: 1.0.0}")
    (chart / "templates/w.yaml").write_text(json.dumps(test_schema.workflow("w", **spec), indent=1))
    Release("team", namespace.name).helm("upgrade", "--install", "team", chart, *options)
