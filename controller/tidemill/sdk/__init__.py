"""Workflows in Python. The objects only collect fields; the API's models and the engine check them."""

from tidemill.sdk import wait
from tidemill.sdk.actions import airflow, bash, call, command, join, python, run, shell, use
from tidemill.sdk.functions import task
from tidemill.sdk.graph import Group, Task, Workflow
from tidemill.sdk.resources import Dataset, Pool
from tidemill.sdk.values import BuildError

__all__ = [
    "BuildError",
    "Dataset",
    "Group",
    "Pool",
    "Task",
    "Workflow",
    "airflow",
    "bash",
    "call",
    "command",
    "join",
    "python",
    "run",
    "shell",
    "task",
    "use",
    "wait",
]
