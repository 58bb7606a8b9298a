"""Notifications: stored whole with the decision that causes them, then sent by Jobs."""

from collections import ChainMap, Counter
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from functools import partial
from typing import Any, NamedTuple, cast

from tidemill.api import names
from tidemill.api.base import Json
from tidemill.api.limits import MAX_MESSAGE_LENGTH, MAX_MESSAGES_PER_EVENT, MAX_NOTIFICATION_STEPS, MAX_TASK_MESSAGES
from tidemill.api.notify import TEMPLATE_NAMES, Notification, NotifyRule, Occasion
from tidemill.api.reasons import Reason
from tidemill.api.run import FINISHED
from tidemill.api.task import Settings
from tidemill.api.task_status import TaskStatus
from tidemill.api.times import parse_time
from tidemill.engine import template
from tidemill.engine.cluster.decision import Effects, MetricSample
from tidemill.engine.cluster.stored import Stored
from tidemill.engine.cluster.view import Pass
from tidemill.engine.common import metering
from tidemill.engine.common.status import clip, without
from tidemill.engine.common.ui_links import task_link
from tidemill.engine.common.value_fields import OUTPUT_FIELDS
from tidemill.engine.jobs.attempt import ACTIVE, Attempt
from tidemill.engine.jobs.manifest import JobKey, helper_manifest
from tidemill.engine.jobs.retries import settle
from tidemill.engine.jobs.verdict import Verdict, next_attempt
from tidemill.engine.plan.params import as_json
from tidemill.engine.plan.plan import Plan
from tidemill.engine.template import Launch
from tidemill.protocol import HELPER, NOTIFICATION_VARIABLE, SENT_TO

_ABOUT_TASKS = {"TaskRetrying", "TaskFailed"}
_WORDS: dict[Occasion, tuple[str, str]] = {
    "TaskRetrying": ("failed and will be retried", "warning"),
    "TaskFailed": ("failed", "failure"),
    "RunFailed": ("failed", "failure"),
    "RunSucceeded": ("succeeded", "success"),
    "RunLate": ("is late", "warning"),
    "EventsDropped": ("were dropped", "failure"),
}
# Two minutes of retries tell a broken connection from a hiccup.
_ATTEMPTS_BEFORE_ALERT = 4
SENDING = Settings.model_construct(
    retries=5,
    retry_delay=timedelta(seconds=10),
    retry_backoff=3,
    timeout=timedelta(minutes=3),
    start_timeout=timedelta(minutes=10),
)


class NotificationEvent(NamedTuple):
    event: Occasion
    identity: object
    """What tells this event from other such events of the same task or run."""
    cause: str = ""
    task: str = ""


def report_drop(count: int, cause: str, effects: Effects) -> NotificationEvent:
    effects.warn("EventsDropped", cause)
    effects.samples.append(MetricSample("events_dropped", count))
    return NotificationEvent("EventsDropped", (effects.now, cause), cause)


