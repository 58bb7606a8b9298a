"""Rerun and mark reach runs that were pruned."""

import json

from dev.shell import attempt
from dev.users import certificate_user, token_user

SPEC = """
    schedule: {datasets: {all: [files], mode: Each}}
    history: {succeeded: 1, failed: 1}
    defaults: {image: "busybox:1.36"}
    tasks:
      - {name: list, shell: "seq 2000 > $TIDEMILL_OUTPUT"}
      - name: load
        dependsOn: [list]
        forEach: "[events[0].output]"
        parallelism: 1
        shell: "echo {{ item }} {{ tasks.list.output.splitlines() | length }} {{ attempt }}; [ {{ attempt }} = 2 ]"
    """
MARCH = ("--from", "2024-03-01", "--to", "2024-03-31")


def command_line_of(ns, kubeconfig, role, subject):
    def tidemill(*arguments):
        return attempt("tidemill", *arguments, env={"KUBECONFIG": str(kubeconfig)})

    ns.kubectl("create", "rolebinding", kubeconfig.stem, role, subject)
    ns.wait(lambda: tidemill("list", "runs").returncode == 0, "the role to take effect")
    return tidemill


def test_a_starter_repairs_pruned_dataset_runs_and_a_viewer_cannot(ns, operator, server, tmp_path):
    ns.apply({"apiVersion": "tidemill.dev/v1", "kind": "Dataset", "metadata": {"name": "files"}, "spec": {}})
    ns.workflow("w", SPEC)
    ns.wait(lambda: ns.get("workflow", "w")["status"]["reason"] == "WaitingForDatasets", "it to subscribe")
    for day in "123":
        ns.tidemill("emit", "files", "--logical-date", f"2024-03-0{day}", "--output", f"file{day}")
    role = f"--role={operator.release.namespace}:{operator.release.name}:starter"
    starter = command_line_of(ns, token_user(ns, "bot", tmp_path), role, f"--serviceaccount={ns.name}:bot")
    viewer = command_line_of(ns, certificate_user(ns, "ann", tmp_path), "--clusterrole=view", "--user=ann")

    def totals():
        return ns.get("workflow", "w")["status"]["totals"]

    ns.wait(lambda: totals() == {"Failed": 3} and len(ns.list("workflowruns")) == 1, "two failed runs to be pruned")
    planned = json.loads(viewer("rerun", "w", *MARCH, "--failed", "--dry-run", "-o", "json").stdout)["runs"]
    pruned = [each["run"] for each in planned if not each["live"]]
    assert ([each["action"] for each in planned], len(pruned)) == (["repeat"] * 3, 2)
    refused = viewer("rerun", pruned[0])
    assert (refused.returncode, "no permission" in refused.stderr) == (1, True), refused.stderr
    assert len(ns.list("workflowruns")) == 1

    # The runs' own definition is then only in the store and in the one live run.
    ns.patch("workflow", "w", {"spec": {"owner": "somebody else"}})
    marked = starter("mark", pruned[0], "succeeded")
    assert marked.returncode == 0, marked.stderr
    repaired = starter("rerun", "w", *MARCH, "--failed")
    assert (repaired.returncode, repaired.stdout.splitlines()[-1]) == (0, "2 runs: 2 succeeded"), repaired.stderr
    ns.wait(lambda: totals() == {"Failed": 3, "Succeeded": 3}, "each ending to be counted once")
    day = next(each["logicalDate"][:10] for each in planned if each["run"] == pruned[1])
    for number in "12":
        log = ns.tidemill("logs", f"w@{day}", "load[0]", "--attempt", number).stdout
        assert log == f"file{day[-1]} 2000 {number}\n"
