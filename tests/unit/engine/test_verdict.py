from datetime import UTC, datetime

import pytest

from tidemill.api.task import Settings
from tidemill.engine.common.status import clip
from tidemill.engine.jobs.retries import settle
from tidemill.engine.jobs.verdict import Verdict

NOW = datetime(2024, 3, 5, tzinfo=UTC)
FAILED, DISRUPTED, LOST = Verdict("Failed"), Verdict("Disrupted"), Verdict("Lost")


def follow(verdicts, **fields):
    """After each verdict, the seconds until the next attempt, or the phase in which the task ends."""
    settings, state, steps = Settings.model_validate(fields), {}, []
    for attempt, verdict in enumerate(verdicts, 1):
        state = settle(state | {"attempt": attempt}, verdict, settings, NOW)
        retrying = state["phase"] == "Retrying"
        steps.append((datetime.fromisoformat(state["retryAt"]) - NOW).total_seconds() if retrying else state["phase"])
    return steps


@pytest.mark.parametrize(
    ("fields", "verdicts", "steps"),
    [
        ({}, [FAILED], ["Failed"]),
        ({"retries": 2}, [FAILED] * 3, [30, 30, "Failed"]),
        ({"retries": 2}, [FAILED, Verdict("Succeeded")], [30, "Succeeded"]),
        ({"retries": 2}, [Verdict("Skipped")], ["Skipped"]),
        ({"retries": 2}, [Verdict("Cancelled")], ["Cancelled"]),
        ({"retries": 2}, [Verdict("Failed", final=True)], ["Failed"]),
        ({"retries": 4, "retryBackoff": 2, "maxRetryDelay": 100}, [FAILED] * 4, [30, 60, 100, 100]),
        ({"retries": 2, "retryBackoff": 2, "retryDelay": "2h"}, [FAILED] * 2, [7200, 7200]),
        ({}, [DISRUPTED], ["Failed"]),
        ({"retries": 1}, [DISRUPTED, FAILED, DISRUPTED, FAILED], [0, 30, 0, "Failed"]),
        ({"retries": 1, "retryOnDisruption": False}, [DISRUPTED], ["Failed"]),
        ({"retryOnDisruption": True}, [DISRUPTED] * 6, [0] * 5 + ["Failed"]),
        ({}, [LOST, LOST, LOST, FAILED], [0, 1, 3, "Failed"]),
    ],
)
def test_what_follows_a_verdict(fields, verdicts, steps):
    assert follow(verdicts, **fields) == steps


def test_delays_stay_bounded_however_many_attempts_there_are():
    assert follow([FAILED] * 400, retries=400, retryBackoff=100)[-1] == 3600
    assert follow([LOST] * 400)[-1] == 300


@pytest.mark.parametrize("output", [0, False, "", [], {}])
def test_an_empty_output_is_still_an_output(output):
    assert settle({"attempt": 1}, Verdict("Succeeded", output=output), Settings(), NOW)["output"] == output


def test_a_success_shows_nothing_of_the_failure_before_it():
    state = {"phase": "Running", "attempt": 2, "reason": "Error", "message": "exit code 1", "exitCode": 1}
    assert not settle(state, Verdict("Succeeded"), Settings(), NOW).keys() & {"reason", "message", "exitCode"}


def test_a_long_message_keeps_its_cause_and_its_end():
    clipped = clip(f"cause{'x' * 1000}end", 100)
    assert (clipped[:5], clipped[-3:], len(clipped), "…" in clipped) == ("cause", "end", 100, True)
    assert clip("x" * 100, 100) == "x" * 100
