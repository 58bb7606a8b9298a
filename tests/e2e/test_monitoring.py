"""A real Prometheus scrapes the operator and the server that the chart installs."""

import json
import re
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress

import pytest
import requests
import yaml

from dev.dashboards import FOLDER
from dev.prometheus import prometheus_program
from dev.shell import ROOT, attempt, environment, wait_for
from tests.integration.monitoring.test_dashboards import STATS, filled, query_of

HELM_VALUES = {"crds": {"install": False}}
OWN = {"namespace": "operators"}
OBJECTS = """
    {apiVersion: tidemill.dev/v1, kind: Pool, metadata: {name: database}, spec: {slots: 2}}
    ---
    {apiVersion: tidemill.dev/v1, kind: Dataset, metadata: {name: orders}, spec: {freshness: 1d}}
    ---
    {apiVersion: tidemill.dev/v1, kind: Dataset, metadata: {name: forgotten}, spec: {freshness: 1s}}
"""
WORKFLOWS = {
    "good": """
        owner: the "data" team
        schedule: {cron: "@yearly"}
        defaults: {image: "busybox:1.36", pool: database}
        tasks: [{name: a, shell: "true"}, {name: b, dependsOn: [a], shell: "true", outlets: [orders]}]
    """,
    "ticking": "{schedule: {every: 2s}, tasks: [{name: a, join: true}]}",
    "bad": "tasks: [{name: a, image: 'busybox:1.36', shell: exit 1}]",
    "cyclic": "tasks: [{name: a, join: true, dependsOn: [b]}, {name: b, join: true, dependsOn: [a]}]",
    "stuck": """
        alertAfter: 1s
        notify: [{events: [RunLate], connection: missing}]
        tasks: [{name: a, image: "busybox:1.36", shell: "true", podTemplate: {spec: {nodeSelector: {no-such: node}}}}]
    """,
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def running(*command, log):
    with log.open("w") as file, subprocess.Popen(command, env=environment(), stdout=file, stderr=file) as process:
        try:
            yield
        finally:
            process.terminate()


@pytest.fixture
def prometheus(operator, server, tmp_path):
    """Calls the HTTP API of a Prometheus that scrapes the release's pods, with the alert rules loaded."""
    targets = []
    with ExitStack() as stack:
        for pod in operator.kube.list("pods"):
            name, port = pod["metadata"]["name"], free_port()
            forward = ("kubectl", "port-forward", f"--namespace={operator.release.namespace}", name, f"{port}:8080")
            stack.enter_context(running(*forward, log=tmp_path / f"{name}.log"))
            targets.append(f"127.0.0.1:{port}")
        yield stack.enter_context(scraping(targets, tmp_path))


@contextmanager
def scraping(targets, tmp_path):
    address = f"127.0.0.1:{free_port()}"
    with ExitStack() as stack:
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(ROOT / "helm/tidemill/files/alerts.yaml")],
            "scrape_configs": [
                {"job_name": "tidemill", "honor_labels": True, "static_configs": [{"targets": targets, "labels": OWN}]}
            ],
        }
        (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
        flags = {"config.file": tmp_path / "config.yaml", "storage.tsdb.path": tmp_path, "web.listen-address": address}
        arguments = [f"--{flag}={value}" for flag, value in flags.items()]
        stack.enter_context(running(prometheus_program("prometheus"), *arguments, log=tmp_path / "prometheus.log"))
        session = stack.enter_context(requests.Session())
        session.trust_env = False

        def call(path, **parameters):
            response = session.get(f"http://{address}/api/v1/{path}", params=parameters, timeout=30)
            assert response.status_code != 400, f"{parameters}: {response.text}"
            response.raise_for_status()
            return response.json()["data"]

        def scraped():
            with suppress(requests.RequestException):
                return call("query", query="tidemill_leader == 1")["result"]

        wait_for(scraped, "Prometheus to scrape the leader", 120)
        yield call


def test_prometheus_sees_a_mixed_workload(ns, operator, prometheus):
    def values(query):
        return [float(each["value"][1]) for each in prometheus("query", query=query)["result"]]

    ns.apply(OBJECTS)
    for name, spec in WORKFLOWS.items():
        ns.workflow(name, spec)
    ns.wait(lambda: values('count(tidemill_runs_total{phase="Failed"})') == [len(WORKFLOWS)], "counters at zero")
    good, bad, stuck = map(ns.start, ("good", "bad", "stuck"))
    ns.finished(good)
    ns.finished(bad)

    boards = [json.loads(path.read_text()) for path in FOLDER.glob("*.json")]
    chosen = {"tidemill-pipelines": ns.name, "tidemill-operator": OWN["namespace"]}
    empty = {
        filled(target["expr"], chosen[board["uid"]])
        for board in boards
        for panel in board["panels"]
        for target in panel["targets"]
    }

    def all_have_data():
        empty.difference_update([query for query in empty if any(value >= 0 for value in values(query))])
        return not empty

    try:
        ns.wait(all_have_data, "every query to return data", timeout=60)
    finally:
        print("no data:", *empty, sep="\n")
    for board in boards:
        for variable in board["templating"]["list"][1:-1]:
            series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", filled(variable["query"], ns.name)).groups()
            found = prometheus(f"label/{label}/values", **{"match[]": series})
            assert found == {"namespace": [chosen[board["uid"]]], "workflow": sorted(WORKFLOWS)}[label]

    def alerts():
        labels = [alert["labels"] for alert in prometheus("alerts")["alerts"]]
        return {(each["alertname"], each.get("workflow", each.get("dataset"))) for each in labels}

    expected = {
        ("TidemillRunFailed", "bad"),
        ("TidemillRunLate", "stuck"),
        ("TidemillWorkflowNotReady", "cyclic"),
        ("TidemillDatasetStale", "forgotten"),
    }
    # A slow machine may skip a tick of two seconds, and the volume is a folder on a disk that may be nearly full.
    by_chance = {("TidemillIntervalsSkipped", "ticking"), ("TidemillVolumeNearlyFull", None)}
    ns.wait(lambda: alerts() - by_chance == expected, "the alerts", timeout=60)
    ns.wait(lambda: values('tidemill_task_starting_seconds{workflow="stuck"} > 0'), "a task to be starting")
    assert values(r'tidemill_workflow_info{owner="the \"data\" team"}') == [1]

    def delivery():
        return ns.status(stuck)["notifications"][0]["delivery"]

    ns.wait(lambda: "does not exist" in delivery()["message"], "the missing Secret to fail an attempt", timeout=60)

    for process in (operator, operator.server):
        checked = attempt(prometheus_program("promtool"), "check", "metrics", stdin=process.fetch("/metrics"))
        assert (checked.returncode, checked.stdout + checked.stderr) == (0, "")

    ns.delete("workflow", "bad")
    ns.wait(lambda: not values('{__name__=~"tidemill_.*",workflow="bad"}'), "its series to go")


def test_counts_agree_with_kubectl_across_a_failover_and_pruning(unwatched, start_replica, tmp_path):
    ns, replicas = unwatched, [start_replica(), start_replica()]
    with scraping([replica.address for replica in replicas], tmp_path) as prometheus:

        def values(query):
            return [float(each["value"][1]) for each in prometheus("query", query=filled(query))["result"]]

        def fail(count):
            for run in [ns.start("bad") for _ in range(count)]:
                assert ns.finished(run)["status"]["phase"] == "Failed"

        def shows(count):
            ns.wait(lambda: values(query_of("Failed runs")) == [count], f"the dashboard to count {count}", timeout=60)

        spec = {"tasks": [{"name": "a", "wait": {"approval": {}, "timeout": "1s"}}]}
        ns.workflow("bad", spec)
        fail(3)
        replicas[0].kill()
        fail(4)
        shows(ns.kubectl("get", "twr", "--no-headers").stdout.count(" Failed "))
        shows(7)
        ns.workflow("bad", spec | {"history": {"failed": 0}})
        ns.start("bad")
        ns.wait(lambda: not ns.list("workflowruns"), "every run to be pruned")
        shows(8)
        assert values('ALERTS{alertname="TidemillRunFailed",alertstate="firing"}') == [1]

        replicas[1].kill()
        ns.wait(lambda: not values("tidemill_leader"), "the scrapes to fail")
        shown = {panel["title"]: found for panel in STATS if (found := values(panel["targets"][0]["expr"]))}
        assert shown == {"Failed runs": [8], "Without a leader": [1]}
