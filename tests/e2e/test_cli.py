"""The command line against a real cluster."""

import io
import json

from tests.e2e.namespace import also_on_workers
from tidemill.manifests import loader

# With no server, a log goes with its pod.
STORE = None
DIALECT = """\
apiVersion: tidemill.dev/v1
kind: WorkflowRun
metadata: {name: dialect}
spec:
  workflow: absent
  params:
    words: [y, N, on, Off, yEs, ~, Null, =, <<, "yes", !!str 1, !!binary aGk=]
    times: [2024-03-05, 2024-03-05T20:29:00Z, 2024-03-05 20:29:00, 20:29, 1:30:00]
    numbers: [1e3, 1E+2, 1.0, 1.10, .5, -.5, 5., 1_000, +7, 010, 08, 0o17, 0x1F, -0b11, 1e999, 1.2.3, 0x, 1e20]
    keys: {on: a, 010: b, 1.5: c, 2024-03-05: d}
    twice: {a: 1, a: 2}
    p: &p {a: 1, b: 1}
    q: &q {a: 2, c: 2}
    merged: {<<: [*p, *q], b: 3}
    overridden: {a: 4, <<: *p}
    last: |
      no line end"""


def test_files_are_read_as_kubectl_reads_them(unwatched):
    created = unwatched.kubectl("create", "--dry-run=server", "-o", "json", "-f", "-", stdin=DIALECT)
    [document] = loader.load(io.BytesIO(DIALECT.encode())).documents
    ours, theirs = document.body["spec"], json.loads(created.stdout)["spec"]
    assert ours == theirs


@also_on_workers()
def test_run_watch_list_status_and_logs(ns):
    ns.workflow(
        "hello",
        """
        params: {version: {default: "1"}}
        defaults: {image: "busybox:1.36"}
        tasks:
          - {name: second, dependsOn: [first], shell: "echo '[red]two'"}
          - {name: first, shell: "printf %s {{ params.version }}"}
        """,
    )
    run, *changes = ns.tidemill("run", "hello", "-p", "version=1.10", "--watch").stdout.splitlines()
    ended = [line.split()[1] for line in changes if "Succeeded" in line]
    assert ended == ["first", "second", f"run/{run}"]
    assert ns.tidemill("logs", "hello").stdout == "==> first <==\n1.10\n==> second <==\n[red]two\n"
    assert ns.tidemill("logs", run, "first").stdout == "1.10"
    assert "2/2" in ns.tidemill("status", run).stdout
    assert ns.tidemill("list").stdout.splitlines()[1].split()[:2] == ["hello", "True"]
    listed = json.loads(ns.tidemill("list", "runs", "hello", "-o", "json").stdout)
    assert [each["metadata"]["name"] for each in listed["items"]] == [run]

    ns.kubectl("delete", "pod", ns.pods(run, "first")[0]["metadata"]["name"])
    gone = ns.tidemill("logs", run, "first", check=False)
    assert gone.returncode == 1
    assert "is gone" in gone.stderr


@also_on_workers()
def test_logs_follow_retries_and_status_explains_the_failure(ns):
    ns.workflow(
        "flaky",
        """
        defaults: {image: "busybox:1.36"}
        tasks:
          - {name: try, shell: "echo attempt {{ attempt }}; exit 3", retries: 1, retryDelay: 5s}
          - {name: after, dependsOn: [try], shell: date}
        """,
    )
    run = ns.tidemill("run", "flaky").stdout.strip()
    assert ns.tidemill("logs", run, "try", "-f").stdout.endswith("attempt 2\n")
    assert ns.tidemill("logs", run, "try", "--attempt", "1").stdout == "attempt 1\n"
    status = ns.tidemill("status", run, check=False)
    assert status.returncode == 1
    assert "│ attempt 2" in status.stdout
    assert "UpstreamFailed" in status.stdout


@also_on_workers()
def test_cancel(ns):
    ns.workflow("slow", 'tasks: [{name: nap, image: "busybox:1.36", shell: sleep 600}]')
    run = ns.start("slow")
    ns.reaches(run, "nap", "Running")
    assert ns.tidemill("cancel", "slow").stdout == f"{run} is being cancelled\n"
    watched = ns.tidemill("status", run, "--watch", check=False)
    assert watched.returncode == 1
    assert "Cancelled" in watched.stdout.splitlines()[-1]
    assert "already finished" in ns.tidemill("cancel", run, check=False).stderr


def test_mistakes_create_nothing(unwatched):
    unwatched.workflow("orders", "{params: {limit: {type: integer}}, tasks: [{name: a, join: true}]}")
    for arguments, code, expected in [
        (["run", "order"], 1, 'Did you mean "orders"?'),
        (["run", "orders"], 2, "-p limit: is required"),
        (["run", "orders", "-p", "limit=many"], 2, "should be of type integer"),
        (["status", "orders"], 1, "has no runs"),
        (["logs", "../pods"], 1, "there is no WorkflowRun or Workflow"),
    ]:
        result = unwatched.tidemill(*arguments, check=False)
        assert result.returncode == code
        assert expected in result.stderr
    assert unwatched.list("workflowruns") == []
