"""The dashboards' queries, and the chart's own rule, on series that promtool makes up."""

import json

import yaml

from dev import dashboards
from dev.prometheus import prometheus_program
from dev.shell import run
from dev.tools import require
from tests.integration.test_chart import ON, one, render

BOARDS = {name: json.loads(text)["panels"] for name, text in dashboards.generated().items()}
STATS = [panel for panels in BOARDS.values() for panel in panels if panel["type"] == "stat"]


def filled(query, namespace=".*", minutes=30):
    macros = {"$__range_s": minutes * 60, "$__range": f"{minutes}m", "$__interval_ms": 120_000, "$__interval": "2m"}
    for macro, value in {**macros, "$__rate_interval": "4m", "$workflow": ".*", "$namespace": namespace}.items():
        query = query.replace(macro, str(value))
    return query


def query_of(title, board="pipelines.json"):
    return next(panel for panel in BOARDS[board] if panel["title"] == title)["targets"][0]["expr"]


def check(folder, series, expected, rules=()):
    """`expected` holds a query, a minute, and the values that it then gives by their labels."""
    checks = [
        {"expr": query, "eval_time": f"{at}m", "exp_samples": [{"labels": k, "value": v} for k, v in values.items()]}
        for query, at, values in expected
    ]
    inputs = [{"series": f"tidemill_{name}", "values": values} for name, values in series.items()]
    case = {"interval": "1m", "input_series": inputs, "promql_expr_test": checks}
    (folder / "rules.yaml").write_text(yaml.safe_dump({"groups": list(rules)}))
    (folder / "test.yaml").write_text(yaml.safe_dump({"rule_files": ["rules.yaml"], "tests": [case]}))
    assert "SUCCESS" in run(prometheus_program("promtool"), "test", "rules", folder / "test.yaml")


def healthy(team, length):
    own = f'namespace="{team}",instance="{team}",job="t"'
    workflow = {"workflow_info": 1, "workflow_ready": 1, "runs_late": 0}
    return {
        f"leader{{{own}}}": f"1x{length} stale",
        f"queue_depth{{{own}}}": f"0x{length} stale",
        **{f'{name}{{{own},workflow="w"}}': f"{value}x{length} stale" for name, value in workflow.items()},
    }


def test_no_stat_is_green_while_a_chosen_operator_is_down(tmp_path):
    coloured = [panel for panel in STATS if "green" in str(panel["fieldConfig"]["defaults"]["thresholds"])]
    expected = []
    for panel in coloured:
        query, down = panel["targets"][0]["expr"], {"{}": 1} if panel["title"] == "Without a leader" else {}
        expected += [(filled(query), 5, {"{}": 0}), (filled(query, "alive"), 20, {"{}": 0})]
        expected += [(filled(query), 20, down), (filled(query, "dead"), 20, down), (filled(query), 100, {})]
    check(tmp_path, healthy("alive", 30) | healthy("dead", 10), expected)
    assert len(coloured) == 8
    for panel in STATS:
        assert panel["fieldConfig"]["defaults"]["thresholds"]["steps"][0]["color"] != "green"


def test_counts_are_whole_and_exact_across_a_change_of_leader(tmp_path):
    def failed(workflow, instance):
        return f'runs_total{{namespace="n",workflow="{workflow}",phase="Failed",instance="{instance}"}}'

    series = {
        failed("old", "a"): "100x14 101 103 stale _x9 107x20",
        failed("old", "b"): "_x21 106x3 stale",
        failed("new", "a"): "_x30 2x20",
        'workflow_created_timestamp_seconds{namespace="n",workflow="new"}': "_x30 1790x20",
        failed("first-scraped", "a"): "_x30 500x20",
    }
    bars = filled(query_of("Finished runs"))
    expected = [(bars, at, {'{phase="Failed"}': count}) for at, count in ((14, 0), (16, 3), (22, 3), (28, 1), (30, 2))]
    check(tmp_path, series, [(filled(query_of("Failed runs")), 40, {"{}": 9}), *expected])


def test_the_state_that_sorts_the_table_is_worst_for_a_workflow_that_is_not_ready(tmp_path):
    series = {
        'workflow_ready{namespace="n",workflow="invalid"}': "0x10",
        'workflow_ready{namespace="n",workflow="failing"}': "1x10",
        'runs_total{namespace="n",workflow="failing",phase="Failed"}': "0+9x10",
    }
    states = {'{namespace="n",workflow="invalid"}': 3, '{namespace="n",workflow="failing"}': 1}
    check(tmp_path, series, [(filled(query_of("Workflows")), 10, states)])


def test_every_query_honours_the_namespace():
    for panels in BOARDS.values():
        assert all("$namespace" in target["expr"] for panel in panels for target in panel["targets"])


def test_a_release_whose_operator_never_had_a_pod_is_alerted(tmp_path):
    require("helm")
    rules = one(render("new", prometheusRule=ON), "PrometheusRule")["spec"]["groups"]
    firing = 'count by (namespace) (ALERTS{alertname="TidemillNoLeader",alertstate="firing"})'
    series = healthy("other", 30) | {'leader{namespace="new"}': "_x10 1x20"}
    check(tmp_path, series, [(firing, 5, {'{namespace="new"}': 1}), (firing, 12, {})], rules)


def test_a_release_whose_server_never_had_a_pod_is_alerted(tmp_path):
    require("helm")
    firing = 'count by (namespace) (ALERTS{alertname="TidemillServerDown",alertstate="firing"})'
    series = {'store_copying{namespace="new"}': "_x10 1x20"}
    for enabled, early in ((True, {'{namespace="new"}': 1}), (False, {})):
        rules = one(render("new", prometheusRule=ON, server={"enabled": enabled}), "PrometheusRule")["spec"]["groups"]
        check(tmp_path, series, [(firing, 7, early), (firing, 12, {})], rules)
