"""What follows from a verdict: the task's result, or another attempt and the delay before it."""

from datetime import datetime, timedelta

from tidemill.api.limits import MAX_DISRUPTIONS
from tidemill.api.reasons import Reason
from tidemill.api.task import Settings
from tidemill.api.task_status import TaskPhase, TaskStatus
from tidemill.api.times import format_time
from tidemill.engine.common.status import clip
from tidemill.engine.jobs.verdict import Verdict, in_phase

_LONGEST_REPLACEMENT_DELAY = 300


def settle(status: TaskStatus, verdict: Verdict, settings: Settings, now: datetime) -> TaskStatus:
    """The status after a verdict: finished, or waiting for the next attempt."""
    phase: TaskPhase = "Failed" if verdict.outcome in ("Disrupted", "Lost") else verdict.outcome
    settled = in_phase(status, phase, verdict.cause)
    if verdict.exit_code is not None:
        settled["exitCode"] = verdict.exit_code
    if verdict.output is not None:
        settled["output"] = verdict.output
    if verdict.output_text:
        settled["outputText"] = verdict.output_text
    pod_started = verdict.started_at and format_time(verdict.started_at)
    if started := status.get("waitingSince") or status.get("startedAt") or pod_started:
        settled["startedAt"] = started
    # A sensor's start is by the operator's clock, which may be ahead of the node's.
    settled["finishedAt"] = format_time(now if "waitingSince" in status else verdict.ended_at(now))

    if verdict.reason == Reason.OOM_KILLED and settings.on_out_of_memory:
        settled["outOfMemory"] = status.get("outOfMemory", 0) + 1
    failures, disruptions = status.get("failures", 0), status.get("disruptions", 0)
    if verdict.outcome == "Lost":
        settled["losses"] = status.get("losses", 0) + 1
        delay = replacement_delay(settled["losses"])
    elif verdict.outcome == "Disrupted" and repeats_disrupted(settings) and disruptions < MAX_DISRUPTIONS:
        settled["disruptions"], delay = disruptions + 1, timedelta()
    elif verdict.outcome == "Failed" and not verdict.final and failures < settings.retries:
        settled["failures"], delay = failures + 1, retry_delay(settings, failures)
    else:
        if verdict.outcome == "Disrupted":
            repeated = f"it was repeated {disruptions} times"
            cure = repeated if disruptions else "set retryOnDisruption if it is safe to repeat"
            cause, newline, log = verdict.message.partition("\n")
            settled["message"] = clip(f"{cause} ({cure}){newline}{log}")
        settled.pop("waitingSince", None)
        return settled
    settled["phase"], settled["retryAt"] = "Retrying", format_time(now + delay)
    return settled


def replacement_delay(losses: int) -> timedelta:
    """A node that turns every pod away must not cause a storm of Jobs."""
    return timedelta(seconds=min(2 ** min(losses - 1, 10) - 1, _LONGEST_REPLACEMENT_DELAY))


def retry_delay(settings: Settings, earlier_failures: int) -> timedelta:
    """`retryDelay`, times `retryBackoff` for each earlier failure, up to `maxRetryDelay`."""
    grown = settings.retry_delay.total_seconds() * settings.retry_backoff ** min(earlier_failures, 100)
    return timedelta(seconds=round(min(grown, max(settings.max_retry_delay, settings.retry_delay).total_seconds()), 3))


def repeats_disrupted(settings: Settings) -> bool:
    return settings.retries > 0 if settings.retry_on_disruption is None else settings.retry_on_disruption
