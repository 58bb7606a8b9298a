"""While the server or its store cannot work, runs go on, pruning waits, and `tidemill doctor` names the cause."""

import json
import os

from dev.users import certificate_user
from tests.e2e.test_doctor import doctor, with_result
from tidemill.api.names import STORED_ANNOTATION

STORE = "s3" if os.environ.get("TIDEMILL_E2E_STORE") == "s3" else "small"
# A full volume may have a few blocks left, so the log must not compress into those.
SCRIPT = "echo {{ ds }}; head -c 200000 /dev/urandom | base64"
SPEC = {"history": {"succeeded": 0}, "tasks": [{"name": "a", "image": "busybox:1.36", "shell": SCRIPT}]}


def diagnosis(ns, check, **options):
    """What doctor says once that check, and no other, fails."""

    def alone():
        checks = doctor(ns, "--skip-task", **options)[1]
        return with_result(checks, "Failed") == {check} and f"{checks[check]['message']} {checks[check]['cure']}"

    return ns.wait(alone, f"only the check {check} to fail")


def run_to_its_end(ns, date):
    run = ns.start("w", logicalDate=date)
    assert ns.finished(run)["status"]["phase"] == "Succeeded"
    return run


def test_an_outage_loses_nothing_and_is_explained(ns, operator, server, tmp_path):
    ns.workflow("w", SPEC)
    server.kill()
    runs = {"2024-03-01": run_to_its_end(ns, "2024-03-01")}
    assert f"scale deployment/{server.name}" in diagnosis(ns, "server")
    assert STORED_ANNOTATION not in json.dumps(ns.get("workflowrun", runs["2024-03-01"])["metadata"])
    server.start()
    ns.wait(lambda: not ns.list("workflowruns") + ns.list("jobs"), "the run to be stored and pruned")

    with server.failing_store():
        runs["2024-03-02"] = run_to_its_end(ns, "2024-03-02")
        explained = diagnosis(ns, "store")
        assert ("store.credentialsSecret" if server.s3 else "store.volume.size") in explained
        cause = "refused" if server.s3 else "full"
        ns.wait(lambda: server.metrics()("tidemill_store_failing", cause=cause), "the metric to name the cause")
        ns.wait(lambda: operator.metrics()("tidemill_runs_unstored") == 1, "the operator to count the run")
        assert len(ns.list("workflowruns")) == len(ns.list("jobs")) == 1
    ns.wait(lambda: not ns.list("workflowruns") + ns.list("pods"), "the run to be stored and pruned")
    for date, run in runs.items():
        assert date in ns.tidemill("logs", run, "a").stdout.split()
    assert operator.metrics()("tidemill_pruned_unstored_total") == 0

    ann = certificate_user(ns, "ann", tmp_path)
    ns.kubectl("create", "rolebinding", "ann", "--clusterrole=view", "--user=ann")
    ns.wait(lambda: doctor(ns, "--skip-task", kubeconfig=ann)[1]["store"]["result"] == "Passed", "the store to pass")
    ns.kubectl("delete", "rolebinding", f"{server.name}-proxy", f"--namespace={server.kube.namespace}")
    assert "server.proxySubjects" in diagnosis(ns, "server", kubeconfig=ann)
