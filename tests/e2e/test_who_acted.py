"""Signatures and named approvers, under the real admission policy, with users who have logins of their own."""

import json

import pytest
import yaml

from dev.shell import attempt
from dev.users import certificate_user, token_user
from tidemill.api.names import ACT_PREFIX, API_VERSION, SUSPENDED_ANNOTATION

HELM_VALUES = {"server": {"url": "https://tidemill.example.com/"}}

RELEASE = {
    "schedule": {"cron": "0 0 1 1 *"},
    "history": {"succeeded": 0},
    "tasks": [
        {"name": "gate", "wait": {"approval": {"groups": ["release"]}}},
        {"name": "ship", "wait": {"delay": "1s"}, "dependsOn": ["gate"]},
    ],
}
WORKFLOW = {"apiVersion": API_VERSION, "kind": "Workflow", "metadata": {"name": "w"}, "spec": RELEASE}


class Person:
    def __init__(self, ns, kubeconfig, role):
        self._environment = {"KUBECONFIG": str(kubeconfig)}
        self.name = json.loads(self.run("kubectl", "auth", "whoami", "-o=json"))["status"]["userInfo"]["username"]
        ns.kubectl("create", "rolebinding", kubeconfig.stem, role, f"--user={self.name}")
        ns.wait(lambda: not self.refusal("kubectl", "get", "twf"), "the role to take effect")

    def run(self, *command, stdin=""):
        result = attempt(*command, env=self._environment, stdin=stdin)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    def refusal(self, *command, stdin=""):
        result = attempt(*command, env=self._environment, stdin=stdin)
        return result.stderr if result.returncode else ""

    def patch(self, kind, name, signatures, **fields):
        """Why it was refused, if it was."""
        annotations = {key if "/" in key else ACT_PREFIX + key: text for key, text in signatures.items()}
        patch = json.dumps({"metadata": {"annotations": annotations}, **fields})
        return self.refusal("kubectl", "patch", kind, name, "--type=merge", "-p", patch)

    def request(self, run, id, action, signature):
        return self.patch("twr", run, {id: signature} if signature else {}, spec={"requests": {id: {"action": action}}})


@pytest.fixture
def starter_role(operator):
    return f"--role={operator.release.namespace}:{operator.release.name}:starter"


def acts(ns, kind, name):
    return [(each["action"], each.get("user")) for each in ns.get(kind, name)["status"]["acts"]]


