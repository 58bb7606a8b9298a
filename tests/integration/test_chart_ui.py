"""What the chart renders for the shared UI, with no cluster."""

from unittest.mock import patch

import pytest
from click.testing import CliRunner

from dev.shell import DevError
from tests.integration.test_chart import OFF, ON, kinds, one, pod, render
from tidemill.cli.main import main
from tidemill.ui.shared.claims import ClaimRules

UI, SERVER = "tidemill-ui", {"url": "https://UI.example:8443/"}
OIDC = {"issuerUrl": "https://id.example", "clientId": "c"}


def rights(objects):
    roles = (each for each in objects if each["metadata"]["labels"]["app.kubernetes.io/name"] == UI and "rules" in each)
    rules = [rule for role in roles for rule in role["rules"]]
    return {
        (verb, kind, *rule.get("resourceNames", ()))
        for rule in rules
        for verb in rule["verbs"]
        for kind in rule["resources"]
    }


def test_the_command_takes_the_charts_arguments():
    claims = {"usernameClaim": "sub", "usernamePrefix": "-", "groupsPrefix": "a: b", "requiredClaims": {"hd": "x=y"}}
    ui = ON | {"oidc": OIDC | claims | {"scopes": ["a", "b"]}, "logUrl": "https://logs.example/{run}"}
    objects = render(ui=ui, server=SERVER, watchNamespaces=["a", "b"])
    with patch("tidemill.ui.shared.main.run") as run:
        assert CliRunner().invoke(main, pod(objects, UI)["spec"]["containers"][0]["args"]).exit_code == 0
    [options] = run.call_args.args
    assert (options.site.origin, options.namespaces) == ("https://ui.example:8443", ("a", "b"))
    assert options.sessions == ("system", one(objects, "Secret", UI)["metadata"]["name"])
    assert options.provider.scopes == ("a", "b")
    assert options.provider.claims == ClaimRules("sub", "-", "groups", "a: b", {"hd": "x=y"})


def test_routes_and_the_network_policy_lead_to_the_ui():
    routes = {"ingress": ON | {"tlsSecret": "tls"}, "httpRoute": ON | {"parentRefs": [{"name": "gateway"}]}}
    objects = render(ui=ON | routes | {"oidc": OIDC, "replicas": 2}, server=SERVER, networkPolicy=ON)
    ingress, route, policy = (one(objects, kind, UI)["spec"] for kind in ("Ingress", "HTTPRoute", "NetworkPolicy"))
    assert ingress["tls"] == [{"hosts": ["ui.example"], "secretName": "tls"}]
    assert [ingress["rules"][0]["host"]] == route["hostnames"] == ["ui.example"]
    [port] = one(objects, "Service", UI)["spec"]["ports"]
    assert route["rules"] == [{"backendRefs": [{"name": UI, "port": port["port"]}]}]
    assert [{"port": port["port"]}] in [each["ports"] for each in policy["ingress"]]
    assert policy["egress"][-1]["ports"] == [{"port": 443}]
    assert one(objects, "PodDisruptionBudget", UI)


def test_a_teams_ui_stays_in_its_namespace_and_with_no_policy_cannot_patch_workflows():
    objects = render("team", ui=ON, watchNamespaces=["team"], admissionPolicy=OFF, aggregatedRoles=OFF)
    assert {each["metadata"].get("namespace") for each in objects} == {"team"}
    assert {right for right in rights(objects) if right[1] == "secrets"} == {
        (verb, "secrets", f"{UI}-sessions") for verb in ("get", "patch")
    }
    assert rights(render(ui=ON)) - rights(objects) == {("patch", "workflows"), ("create", "subjectaccessreviews")}
    assert "Secret" not in kinds(render())


@pytest.mark.parametrize(
    ("ui", "url", "complaint"),
    [
        ({}, "http://ui.example", "in the clear"),
        ({}, "http://localhost.example", "in the clear"),
        ({}, "https://example.com/tidemill", "url"),
        ({"ingress": ON}, "", "take their host from server.url"),
        ({"httpRoute": ON}, "https://ui.example", "must name a Gateway"),
        ({"oidc": {"clientId": "c"}}, "", "go together"),
    ],
)
def test_values_that_cannot_work_are_refused(ui, url, complaint):
    with pytest.raises(DevError, match=complaint):
        render(ui=ON | ui, server={"url": url})
