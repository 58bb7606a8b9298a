"""Notifications: whom to tell about what."""

from typing import Annotated, Literal

from pydantic import Field
from typing_extensions import TypedDict

from tidemill.api.airflow import CallbackEvent
from tidemill.api.base import FREE_FORM, Line, Model, ObjectName, Short, documented
from tidemill.api.task_status import TaskStatus

Occasion = Literal["TaskRetrying", "TaskFailed", "RunFailed", "RunSucceeded", "RunLate", "EventsDropped"]


# Begins the ID of a callback, which its pod has in place of a task's name.
CALLBACK_PREFIX = "callback-"
TEMPLATE_NAMES = ("event", "workflow", "run", "task", "cause")


class NotifyRule(Model):
    events: Annotated[list[Occasion], Field(min_length=1, max_length=6)]
    """What to tell about. `RunFailed` and `RunLate` each include `EventsDropped`."""
    connection: ObjectName
    """A Secret whose key `URL` holds an Apprise URL: e-mail, Slack, Teams, PagerDuty, a webhook and more."""
    to: Annotated[list[Short], Field(max_length=100)] | None = None
    """Recipients, such as e-mail addresses or channels."""
    tasks: Annotated[list[Short], Field(max_length=1000)] | None = None
    """Limit the task events to these tasks and groups."""
    message: Line | None = None
    """The text to send instead. A template, which can also read `event`, `workflow`, `run`, `task` and `cause`."""


@documented
class Callback(TypedDict, total=False):
    event: CallbackEvent | Literal["kill"]
    """Which of Airflow's callbacks. `kill` is the `on_kill` of a deferred task's trigger."""
    task: str
    """The task that it is about. For the DAG's own, that is the task that failed, or the last one."""
    ofDag: bool
    """It is the DAG's own."""
    indexes: list[int]
    """The instances of the task that it has yet to be run for."""
    about: Annotated[TaskStatus, FREE_FORM]
    """How the attempt or the run ended, in the fields of a task's status."""


@documented
class Notification(TypedDict, total=False):
    id: str
    """Its identity, so that it is sent once."""
    event: Occasion
    """What it tells about."""
    connection: str
    """The Secret that says where it goes."""
    to: list[str]
    """Its recipients."""
    title: str
    """Its subject."""
    body: str
    """Its text, until it has been sent."""
    callback: Callback
    """The Airflow callback that is run in place of sending a text."""
    sentTo: str
    """The places of the connection's URLs that failed attempts have reached, which a retry leaves out."""
    delivery: Annotated[TaskStatus, FREE_FORM]
    """How sending it goes, in the fields of a task's status."""
