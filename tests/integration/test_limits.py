"""Each limit refuses under caps on time and memory, and the table in the docs gives the figures of the code."""

import json
import re
import sys
from pathlib import Path
from subprocess import run

import pytest

from tests.unit import oversized
from tidemill import protocol
from tidemill.api import crds, task, times
from tidemill.api.run import WorkflowRun
from tidemill.api.workflow import Workflow
from tidemill.engine.backfill import reconcile
from tidemill.engine.common import metering, nesting, problems, value_fields
from tidemill.engine.dataset import reconcile as dataset
from tidemill.engine.history import results
from tidemill.engine.jobs import manifest, verdict
from tidemill.engine.notify import messages
from tidemill.engine.plan import params
from tidemill.engine.run import size_limit, start
from tidemill.engine.task import advance_all, capacity, child_run, preconditions, template_context, values
from tidemill.engine.template import budget, interpreter
from tidemill.engine.workflow import dataset_trigger
from tidemill.manifests import lint, loader
from tidemill.pod import globs, outcome

TABLE = Path(__file__).parents[2] / "docs" / "limits.md"
UNITS = {"KiB": 2**10, "MiB": 2**20, "years": 365 * 86_400}
WORKFLOW, RUN = (crds.schema(model)["properties"]["spec"]["properties"] for model in (Workflow, WorkflowRun))
# By how each row begins, in the table's order.
LIMITS = {
    "A file given": [loader.MAX_BYTES, loader.MAX_VALUES],
    "An object": [lint._LARGEST_OBJECT],
    "An object for": [lint._LARGEST_ANNOTATIONS],
    "Nesting in a manifest": [nesting.MAX_DEPTH],
    "Tasks in": [task.MAX_TASKS],
    "Groups": [
        WORKFLOW["groups"]["maxItems"],
        WORKFLOW["templates"]["maxProperties"],
        WORKFLOW["params"]["maxProperties"],
    ],
    "A script": [WORKFLOW["tasks"]["items"]["properties"]["shell"]["maxLength"]],
    "Checking": [metering.MAX_COMPILE_STEPS],
    "Problems": [problems.MAX_PROBLEMS],
    "A duration": [times._LONGEST_SECONDS],
    "A parameter's `pattern`": [params.MAX_PATTERN_BYTES],
    "One rendering": [budget.MAX_STEPS],
    "Its output": [budget.MAX_SIZE, budget.MAX_NESTING],
    "Items in a loop": [budget.MAX_ITEMS],
    "An integer": [budget.MAX_INTEGER_BITS],
    "Macros": [interpreter._MAX_MACRO_DEPTH],
    "All that go": [metering.MAX_JOB_STEPS],
    "Those of all": [metering.MAX_RECURRING_STEPS],
    "A run's notification": [metering.MAX_NOTIFICATION_STEPS],
    "What a run begins": [metering.STEPS_PER_PASS],
    "Parameters": [params.MAX_PARAMS_BYTES],
    "A parameter's bytes": [params.MAX_MATCH_WORK],
    "The ConfigMaps": [start._MOST_VARIABLE_BYTES],
    "Requests": [RUN["requests"]["maxProperties"]],
    "Items of one": [task.MAX_ITEMS, preconditions._MOST_BYTES_OF_ITEMS],
    "Items of all": [advance_all.MAX_INSTANCES],
    "Jobs at once": [capacity._MOST_ACTIVE],
    "Child runs": [capacity.MAX_CHILD_RUNS],
    "Runs that start": [child_run.MAX_NESTING],
    "A run's status": [size_limit.MAX_STATUS_BYTES],
    "Messages": [messages._MOST_OF_A_KIND, messages._MOST_ABOUT_TASKS],
    "A message's": [messages._LONGEST_BODY],
    "A Job": [template_context.MAX_JOB_BYTES],
    "One environment": [manifest._LARGEST_STRING],
    "The output of a script": [protocol.MAX_OUTPUT_BYTES],
    # The kubelet's own limit.
    "The output of a bare": [4096],
    "The outputs": [values.MAX_STORED_BYTES],
    "Nesting in an output": [value_fields.MAX_DEPTH],
    "New pods": [verdict.MAX_DISRUPTIONS],
    "Repeats": [verdict.MAX_DISRUPTIONS],
    "A built-in check": [outcome.CHECK_SECONDS],
    "The alternatives": [globs.MAX_ALTERNATIVES],
    "Events that": [dataset.MOST_KEPT, dataset._MOST_EVENT_BYTES],
    "The events": [dataset_trigger.MOST_EVENT_BYTES],
    "The events of incomplete": [dataset_trigger.MOST_EVENT_BYTES],
    "Logical dates": [dataset.MOST_KEPT],
    "An output carried": [value_fields.MAX_EVENT_OUTPUT_BYTES, value_fields.MAX_EVENT_TEXT_BYTES],
    "Intervals": [reconcile.MAX_INTERVALS],
    "Unfinished runs": [results._MOST_UNFINISHED],
    "Ledger": [results._MOST_SPANS, results._MOST_DATES],
}


def figures(text):
    return [
        int(number.replace(",", "")) * UNITS.get(unit, 1) for number, unit in re.findall(r"(\d[\d,]*) ?(\w*)", text)
    ]


def test_the_table_gives_the_figures_of_the_code():
    rows = re.findall(r"^\| (.+?) \| ([^|]*\d[^|]*) \|", TABLE.read_text(encoding="utf-8"), re.MULTILINE)
    for (what, limit), (beginning, constants) in zip(rows, LIMITS.items(), strict=True):
        assert what.startswith(beginning)
        assert figures(limit) == constants, what


@pytest.fixture(scope="module")
def trial():
    """One process for all the cases, each with a cap of its own, since starting it costs more than most do."""
    result = run([sys.executable, oversized.__file__, *oversized.CASES], capture_output=True, text=True, check=False)
    return dict(map(json.loads, result.stdout.splitlines())), f"exit code {result.returncode}\n{result.stderr}"


@pytest.mark.parametrize("case", oversized.CASES)
def test_within_caps_on_time_and_memory(case, trial):
    (refusals, ending), expected = trial, oversized.CASES[case][1]
    assert case in refusals, ending
    assert re.search(expected, refusals[case] or "") if expected else refusals[case] is None
