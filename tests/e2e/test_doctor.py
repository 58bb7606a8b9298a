"""`tidemill doctor` on the real chart."""

import json
import signal
import subprocess

import yaml

from dev.shell import KUBECONFIG, attempt, environment
from tidemill.api.version import VERSION

# The operator's rights are those of the chart, so this module never takes a local operator.
HELM_VALUES = {"replicas": 1}
# The default volume is on this machine's disk, and doctor would warn if that were nearly full.
STORE = "small"


def doctor(ns, *arguments, kubeconfig=KUBECONFIG):
    result = attempt("tidemill", "doctor", "-n", ns.name, "-o", "json", *arguments, env={"KUBECONFIG": str(kubeconfig)})
    assert not result.stderr
    return result.returncode, {each["name"]: each for each in json.loads(result.stdout)["checks"]}


def with_result(checks, result):
    return {name for name, each in checks.items() if each["result"] == result}


def wait_until_clean(ns):
    assert not ns.list("workflows") + ns.list("workflowruns")
    ns.wait(lambda: not ns.list("jobs") + ns.list("pods") + ns.list("controllerrevisions"), "the task's objects to go")


def wait_for_leader(ns):
    ns.wait(lambda: doctor(ns, "--skip-task")[0] == 0, "the operator to lead")


def test_a_healthy_installation_passes_under_restricted_pod_security(ns):
    ns.kubectl("label", "namespace", ns.name, "pod-security.kubernetes.io/enforce=restricted")
    wait_for_leader(ns)
    for arguments in ((), ("--image=busybox:1.36",)):
        code, checks = doctor(ns, *arguments)
        assert (code, with_result(checks, "Passed")) == (0, set(checks)), checks
    assert checks["versions"]["facts"] == {"cli": VERSION, "crds": VERSION, "operator": VERSION}
    wait_until_clean(ns)


def test_a_stuck_task_is_explained_and_cleaned_up(ns):
    wait_for_leader(ns)
    code, checks = doctor(ns, "--image=localhost/absent:1")
    assert (code, with_result(checks, "Failed")) == (1, {"task"})
    assert "pull secret" in checks["task"]["cure"]
    wait_until_clean(ns)

    ns.kubectl("create", "quota", "none", "--hard=pods=0")
    ns.wait(lambda: ns.get("resourcequota", "none")["status"]["hard"], "the quota to take effect")
    code, checks = doctor(ns)
    [quota] = checks["task"]["causes"][0]["causes"][0]["causes"]
    assert (code, quota["name"], quota["message"]) == (1, "none", "pods 0 of 0")
    wait_until_clean(ns)


def test_an_interruption_leaves_nothing(ns, operator):
    wait_for_leader(ns)
    # No node has this much memory, so the task waits.
    limits = [{"type": "Container", "defaultRequest": {"memory": "1Pi"}}]
    ns.apply({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "huge"}, "spec": {"limits": limits}})
    for number in (signal.SIGINT, signal.SIGTERM):
        command = ["tidemill", "doctor", "-n", ns.name, "--image=busybox:1.36", "--timeout=3m"]
        with subprocess.Popen(command, env=environment(), stdout=subprocess.DEVNULL) as process:
            ns.wait(lambda: ns.list("pods"), "the task's pod")
            process.send_signal(number)
            assert process.wait() == 130
        wait_until_clean(ns)


def test_missing_rights_and_a_missing_operator(ns, unwatched, operator, tmp_path):
    wait_for_leader(ns)
    config = yaml.safe_load(KUBECONFIG.read_text())
    ns.kubectl("create", "serviceaccount", "viewer")
    ns.kubectl("create", "rolebinding", "viewer", "--clusterrole=view", f"--serviceaccount={ns.name}:viewer")
    token = ns.kubectl("create", "token", "viewer").stdout.strip()
    config["users"] = [{"name": each["name"], "user": {"token": token}} for each in config["users"]]
    (viewer := tmp_path / "config").write_text(yaml.safe_dump(config))
    ns.wait(lambda: doctor(ns, kubeconfig=viewer)[1]["rights"]["facts"]["roles"] == ["view"], "the role to take effect")
    code, checks = doctor(ns, kubeconfig=viewer)
    unseen = {"leader", "versions", "operator-rights", "task", "server-rights"}
    assert (code, with_result(checks, "NotChecked")) == (3, unseen)
    ns.kubectl("create", "rolebinding", "editor", "--clusterrole=edit", f"--serviceaccount={ns.name}:viewer")
    ns.wait(lambda: doctor(ns, kubeconfig=viewer)[0] == 0, "the role edit to be enough")

    code, checks = doctor(unwatched)
    assert (code, with_result(checks, "Failed"), checks["task"]["result"]) == (1, {"leader"}, "NotChecked")

    role = ns.get("role", f"{operator.release.namespace}:{operator.release.name}")
    ns.patch(
        "role",
        role["metadata"]["name"],
        {"rules": [each for each in role["rules"] if "pods/attach" not in each["resources"]]},
    )
    ns.wait(lambda: doctor(ns, "--skip-task")[1]["operator-rights"]["result"] == "Warning", "attach to be missed")

    operator.stop()
    ns.kubectl("delete", "rolebinding", f"{operator.release.namespace}:{operator.release.name}")
    code, checks = doctor(ns)
    assert (code, with_result(checks, "Failed")) == (1, {"leader", "operator-rights"})
    assert f"scale deployment/{operator.release.name}" in checks["leader"]["cure"]
