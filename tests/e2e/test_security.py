"""Who may do what, seen as impersonated users, and pods under the restricted Pod Security level."""

import json

import pytest

from dev.kube import ApiError
from dev.shell import attempt, output_of
from tests.e2e.namespace import Namespace, name_of
from tidemill.api.names import API_VERSION, SUSPENDED_ANNOTATION, WORKER_PREFIX
from tidemill.kube.attach import QUERY

HELM_VALUES = {"taskPods": {"restricted": True, "template": {"metadata": {"annotations": {"price": "$$5"}}}}}

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
WAITS = {"owner": "data", "tasks": [{"name": "a", "wait": {"delay": "1d"}}]}
RUNS_A_POD = {"tasks": [{"name": "a", "image": "busybox:1.36", "shell": "id -u"}]}
ANYTHING = {"apiGroups": ["tidemill.dev"], "resources": ["*"], "verbs": ["*"]}
REVISIONS = {"apiGroups": ["apps"], "resources": ["controllerrevisions"], "verbs": ["create"]}
DRY_RUN = {"dryRun": "All"}


class User(Namespace):
    """A namespace as somebody else sees it."""

    def __init__(self, namespace, user):
        super().__init__(namespace)
        self.user = user

    def request(self, method, kind, path="", headers=None, **options):
        return super().request(method, kind, path, headers={"Impersonate-User": self.user} | (headers or {}), **options)


def manifest(kind, name, **fields):
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, **fields}


def refusal(call, *arguments, **options):
    """Why the API server forbade the call, or nothing if it went through."""
    try:
        call(*arguments, **options)
    except ApiError as error:
        if error.code != 403:
            raise
        return str(error)
    return ""


def holder_of(ns, role, kind="role"):
    user = User(ns.name, role.rpartition(":")[2])
    ns.kubectl("create", "rolebinding", user.user, f"--{kind}={role}", f"--user={user.user}")
    ns.wait(lambda: not refusal(user.list, "workflows"), f"the role {role} to take effect")
    return user


def with_every_right_but_jobs(ns):
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "no-jobs"}}
    ns.apply({**role, "rules": [ANYTHING, REVISIONS]})
    return holder_of(ns, "no-jobs")


def try_to_create(user):
    return refusal(user.request, "POST", "workflows", json=manifest("Workflow", "new", spec=RUNS_A_POD), params=DRY_RUN)


@pytest.fixture
def jobless(ns):
    user = with_every_right_but_jobs(ns)
    ns.wait(lambda: try_to_create(user), "the policy to take effect")
    return user


@pytest.fixture
def starter(ns, operator, jobless):
    return holder_of(ns, f"{operator.release.namespace}:{operator.release.name}:starter")


def test_defining_a_workflow_takes_the_right_to_create_jobs(ns, jobless):
    assert f"only those who may create Jobs in {ns.name} may create a Workflow" in try_to_create(jobless)
    ns.workflow("w", WAITS)
    for change in (RUNS_A_POD, {"varsFrom": ["private"]}, {"owner": None}, {"suspend": True, "owner": "me"}):
        assert "may change more of a Workflow" in refusal(jobless.patch, "workflow", "w", {"spec": change})

    ns.kubectl("create", "role", "jobs", "--verb=create", "--resource=jobs")
    ns.kubectl("create", "rolebinding", "jobs", "--role=jobs", f"--user={jobless.user}")
    ns.wait(lambda: not try_to_create(jobless), "the right to create Jobs to take effect")
    assert jobless.patch("workflow", "w", {"spec": RUNS_A_POD})["spec"]["tasks"] == RUNS_A_POD["tasks"]


