"""Each test module gets an operator and a server of its own, which watch one fresh namespace for each of its tests.

A module can set OPERATOR_ARGS (a list), HELM_VALUES (a dict) and STORE (`volume`, `small`, `s3`, or None for no
server). See docs/contributing.md.
"""

import os
import re
import secrets

import pytest

from dev.kube import apply_crds, create_namespace
from dev.operators import ChartOperator, LocalOperator, Process
from dev.providers import choose_cluster
from dev.shell import DevError, attempt
from dev.users import certificate_user
from tests.e2e.namespace import Namespace
from tests.e2e.proxy import Replica

LOG_LINES_ON_FAILURE = 80


def unique_name(node):
    words = re.sub(r"[^a-z0-9]+", "-", node.name.lower().removeprefix("test_").removesuffix(".py"))
    return f"{words[:20].strip('-')}-{secrets.token_hex(3)}"


@pytest.fixture(scope="session")
def cluster():
    cluster = choose_cluster()
    cluster.up()
    apply_crds()
    return cluster


@pytest.fixture(scope="module")
def namespaces(request, cluster):
    """They are made up front, since the operator is told its namespaces when it starts."""
    tests = [test for test in request.session.items if test.path == request.path and "ns" in test.fixturenames]
    made = {test: Namespace(create_namespace(unique_name(test)).namespace) for test in tests}
    yield made
    for namespace in made.values():
        namespace.remove()


@pytest.fixture(scope="module")
def module_operator(request, cluster, namespaces, tmp_path_factory):
    # With no namespace at all it would watch the whole cluster, and so the other modules' too.
    assert namespaces, "a test that uses `operator` must also use `ns`"
    watched = [namespace.name for namespace in namespaces.values()]
    arguments = getattr(request.module, "OPERATOR_ARGS", [])
    values = getattr(request.module, "HELM_VALUES", {})
    needs_chart = values or any("server" in test.fixturenames for test in namespaces)
    if os.environ.get("TIDEMILL_E2E_OPERATOR") == "local" and not needs_chart:
        log = tmp_path_factory.mktemp("operator") / "log"
        operator = LocalOperator([*(f"--namespace={name}" for name in watched), *arguments], log)
    else:
        values = {"watchNamespaces": watched, "extraArgs": arguments, **values}
        store = getattr(request.module, "STORE", os.environ.get("TIDEMILL_E2E_STORE", "volume"))
        operator = ChartOperator(cluster, unique_name(request.node), values, store)
    yield operator
    operator.remove()


@pytest.fixture
def operator(module_operator):
    """The module's operator, running and ready even if the last test left it dead. So is its server."""
    module_operator.start()
    if module_operator.server:
        module_operator.server.start()
    return module_operator


@pytest.fixture
def server(operator):
    return operator.server


@pytest.fixture
def ns(request, namespaces, operator):
    namespace = namespaces[request.node]
    if operator.server:
        namespace.wait(lambda: len(namespace.list("storekeys")) >= 4, "the server's keys")
    namespace.workers, with_jobs = getattr(request, "param", (0, ()))
    yield namespace
    found = namespace.workers and namespace.tasks_with_jobs()
    namespace.clear()
    # Tasks that cannot have a worker get Jobs, and would pass the test again with nothing proven.
    assert not namespace.workers or found == set(with_jobs)


@pytest.fixture
def deploy(ns, server, tmp_path):
    """Runs `tidemill deploy` as an author with the role `edit`, and checks its exit code."""
    environment = {"KUBECONFIG": str(certificate_user(ns, "ann", tmp_path))}
    ns.kubectl("create", "rolebinding", "ann", "--clusterrole=edit", "--user=ann")
    ns.wait(
        lambda: attempt("tidemill", "list", "workflows", env=environment).returncode == 0, "the role to take effect"
    )

    def deploy(*words, code=0):
        result = attempt("tidemill", "deploy", *words, env=environment)
        assert result.returncode == code, result.stderr
        return result

    return deploy


@pytest.fixture
def unwatched(request, cluster):
    """A namespace that no module's operator watches."""
    namespace = Namespace(create_namespace(unique_name(request.node)).namespace)
    yield namespace
    namespace.remove()


@pytest.fixture
def start_replica(unwatched, tmp_path_factory):
    """Starts one more operator for `unwatched`. The first one has the Lease by the time it is returned."""
    replicas = []

    def start(*other_namespaces):
        replicas.append(replica := Replica([unwatched.name, *other_namespaces], tmp_path_factory.mktemp("replica")))
        replica.start()
        unwatched.wait(lambda: len(replicas) > 1 or replica.leads(), "the first replica to lead")
        return replica

    yield start
    for replica in replicas:
        replica.remove()
    for replica in replicas:
        print(*replica.logs().splitlines()[-LOG_LINES_ON_FAILURE:], "", sep="\n")
    assert not [replica for replica in replicas if '"traceback"' in replica.logs()]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and report.when != "teardown":
        for name, fixture in item.funcargs.items():
            try:
                if isinstance(fixture, Namespace):
                    report.sections.append((f"namespace {fixture.name}", fixture.report()))
                elif isinstance(fixture, Process) and name != "module_operator":
                    report.sections.append((name, "\n".join(fixture.logs().splitlines()[-LOG_LINES_ON_FAILURE:])))
            except (DevError, OSError) as error:  # a cluster that is gone must not hide the test's own failure
                report.sections.append((name, str(error)))
    return report
