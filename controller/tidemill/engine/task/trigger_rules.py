"""Trigger rules. Each depends only on which results occur upstream, never on how many."""

from typing import Literal

from tidemill.api.task import TriggerRule

Ruling = Literal["run", "wait", "Skipped", "UpstreamFailed"]

# A set of results is a bit mask, so that a group or a `forEach` of any size is one integer.
SUCCEEDED, SKIPPED, FAILED, UPSTREAM_FAILED, UNFINISHED = (1 << bit for bit in range(5))
ANY_FAILURE = FAILED | UPSTREAM_FAILED
_RESULTS = {
    "Succeeded": SUCCEEDED,
    "Skipped": SKIPPED,
    "Failed": FAILED,
    "Cancelled": FAILED,
    "UpstreamFailed": UPSTREAM_FAILED,
}

# For each rule: the first line whose results occur upstream decides, and otherwise the last word does.
_RULES: dict[TriggerRule, tuple[list[tuple[int, Ruling]], Ruling]] = {
    "all_success": ([(ANY_FAILURE, "UpstreamFailed"), (SKIPPED, "Skipped"), (UNFINISHED, "wait")], "run"),
    "all_failed": ([(SUCCEEDED | SKIPPED, "Skipped"), (UNFINISHED, "wait")], "run"),
    "all_done": ([(UNFINISHED, "wait")], "run"),
    "all_done_min_one_success": ([(SKIPPED, "Skipped"), (UNFINISHED, "wait"), (SUCCEEDED, "run")], "UpstreamFailed"),
    "all_skipped": ([(SUCCEEDED | ANY_FAILURE, "Skipped"), (UNFINISHED, "wait")], "run"),
    "one_success": ([(SUCCEEDED, "run"), (UNFINISHED, "wait"), (ANY_FAILURE, "UpstreamFailed")], "Skipped"),
    "one_failed": ([(ANY_FAILURE, "run"), (UNFINISHED, "wait")], "Skipped"),
    "one_done": ([(SUCCEEDED | FAILED, "run"), (UNFINISHED, "wait")], "Skipped"),
    "none_failed": ([(ANY_FAILURE, "UpstreamFailed"), (UNFINISHED, "wait")], "run"),
    "none_failed_min_one_success": (
        [(ANY_FAILURE, "UpstreamFailed"), (UNFINISHED, "wait"), (SUCCEEDED, "run")],
        "Skipped",
    ),
    "none_skipped": ([(SKIPPED, "Skipped"), (UNFINISHED, "wait")], "run"),
    "always": ([], "run"),
}


def result_of(phase: str | None) -> int:
    return _RESULTS.get(phase or "", UNFINISHED)


def rule_on(rule: TriggerRule, upstream: int) -> Ruling:
    if not upstream:
        return "run"
    lines, otherwise = _RULES[rule]
    for results, ruling in lines:
        if upstream & results:
            return ruling
    return otherwise
