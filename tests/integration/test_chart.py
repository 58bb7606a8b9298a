"""What the chart renders, with no cluster."""

import asyncio
import json
import re
import socket
from pathlib import Path

import pytest
import yaml

from dev.grafana import OWN_UI
from dev.release import CHART
from dev.shell import DevError, run
from tests.integration.own_network import in_own_network
from tidemill.cli.commands.operator import command as operator_command
from tidemill.daemon.monitoring import serving

ON, OFF = {"enabled": True}, {"enabled": False}
SERVER, UI = "tidemill-server", "https://tidemill.example.com"
CLUSTER_SCOPED = {"ClusterRole", "ClusterRoleBinding", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"}


pytestmark = pytest.mark.usefixtures("each_helm")


def render(namespace="system", *options, release="tidemill", **values):
    command = ("helm", "template", release, CHART, f"--namespace={namespace}", "--no-hooks", "--values=-")
    text = run(*command, *options, stdin=json.dumps({"crds": {"install": False}, **values}))
    return [found for found in yaml.safe_load_all(text) if found]


def one(objects, kind, part="tidemill"):
    [found] = [
        each for each in objects if (each["kind"], each["metadata"]["labels"]["app.kubernetes.io/name"]) == (kind, part)
    ]
    return found


def kinds(objects):
    return {each["kind"] for each in objects}


def pod(objects, part="tidemill"):
    return one(objects, "Deployment", part)["spec"]["template"]


def pod_argument(objects, flag):
    [text] = [word for word in pod(objects)["spec"]["containers"][0]["args"] if word.startswith(f"{flag}=")]
    return json.loads(text.partition("=")[2])["spec"]


def test_the_defaults_survive_a_drain_and_guard_every_namespace():
    objects = render()
    assert one(objects, "Deployment")["spec"]["replicas"] == 2
    assert one(objects, "PodDisruptionBudget")["spec"]["maxUnavailable"] == 1
    bindings = [each["spec"] for each in objects if each["kind"] == "ValidatingAdmissionPolicyBinding"]
    assert ["matchResources" in each for each in bindings] == [False] * 3
    assert pod(objects)["metadata"]["annotations"]["prometheus.io/port"] == "8080"
    assert not kinds(objects) & {"ServiceMonitor", "PrometheusRule", "ConfigMap", "NetworkPolicy"}


@pytest.mark.parametrize(("values", "may"), [({}, True), ({"attach": None}, True), ({"attach": OFF}, False)])
def test_the_right_to_attach_can_be_withheld(values, may):
    objects = render(**values)
    resources = {name for each in objects for rule in each.get("rules") or () for name in rule["resources"]}
    assert "jobs" in resources and ("pods/attach" in resources) == may
    assert ("--no-checkers" in pod(objects)["spec"]["containers"][0]["args"]) != may


def test_two_releases_of_one_name_share_no_object():
    def names(namespace):
        objects = render(namespace, dashboards=ON | {"namespace": "grafana"})
        return {(each["kind"], each["metadata"].get("namespace"), each["metadata"]["name"]) for each in objects}

    assert not names("a") & names("b")


def test_a_team_release_stays_in_its_namespace_and_its_starters_cannot_patch_workflows():
    objects = render("team", watchNamespaces=["team"], admissionPolicy=OFF, aggregatedRoles=OFF)
    assert {each["metadata"].get("namespace") for each in objects} == {"team"}
    [starter] = [each for each in objects if each["metadata"]["name"].endswith(":starter")]
    verbs = {verb for rule in starter["rules"] if "workflows" in rule["resources"] for verb in rule["verbs"]}
    assert verbs == {"get", "list", "watch"}


def test_a_release_without_an_operator_has_only_what_teams_cannot_install():
    assert kinds(render(operator=OFF)) == CLUSTER_SCOPED - {"ClusterRoleBinding"}


def test_monitoring_carries_the_charts_files_and_keeps_the_series_own_namespace():
    linked = {"server": {"url": f"{UI}/"}, "prometheusRule": ON}
    objects = render(serviceMonitor=ON | {"labels": {"release": "p"}}, dashboards=ON, **linked)
    monitor, service = one(objects, "ServiceMonitor"), one(objects, "Service")
    assert monitor["spec"]["endpoints"] == [{"port": "metrics", "interval": "30s", "honorLabels": True}]
    assert monitor["metadata"]["labels"]["release"] == "p"
    assert monitor["spec"]["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert service["spec"]["selector"].items() <= pod(objects)["metadata"]["labels"].items()
    assert not pod(objects)["metadata"]["annotations"]
    rules = one(objects, "PrometheusRule")["spec"]
    shipped = yaml.safe_load((CHART / "files/alerts.yaml").read_text().replace(OWN_UI, UI))
    assert one(render(operator=OFF, **linked), "PrometheusRule")["spec"] == shipped
    assert "url" not in str(one(render(prometheusRule=ON), "PrometheusRule"))
    own, _ = (each["groups"][0]["rules"][0].pop("expr") for each in (rules, shipped))
    assert 'absent(tidemill_leader{namespace="system",service="tidemill"} == 1)' in own
    own, _ = (each["groups"][1]["rules"][0].pop("expr") for each in (rules, shipped))
    assert '"namespace", "system"' in own
    assert rules == shipped
    dashboards = sorted(path.read_text().replace(OWN_UI, UI) for path in (CHART / "files/dashboards").glob("*.json"))
    assert dashboards
    assert sorted(one(objects, "ConfigMap")["data"].values()) == dashboards


def test_pod_templates_lie_over_the_charts_defaults():
    main = {"name": "main", "securityContext": {"readOnlyRootFilesystem": True}}
    given = {"spec": {"securityContext": {"runAsUser": 1000}, "containers": [{"name": "proxy"}, main]}}
    objects = render(
        taskPods={"restricted": True, "template": given},
        helperPods={"template": {"spec": {"priorityClassName": "low"}}},
        imagePullSecrets=[{"name": "pull"}],
    )
    task, helper = pod_argument(objects, "--task-pod"), pod_argument(objects, "--helper-pod")
    assert task["securityContext"].items() >= {"runAsUser": 1000, "runAsNonRoot": True}.items()
    assert [container["name"] for container in task["containers"]] == ["main", "proxy"]
    assert set(task["containers"][0]["securityContext"]) == {
        "readOnlyRootFilesystem",
        "allowPrivilegeEscalation",
        "capabilities",
    }
    assert helper["priorityClassName"] == "low"
    assert helper["imagePullSecrets"] == pod(objects)["spec"]["imagePullSecrets"] == [{"name": "pull"}]


def test_a_network_policy_with_no_scrapers_admits_nobody():
    spec = one(render(networkPolicy=ON | {"metricsFrom": []}), "NetworkPolicy")["spec"]
    assert "Ingress" in spec["policyTypes"]
    assert "ingress" not in spec


def test_each_selector_finds_the_pods_of_one_deployment():
    objects = render(serviceMonitor=ON, networkPolicy=ON, server={"replicas": 2}, store={"url": "s3://logs"})
    assert one(objects, "Deployment")["spec"]["selector"]["matchLabels"] == {
        "app.kubernetes.io/name": "tidemill",
        "app.kubernetes.io/instance": "tidemill",
    }
    for part in ("tidemill", SERVER):
        selecting = ("Deployment", "PodDisruptionBudget", "ServiceMonitor")
        selectors = [one(objects, kind, part)["spec"]["selector"]["matchLabels"] for kind in selecting]
        selectors.append(one(objects, "NetworkPolicy", part)["spec"]["podSelector"]["matchLabels"])
        for selector in (*selectors, one(objects, "Service", part)["spec"]["selector"]):
            labels = {each: pod(objects, each)["metadata"]["labels"] for each in ("tidemill", SERVER)}
            assert [each for each in labels if selector.items() <= labels[each].items()] == [part]


def test_the_store_is_by_default_a_claim_that_is_kept_and_has_one_writer():
    objects = render()
    claim = one(objects, "PersistentVolumeClaim", SERVER)
    assert claim["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep"
    assert "storageClassName" not in claim["spec"]
    assert one(objects, "Deployment", SERVER)["spec"]["strategy"] == {"type": "Recreate"}
    assert pod(objects, SERVER)["spec"]["securityContext"]["fsGroup"] == 65532
    on_openshift = render("system", "--api-versions=security.openshift.io/v1")
    assert "fsGroup" not in pod(on_openshift, SERVER)["spec"]["securityContext"]
    with pytest.raises(DevError, match="only one server can use a volume"):
        render(server={"replicas": 2})


def test_a_bucket_needs_no_claim_and_only_the_server_gets_its_keys():
    objects = render(store={"url": "gs://logs/$(A)", "credentialsSecret": "keys", "env": {"A": "$$", "B": True}})
    assert "PersistentVolumeClaim" not in kinds(objects)
    [container] = pod(objects, SERVER)["spec"]["containers"]
    assert "--store=gs://logs/$$(A)" in container["args"]
    assert container["env"] == [{"name": "A", "value": "$$$$"}, {"name": "B", "value": "true"}]
    assert container["envFrom"] == [{"secretRef": {"name": "keys"}}]
    assert not {"env", "envFrom"} & set(pod(objects)["spec"]["containers"][0])


def test_the_operator_waits_only_for_a_server_that_the_release_has():
    assert "--wait-for-store" in pod(render())["spec"]["containers"][0]["args"]
    objects = render(server=OFF)
    assert "--wait-for-store" not in pod(objects)["spec"]["containers"][0]["args"]
    assert SERVER not in json.dumps(objects)


@pytest.mark.parametrize("release", ["1.team", "x" * 53])
def test_any_release_gives_the_servers_service_a_valid_name(release):
    name = one(render(release=release), "Service", SERVER)["metadata"]["name"]
    assert re.fullmatch(r"[a-z][-a-z0-9]{0,62}", name)


@pytest.mark.parametrize(
    ("values", "place"),
    [
        ({"replica": 3}, "replica"),
        ({"admissionPolicy": {"enabled": "no"}}, "admissionPolicy"),
        ({"taskPods": {"template": {"nodeSelector": {}}}}, "nodeSelector"),
        ({"watchNamespaces": ["Team"]}, "watchNamespaces"),
        ({"store": {"url": "/tmp/store"}}, "url"),
        ({"store": {"url": "s3://key:secret@bucket"}}, "url"),
        ({"store": {"retention": "3 months"}}, "retention"),
    ],
)
def test_a_wrong_value_is_refused_by_name(values, place):
    with pytest.raises(DevError, match=f"(?s)schema.*{place}"):
        render(**values)


def test_the_manual_names_every_value():
    manual = (CHART.parents[1] / "docs/install.md").read_text()
    assert [name for name in yaml.safe_load((CHART / "values.yaml").read_text()) if f"`{name}" not in manual] == []


@pytest.mark.parametrize("hosts", [("127.0.0.1", "::1"), ("127.0.0.1",)], ids=["dual-stack", "ipv6-off"])
@in_own_network
def test_the_probes_reach_the_operator_at_any_address_of_its_pod(hosts):
    if "::1" not in hosts:
        Path("/proc/sys/net/ipv6/conf/all/disable_ipv6").write_text("1")
    [container] = pod(render())["spec"]["containers"]
    address = operator_command.make_context("operator", container["args"][1:]).params["metrics_address"]

    async def probe():
        async with serving(address, None, lambda: None, lambda: None):
            for host in hosts:
                with socket.create_connection((host, container["ports"][0]["containerPort"]), timeout=60) as kubelet:
                    kubelet.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
                    assert b" 200 " in await asyncio.to_thread(kubelet.recv, 100)

    asyncio.run(probe())