def compose(
    owner: Stored[Any],
    plan: Plan,
    notification_events: Iterable[NotificationEvent],
    earlier: list[Notification],
    context: template.Context,
    url: str = "",
) -> list[Notification]:
    """The owner's notifications, with one more for each rule that one of the events meets. `url` is its page."""
    rules, entries = plan.spec.notify or [], {entry["id"]: entry for entry in earlier}
    kinds = sum(len(_ABOUT_TASKS.intersection(rule.events)) for rule in rules)
    most = max(1, min(MAX_MESSAGES_PER_EVENT, MAX_TASK_MESSAGES // (kinds or 1)))
    told = Counter(identity.partition("-")[0] for identity in entries)
    for notification_event in notification_events:
        event, task = notification_event.event, notification_event.task
        for index, rule in enumerate(rules):
            kind = names.digest(index, event)[:6]
            if not _asks_for(rule, event) or (
                event in _ABOUT_TASKS and (told[kind] >= most or _ignores(rule, task, plan))
            ):
                continue
            identity = f"{kind}-{names.digest(task, notification_event.identity)}"
            if identity in entries:
                continue
            told[kind] += 1
            written = _written(owner, plan, rule, notification_event, context, _link(url, notification_event, plan))
            entry = entries[identity] = {"id": identity, **written}
            if event in _ABOUT_TASKS and told[kind] == most:
                entry["body"] += f"\n\nThis run has reached its limit of {most} {event} messages, and sends no more."
    return list(entries.values())


def _asks_for(rule: NotifyRule, event: Occasion) -> bool:
    """A dropped event is a run that will never come, so whoever hears of failed or late runs hears of it too."""
    return event in rule.events or (event == "EventsDropped" and not {"RunFailed", "RunLate"}.isdisjoint(rule.events))


def _ignores(rule: NotifyRule, task: str, plan: Plan) -> bool:
    return bool(rule.tasks) and not any(task in plan.members(name) for name in rule.tasks or ())


def _link(url: str, notification_event: NotificationEvent, plan: Plan) -> str:
    """To the log of the attempt that failed, which after a retry is not the task's last."""
    event, identity, _, task = notification_event
    if not url or task not in plan.tasks:
        return url
    return task_link(url, task, identity if event == "TaskRetrying" and not plan.tasks[task].is_mapped else None)


def _written(
    owner: Stored[Any],
    plan: Plan,
    rule: NotifyRule,
    notification_event: NotificationEvent,
    context: template.Context,
    url: str,
) -> Notification:
    event, _, cause, task = notification_event
    workflow, run = (owner.spec["workflow"], owner.name) if "workflow" in owner.spec else (owner.name, "")
    subject = f"task {task}" if event in _ABOUT_TASKS else "dataset events" if event == "EventsDropped" else "the run"
    if event in ("RunLate", "EventsDropped"):
        command = f"why {run or f'workflow/{workflow}'}"
    else:
        command = f"logs {run} {task}" if task in plan.tasks and plan.tasks[task].has_pod else f"status {run}"
    facts = {
        "Workflow": f"{owner.namespace}/{workflow}",
        "Run": run,
        "Date": context.get("ds"),
        "Task": task,
        "Cause": cause,
    }
    body = "".join(f"{name}: {value}\n" for name, value in facts.items() if value)
    body += f"\n{url}" if url else ""
    body += f"\ntidemill {command} -n {owner.namespace}"
    if rule.message:
        own = dict(zip(TEMPLATE_NAMES, (event, workflow, run, task, cause), strict=True))
        try:
            # Services refuse an empty text.
            body = template.render_text(rule.message, ChainMap(own, cast(Json, context))).strip() or body
        except metering.Exhausted:
            body += f"\n\nThe workflow's own messages take more than {MAX_NOTIFICATION_STEPS:,} steps in all."
        except template.TemplateError as error:
            body += f"\n\nThe workflow's own message could not be used: {error}"
    return {
        "event": event,
        "connection": rule.connection,
        "to": rule.to or [],
        "title": f"{workflow}: {subject} {_WORDS[event][0]}",
        "body": clip(body, MAX_MESSAGE_LENGTH),
    }


def is_pending(entry: Notification) -> bool:
    return entry.get("delivery", {}).get("phase") not in FINISHED


class Delivery(NamedTuple):
    """How one notification is carried out: by a Job, and by another for each retry."""

    key: JobKey
    """Of each Job, but for its attempt."""
    settings: Settings
    manifest: Callable[[JobKey], Json]
    action: str
    """What is done, in words that follow "could not"."""
    unbuildable: Reason
    """The reason if `manifest` raises `TemplateError`."""
    judged: Callable[[Verdict, str], Verdict] = lambda verdict, _: verdict
    """The verdict, from that on the container and the Job's name."""


def send(this: Pass[Any], entries: Iterable[Notification]) -> Iterator[Notification]:
    """Moves each text on. `engine/run/callbacks.py` does so for callbacks."""
    for entry in entries:
        if is_pending(entry) and "callback" not in entry:
            key, manifest = JobKey(this.stored, f"notify-{entry['id']}", 0), partial(_manifest, this, entry)
            action = f'send "{entry["title"]}" through {entry["connection"]}'
            delivery = Delivery(key, SENDING, manifest, action, Reason.NO_HELPER_IMAGE)
            entry = {**entry, "delivery": deliver(this, delivery, entry.get("delivery", {}))}
            _, found, places = entry["delivery"].get("message", "").rpartition(SENT_TO)
            if found:
                entry["sentTo"] = places.partition("\n")[0]
        yield entry if is_pending(entry) else without(entry, ("body",))


def _manifest(this: Pass[Any], entry: Notification, key: JobKey) -> Json:
    payload = {"title": entry["title"], "body": entry["body"], "to": entry["to"], "type": _WORDS[entry["event"]][1]}
    if "sentTo" in entry:
        payload["sentTo"] = entry["sentTo"]
    launch = Launch([*HELPER, "notify"], [], {NOTIFICATION_VARIABLE: template.escape(as_json(payload))})
    # Without the Secret the pod fails at once and says so, where it would otherwise wait out its startTimeout.
    secret_ref = {"name": entry["connection"], "optional": True}
    return helper_manifest(key, SENDING, launch, secret_ref, {}, this.view.installation)


def deliver(this: Pass[Any], delivery: Delivery, status: TaskStatus) -> TaskStatus:
    """The next status of a delivery that has not finished."""
    owner, _, view, effects = this
    if is_new := status.get("phase") not in ACTIVE:
        if "retryAt" in status and not effects.reached(parse_time(status["retryAt"])):
            return status
        status = {**next_attempt(status, "Starting"), "startingSince": effects.timestamp}
    key = delivery.key._replace(attempt=status["attempt"])
    try:
        seen, manifest = view.observed_attempt(owner, key.name, status.get("jobUID")), partial(delivery.manifest, key)
        step = Attempt(status, key.name, seen, delivery.settings, manifest, effects, is_new).follow()
    except template.TemplateError as error:
        step = Verdict("Failed", delivery.unbuildable, str(error), final=True)
    if not isinstance(step, Verdict):
        return step
    settled = without(settle(status, delivery.judged(step, key.name), delivery.settings, effects.now), OUTPUT_FIELDS)
    effects.samples.append(MetricSample("notifications", label=settled["phase"]))
    if settled["phase"] != "Succeeded":
        settled["message"] = clip(settled.get("message", ""), 600)
        then = "it will be retried" if settled["phase"] == "Retrying" else "giving up"
        effects.warn("NotificationFailed", f"could not {delivery.action}, {then}: {settled['message']}")
        if settled["phase"] == "Failed" or settled["attempt"] >= _ATTEMPTS_BEFORE_ALERT:
            effects.samples.append(MetricSample("notification_failing"))
    return settled
