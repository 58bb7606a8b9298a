from functools import reduce
from itertools import product
from operator import or_
from typing import get_args

import pytest

from tests.data import airflow_cases
from tidemill.api.run import FINISHED
from tidemill.api.task import TriggerRule
from tidemill.api.task_status import TaskPhase
from tidemill.engine.task.trigger_rules import result_of, rule_on

RULES = get_args(TriggerRule)
OUR_WORD = {
    "success": "Succeeded",
    "failed": "Failed",
    "skipped": "Skipped",
    "upstream_failed": "UpstreamFailed",
    "running": "Running",
    "run": "run",
    "wait": "wait",
}
CASES = airflow_cases("trigger_rules")


def ruling(rule, *phases):
    return rule_on(rule, reduce(or_, map(result_of, phases), 0))


@pytest.mark.parametrize("rule", sorted({*RULES, *(case["rule"] for case in CASES)}))
def test_agrees_with_airflow(rule):
    cases = [case for case in CASES if case["rule"] == rule]
    assert cases
    for case in cases:
        assert ruling(rule, *map(OUR_WORD.get, case["upstream"])) == OUR_WORD[case["decision"]], case["id"]


def test_a_task_with_no_upstream_runs():
    assert {ruling(rule) for rule in RULES} == {"run"}


def test_nothing_waits_for_tasks_that_have_finished():
    assert "wait" not in {ruling(rule, *phases) for rule in RULES for phases in product(FINISHED, repeat=3)}


def test_whether_a_task_runs_does_not_depend_on_timing():
    for rule, first, second, last in product(RULES, FINISHED, FINISHED, FINISHED):
        early = ruling(rule, first, second, "Running")
        assert early == "wait" or (early == "run") == (ruling(rule, first, second, last) == "run")


def test_every_unfinished_phase_holds_back_what_follows():
    assert {ruling("all_done", phase) for phase in {None, *get_args(TaskPhase)} - FINISHED} == {"wait"}