def test_the_other_ways_to_shape_a_pod_take_that_right_too(ns, jobless):
    ns.workflow("w", WAITS)
    run = ns.start("w")
    for kind, name, status in (
        ("workflowrun", run, {"revision": "another"}),
        ("workflow", "w", {"outbox": [{"name": "x", "spec": {"workflow": "w"}}]}),
    ):
        assert "may write a status" in refusal(jobless.patch, kind, f"{name}/status", {"status": status})

    for applied in ('{"spec": {"vars": {"a":null}}}', None):
        change = {"metadata": {"annotations": {LAST_APPLIED: applied}}}
        assert "may change the last-applied" in refusal(jobless.patch, "workflow", "w", change)
    for applied, is_refused in (('{"spec":{"params":{"a":null}}}', True), ('{"spec":{"params":{}}}', False)):
        change = {"metadata": {"annotations": {LAST_APPLIED: applied}}}
        assert ("gives a run nulls" in refusal(jobless.patch, "workflowrun", run, change)) == is_refused

    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": "0"}
    change = {"metadata": {"ownerReferences": [owner]}}
    assert "may give a Workflow an owner" in refusal(jobless.patch, "workflow", "w", change)

    origin = {"trigger": "scheduled", "intervalStart": "2024-03-05T00:00:00Z", "intervalEnd": "2024-03-06T00:00:00Z"}
    assert "may set spec.origin" in refusal(jobless.start, "w", origin=origin)

    def store(data):
        kind = {"apiVersion": "apps/v1", "kind": "ControllerRevision"}
        return refusal(jobless.create, {**kind, "metadata": {"generateName": "r-"}, "revision": 1, "data": data})

    assert "may store a workflow definition" in store({"spec": RUNS_A_POD})
    # Those of StatefulSets and other controllers are not Tidemill's business.
    assert [store(data) for data in ({"spec": {"template": {}}}, {"spec": "text"}, {"other": 1})] == ["", "", ""]


def test_a_starter_starts_cancels_and_suspends_and_no_more(ns, starter):
    ns.workflow("w", WAITS)
    run = starter.start("w")
    starter.reaches(run, "a", "Waiting")
    assert starter.get("controllerrevision", starter.status(run)["revision"])["data"]["spec"]["owner"] == "data"
    starter.patch("workflowrun", run, {"spec": {"requests": {"stop": {"action": "Cancel"}}}})
    assert starter.finished(run)["status"]["phase"] == "Cancelled"

    for value in (True, False, None):
        assert starter.patch("workflow", "w", {"spec": {"suspend": value}})["spec"].get("suspend") == value
    for value in ("true", None):
        patched = starter.patch("workflow", "w", {"metadata": {"annotations": {SUSPENDED_ANNOTATION: value}}})
        assert patched["metadata"]["annotations"].get(SUSPENDED_ANNOTATION) == value

    assert "may change more of a Workflow" in refusal(starter.patch, "workflow", "w", {"spec": RUNS_A_POD})
    assert try_to_create(starter)
    assert refusal(starter.delete, "workflow", "w")


def test_the_command_line_works_with_a_starters_rights(ns, starter, tmp_path):
    ns.create({"kind": "ServiceAccount", "metadata": {"name": "robot"}})
    ns.kubectl("set", "subject", "rolebinding", starter.user, f"--serviceaccount={ns.name}:robot")
    config = json.loads(ns.kubectl("config", "view", "--minify", "--flatten", "--output=json").stdout)
    config["users"][0]["user"] = {"token": ns.kubectl("create", "token", "robot").stdout.strip()}
    (tmp_path / "config").write_text(json.dumps(config))

    def tidemill(*arguments):
        output_of(
            attempt("tidemill", *arguments, f"--namespace={ns.name}", env={"KUBECONFIG": str(tmp_path / "config")})
        )

    tidemill("run", ns.workflow("quick", RUNS_A_POD), "--watch")
    tidemill("suspend", "quick")
    assert ns.get("workflow", "quick")["metadata"]["annotations"][SUSPENDED_ANNOTATION] == "true"
    tidemill("resume", "quick")
    run = ns.start(ns.workflow("w", WAITS))
    ns.reaches(run, "a", "Waiting")
    tidemill("status", run)
    tidemill("cancel", run)
    assert ns.finished(run)["status"]["phase"] == "Cancelled"