def test_acts_are_recorded_and_no_name_or_approval_can_be_forged(ns, operator, server, starter_role, tmp_path):
    ann = Person(ns, certificate_user(ns, "ann", tmp_path), "--clusterrole=edit")
    bob = Person(ns, certificate_user(ns, "bob", tmp_path, "staff", "release"), starter_role)
    eve = Person(ns, certificate_user(ns, "eve", tmp_path, "staff"), starter_role)
    ui = Person(ns, token_user(ns, "ui", tmp_path), starter_role)
    rule = {"apiGroups": ["store.tidemill.dev"], "resources": ["names"], "verbs": ["vouch"]}
    ns.apply({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "v"}, "rules": [rule]})
    ns.kubectl("create", "rolebinding", "v", "--role=v", f"--user={ui.name}")

    (project := tmp_path / "project").mkdir()
    (project / "w.yaml").write_text(yaml.safe_dump(WORKFLOW))
    ann.run("tidemill", "deploy", project, "--no-code", "-m", "first version")
    run = eve.run("tidemill", "run", "w", "--note", "für <b>Monday</b>")
    ns.reaches(run, "gate", "Waiting")
    assert "only the group release may answer gate, not eve" in eve.refusal("tidemill", "approve", run)
    assert "may mark gate" in ann.refusal("tidemill", "mark", run, "gate", "succeeded")

    # With no operator, signatures stay where they were written.
    operator.stop()
    assert "your own name, which is eve" in eve.request(run, "x", "Approve", "action: Approve\nuser: bob")
    assert "your own name" in ann.request(run, "x", "Approve", "action: Approve\nuser: ann\nuser: bob")
    assert "only groups that you are in" in eve.request(
        run, "x", "Approve", "action: Approve\nuser: eve\ngroup: release"
    )
    assert "note of 500" in eve.request(run, "x", "Cancel", "action: Cancel\nnote: " + "x" * 501)
    forged = {"generateName": "w-", "annotations": {ACT_PREFIX + "x": "action: Start\nuser: bob"}}
    manifest = {"apiVersion": API_VERSION, "kind": "WorkflowRun", "metadata": forged, "spec": {"workflow": "w"}}
    assert "your own name" in eve.refusal("kubectl", "create", "-f-", stdin=json.dumps(manifest))

    assert not eve.request(run, "plain", "Approve", None)
    other_act = "the act that the same write does"
    assert other_act in eve.request(run, "x", "Approve", "action: Cancel\nuser: eve")
    assert other_act in bob.patch("twr", run, {"plain": "action: Approve\nuser: bob"})
    assert other_act in eve.patch("twr", run, {"x": "action: Start\nuser: eve"})
    assert other_act in eve.patch("twf", "w", {"x": "action: Deploy\nuser: eve"}, spec={"suspend": True})
    assert other_act in eve.patch("twf", "w", {"x": "action: Suspend\nuser: eve"})

    assert not bob.request(run, "no", "Reject", "action: Reject\nuser: bob\ngroup: release\nnote: not today")
    for who in (eve, ann, ui):
        assert "can be changed" in who.request(run, "no", "Approve", None)
        assert "can be changed" in who.patch("twr", run, {}, spec={"requests": {"no": None}})
        assert "can be changed" in who.patch("twr", run, {"no": "action: Reject\nuser: bob\nnote: other words"})
        assert "somebody else's signature" in who.patch("twr", run, {"no": None})
    assert not eve.patch("twr", run, {"example.com/other": "free"})
    assert not eve.request(run, "mine", "Cancel", "action: Cancel\nuser: eve")
    assert not eve.patch("twr", run, {"mine": None}, spec={"requests": {"mine": None}})
    assert not ui.patch("twf", "w", {"x": "action: Suspend\nuser: carol", SUSPENDED_ANNOTATION: "true"})
    ann.run("kubectl", "apply", "-f", project / "w.yaml")
    operator.start()

    assert ns.finished(run)["status"]["tasks"]["gate"]["message"] == "rejected by bob"
    assert ns.status(run)["requests"]["plain"].startswith("Refused")
    eve.run("tidemill", "rerun", run)
    ns.reaches(run, "gate", "Waiting")
    bob.run("tidemill", "approve", run, "-m", "now")
    ns.wait(lambda: not ns.find("workflowrun", run), "the run to be stored and pruned")
    eve.run("tidemill", "rerun", run, "ship", "-m", "once more")
    ns.wait(lambda: not ns.find("workflowrun", run), "the run to be stored and pruned again")
    assert [line.partition("  ")[2] or line for line in eve.run("tidemill", "status", run).splitlines()[-6:]] == [
        "eve started: für <b>Monday</b>",
        "bob rejected: not today",
        "eve reran",
        "bob approved: now",
        "eve reran ship: once more",
        f"https://tidemill.example.com/runs/{ns.name}/{run}",
    ]

    eve.run("tidemill", "resume", "w")
    ns.wait(lambda: ACT_PREFIX not in str(ns.get("workflow", "w")["metadata"]["annotations"]), "the signatures to go")
    ann.run("kubectl", "replace", "-f-", stdin=json.dumps(WORKFLOW | {"spec": RELEASE | {"owner": "git"}}))
    expected = [("Deploy", "ann"), ("Suspend", "carol"), ("Resume", "eve"), ("Deploy", None)]
    ns.wait(lambda: acts(ns, "workflow", "w") == expected, "the workflow's record")
    assert "ann deployed: first version" in eve.run("tidemill", "status", "workflow/w")

    backfill = eve.run("tidemill", "backfill", "w", "--from=2020-01-01", "--to=2020-01-01", "--detach")
    [child] = ns.wait(lambda: ns.get("backfill", backfill)["status"]["active"])
    ns.wait(lambda: ns.find("workflowrun", child) and acts(ns, "workflowrun", child) == [("Backfill", "eve")])
