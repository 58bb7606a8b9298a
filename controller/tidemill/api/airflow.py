"""The `airflow` action, which runs one task of a DAG file with the team's own Airflow."""

from typing import Annotated, Literal

from pydantic import Field

from tidemill.api.base import DROP_NULLS, Line, Model, ObjectName, Short
from tidemill.api.limits import MAX_TASKS

CallbackEvent = Literal["success", "failure", "retry", "skipped"]
VARIABLES_SECRET, CONNECTIONS_SECRET = "airflow-variables", "airflow-connections"
VARIABLES_KEY, CONNECTIONS_KEY = "variables.json", "connections.json"


class _InDag(Model):
    file: Annotated[Line, Field(min_length=1)] | None = None
    """The DAG file: a path in the project's code, or an absolute one in the image."""
    dag: Short | None = None
    """The `dag_id`."""


class AirflowTask(_InDag):
    task: Short | None = None
    """The `task_id`, with its groups, such as `extract.load`. Unset, it is the task's name."""
    external_dates: bool = False
    """Do not run the task, which is an `ExternalTaskSensor`. Output the dates that its `execution_date_fn` gives."""


class AirflowDag(_InDag):
    dags_folder: Line | None = None
    """The folder that DAG files import their modules from."""
    plugins_folder: Line | None = None
    """The folder of Airflow plugins."""
    variables: ObjectName = VARIABLES_SECRET
    """The Secret whose key `variables.json` holds Airflow's Variables. Unless this is set, it may be missing."""
    connections: ObjectName = CONNECTIONS_SECRET
    """The Secret whose key `connections.json` holds Airflow's connections. Unless this is set, it may be missing."""
    task_ids: Annotated[dict[str, Short], Field(max_length=MAX_TASKS), DROP_NULLS] | None = None
    """The `task_id` of each task that has another action than `airflow`, where that differs from its name."""
    callbacks: Annotated[list[Literal["success", "failure"]], Field(max_length=2)] | None = None
    """The DAG's own callbacks. Each runs in a pod once a run has ended that way."""

    def id_of(self, name: str, action: AirflowTask | None) -> str:
        """The `task_id` of the task with this name, whose `airflow` action that is."""
        return (action and action.task) or (self.task_ids or {}).get(name, name)
