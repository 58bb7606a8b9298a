"""The alert rules and dashboards that the chart ships."""

import re
from pathlib import Path

import yaml

from dev import dashboards
from dev.prometheus import prometheus_program
from dev.shell import ROOT, run

CASES = Path(__file__).with_name("alerts.test.yaml")
GROUPS = yaml.safe_load((ROOT / "helm/tidemill/files/alerts.yaml").read_text())["groups"]
ALERTS = {rule["alert"]: rule for group in GROUPS for rule in group["rules"]}


def test_the_alerts_fire_when_they_should():
    assert "SUCCESS" in run(prometheus_program("promtool"), "test", "rules", CASES)


def test_each_alert_is_shown_both_firing_and_quiet():
    checks = [check for case in yaml.safe_load(CASES.read_text())["tests"] for check in case["promql_expr_test"]]
    shown = {
        (name, bool(check["exp_samples"])) for check in checks for name in re.findall(r"Tidemill\w+", check["expr"])
    }
    assert shown == {(name, firing) for name in ALERTS for firing in (True, False)}


def test_each_alert_points_to_its_entry_in_the_manual():
    entries = re.findall(r"^### (Tidemill\w+)", (ROOT / "docs/monitoring.md").read_text(), re.MULTILINE)
    assert sorted(entries) == sorted(ALERTS)
    for name, rule in ALERTS.items():
        assert rule["annotations"]["runbook"] == f"docs/monitoring.md#{name.lower()}"


def test_the_dashboards_are_not_stale():
    written = {path.name: path.read_text() for path in dashboards.FOLDER.iterdir()}
    assert written == dashboards.generated(), "run `make generate`"