def test_what_the_garbage_collector_does_needs_no_right_to_create_jobs(ns, jobless):
    parent = ns.create({"kind": "ConfigMap", "metadata": {"name": "parent"}})
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "parent", "uid": parent["metadata"]["uid"]}
    metadata = {"name": "w", "ownerReferences": [owner | {"blockOwnerDeletion": True}], "finalizers": ["a.example/b"]}
    ns.create(manifest("Workflow", "w", spec=WAITS) | {"metadata": metadata})
    ns.reaches(ns.start("w"), "a", "Waiting")

    jobless.patch("workflow", "w", {"metadata": {"ownerReferences": [owner | {"blockOwnerDeletion": False}]}})
    jobless.patch("workflow", "w", {"metadata": {"ownerReferences": None}})
    jobless.request("DELETE", "workflow", "w", params={"propagationPolicy": "Foreground"})
    jobless.patch("workflow", "w", {"metadata": {"finalizers": None}})
    ns.wait(lambda: not ns.list("workflows") + ns.list("workflowruns") + ns.list("controllerrevisions"), "all to go")


def test_the_policy_leaves_other_namespaces_alone(ns, jobless, unwatched):
    assert try_to_create(with_every_right_but_jobs(unwatched)) == ""


def test_the_built_in_roles_cover_tidemill(ns, jobless):
    viewer, editor, admin = (holder_of(ns, role, "clusterrole") for role in ("view", "edit", "admin"))
    assert "cannot create resource" in try_to_create(viewer)
    assert "cannot create resource" in refusal(viewer.start, "w")
    for user in (editor, admin):
        user.create(manifest("Workflow", user.user, spec=WAITS))
        user.create(manifest("Pool", user.user, spec={"slots": 1}))
        assert name_of(viewer.get("workflowrun", user.start(user.user))).startswith(user.user)
        user.delete("workflow", user.user)
    assert "cannot patch resource" in refusal(editor.patch, "pool", "edit/status", {"status": {}})


def operator_may_attach_only_to_workers(ns, release):
    """Admission comes before the pod is looked for, so a request that it lets through is not found."""
    operator = User(ns.name, f"system:serviceaccount:{release.namespace}:{release.name}")

    def answer(pod, user=operator, **options):
        with pytest.raises(ApiError) as raised:
            user.request("GET", "pod", f"{pod}/attach", params=QUERY | options)
        return raised.value.code, str(raised.value)

    ns.wait(lambda: "only to Tidemill's workers" in answer("database-0")[1], "the policy to take effect")
    assert answer(f"{WORKER_PREFIX}1")[0] == answer("database-0", ns)[0] == 404
    for options in ({"stdout": "true"}, {"tty": "true"}, {"container": "proxy"}, {"container": ""}):
        assert "only to the stdin and stderr" in answer(f"{WORKER_PREFIX}1", **options)[1]


def test_the_operator_may_attach_only_to_workers(ns, operator):
    operator_may_attach_only_to_workers(ns, operator.release)


def test_tasks_and_checks_run_in_a_restricted_namespace(ns):
    ns.patch("namespace", ns.name, {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}})
    plain = {"kind": "Pod", "metadata": {"name": "p"}, "spec": {"containers": [{"name": "c", "image": "busybox:1.36"}]}}
    ns.wait(lambda: "PodSecurity" in refusal(ns.request, "POST", "pods", json=plain, params=DRY_RUN), "enforcement")

    ns.create({"kind": "ConfigMap", "metadata": {"name": "inbox"}, "data": {"done": ""}})
    ns.workflow(
        "w",
        """
        tasks:
          - {name: check, wait: {file: {path: /inbox/done}}, mounts: [{path: /inbox, configMap: inbox}]}
          - {name: task, image: "busybox:1.36", shell: 'id -u > "$TIDEMILL_OUTPUT"'}
        """,
    )
    run = ns.finished(ns.start("w"))
    assert run["status"]["phase"] == "Succeeded"
    assert run["status"]["tasks"]["task"]["output"] == 65532
    assert "withoutChecker" not in run["status"]
    assert ns.pods(run, "task")[0]["metadata"]["annotations"]["price"] == "$$5"
