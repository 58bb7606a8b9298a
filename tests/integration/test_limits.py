"""Each limit refuses under caps on time and memory, and the table in the docs gives the figures of the code."""

import json
import re
import sys
from pathlib import Path
from subprocess import run

import pytest

from tests.unit import oversized
from tidemill.api import limits
from tidemill.runner import archive

TABLE = Path(__file__).parents[2] / "docs" / "limits.md"
UNITS = {"KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "years": 365 * 86_400}
# By how each row begins, in the table's order.
LIMITS = {
    "The output of a script": [limits.MAX_OUTPUT_BYTES],
    "The output of a bare": [limits.MAX_TERMINATION_MESSAGE_BYTES],
    "An output that": [limits.MAX_EVENT_OUTPUT_BYTES, limits.MAX_EVENT_TEXT_BYTES],
    "The items of one": [limits.MAX_FOR_EACH_ITEMS, limits.MAX_REVISION_BYTES],
    "The tasks of": [limits.MAX_TASKS],
    "A manifest for": [limits.MAX_ANNOTATIONS_BYTES],
    "One environment": [limits.MAX_ARGUMENT_BYTES],
    "A run's parameters": [limits.MAX_PARAMS_BYTES],
    "A project's code": [limits.MAX_CODE_BYTES, limits.MAX_CODE_FILES],
    "The files of one attempt": [limits.MAX_FILES_BYTES],
    "The depth": [limits.MAX_CHILD_RUN_DEPTH],
    "Repeats": [limits.MAX_DISRUPTIONS],
    "A file that": [limits.MAX_FILE_BYTES, limits.MAX_FILE_VALUES],
    "One object": [limits.MAX_OBJECT_BYTES],
    "Nesting in a manifest": [limits.MAX_MANIFEST_DEPTH],
    "The groups": [limits.MAX_GROUPS, limits.MAX_TEMPLATES, limits.MAX_PARAMS],
    "A script": [limits.MAX_TEXT_LENGTH],
    "Checking": [limits.MAX_COMPILE_STEPS],
    "The problems": [limits.MAX_PROBLEMS],
    "A duration": [limits.MAX_DURATION_SECONDS],
    "A parameter's `pattern`": [limits.MAX_PATTERN_BYTES],
    "Rendering one": [limits.MAX_RENDER_STEPS],
    "A template's result": [limits.MAX_RENDER_BYTES, limits.MAX_RENDER_DEPTH],
    "The items of a loop": [limits.MAX_RENDER_ITEMS],
    "An integer": [limits.MAX_INTEGER_BITS],
    "Macros": [limits.MAX_MACRO_DEPTH],
    "Rendering all": [limits.MAX_JOB_STEPS],
    "Rendering the templates": [limits.MAX_RECURRING_STEPS],
    "Rendering the notifications": [limits.MAX_NOTIFICATION_STEPS],
    "The work of starting": [limits.STEPS_PER_PASS],
    "Matching": [limits.MAX_MATCH_WORK],
    "The ConfigMaps": [limits.MAX_REVISION_BYTES],
    "The requests": [limits.MAX_REQUESTS],
    "The items of all": [limits.MAX_INSTANCES],
    "A run's Jobs": [limits.MAX_ACTIVE_ATTEMPTS],
    "A run's [workers]": [limits.MAX_WORKERS],
    "The child runs": [limits.MAX_CHILD_RUNS],
    "A run's status": [limits.MAX_STATUS_BYTES],
    "A run's notifications": [limits.MAX_MESSAGES_PER_EVENT, limits.MAX_TASK_MESSAGES],
    "A notification's": [limits.MAX_MESSAGE_LENGTH],
    "A task's Job": [limits.MAX_OBJECT_BYTES],
    "All the outputs": [limits.MAX_RUN_OUTPUT_BYTES],
    "Nesting in an output": [limits.MAX_VALUE_DEPTH],
    "New pods": [limits.MAX_DISRUPTIONS],
    "One built-in check": [limits.MAX_CHECK_SECONDS],
    "The checkers": [limits.MAX_CHECKERS],
    "The checks at once": [limits.MAX_CHECKS_AT_ONCE, limits.MAX_SLOW_CHECKS_AT_ONCE],
    "The alternatives": [limits.MAX_GLOB_ALTERNATIVES],
    "What a deferred": [limits.MAX_STORED_STATE_BYTES],
    "The pods of one run's Airflow": [limits.MAX_CALLBACK_PODS],
    "The waiting Airflow": [limits.MAX_WAITING_CALLBACKS],
    "A dataset's waiting": [limits.MAX_DATASET_EVENTS],
    "The events that": [limits.MAX_RUN_EVENTS_BYTES],
    "The logical dates": [limits.MAX_DATASET_DATES],
    "The intervals": [limits.MAX_BACKFILL_INTERVALS],
    "The unfinished runs": [limits.MAX_TRACKED_UNFINISHED_RUNS],
    "A workflow's [ledger]": [limits.MAX_HISTORY_SPANS, limits.MAX_HISTORY_DATES],
    "The finished runs": [limits.MAX_UNSTORED_RUNS, limits.MAX_UNSTORED_BYTES],
    "The finished Jobs": [limits.MAX_UNSTORED_JOBS],
    "The calls that": [limits.MAX_SERVER_REQUESTS, limits.MAX_NAMESPACE_REQUESTS],
    "The waiting calls": [limits.MAX_WAITING_REQUESTS, limits.MAX_REQUEST_WAIT_SECONDS],
    "A client's pause": [limits.MAX_STALLED_SECONDS],
    "The runs in one page": [limits.MAX_PAGE_RUNS],
    "The text of a search": [limits.MAX_SEARCH_TEXT_BYTES],
    f"A search through {limits.MAX_SEARCH_RUNS} runs": [limits.MAX_SEARCH_MATCHES, limits.MAX_SEARCH_BYTES],
    "A line that a search": [limits.MAX_MATCH_CONTEXT_BYTES],
    "The life of": [limits.KEY_LIFETIME_SECONDS],
    "The logs that": [limits.MAX_FOLLOWED_LOGS],
    "The wait for a log": [limits.MAX_UNREADABLE_LOG_SECONDS],
    "The deleted runs": [limits.MAX_DELETED_BYTES],
    "The files and folders": [archive.MAX_ENTRIES, limits.MAX_LISTING_BYTES],
    "A path in": [archive.MAX_NAME_BYTES],
    "The least that": [limits.LEAST_ARCHIVE_BYTES],
    "The room on": [limits.MOST_SPARED_BYTES],
    "A slow upload": [limits.MAX_STALLED_SECONDS, limits.LEAST_PROGRESS_BYTES],
    "The time for which": [limits.ABANDONED_UPLOAD_SECONDS],
    "One run of a kubeconfig": [limits.MAX_EXEC_PLUGIN_SECONDS],
    "A command's retries": [limits.MAX_COMMAND_RETRIES, limits.MAX_RETRY_AFTER_SECONDS],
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
