"""The names that moved between Airflow 2 and 3."""

import airflow

IS_AIRFLOW_3 = airflow.__version__.startswith("3.")

if IS_AIRFLOW_3:
    from airflow.providers.standard.operators.bash import BashOperator
    from airflow.providers.standard.operators.empty import EmptyOperator
    from airflow.providers.standard.sensors.date_time import DateTimeSensorAsync
    from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
    from airflow.sdk import DAG, BaseOperator, Param, PokeReturnValue, Variable, get_current_context, task, task_group
    from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException
else:
    from airflow import DAG
    from airflow.decorators import task, task_group
    from airflow.exceptions import AirflowFailException, AirflowSkipException
    from airflow.models import BaseOperator, Param, Variable
    from airflow.operators.bash import BashOperator
    from airflow.operators.empty import EmptyOperator
    from airflow.operators.python import get_current_context
    from airflow.sensors.base import PokeReturnValue
    from airflow.sensors.date_time import DateTimeSensorAsync
    from airflow.sensors.external_task import ExternalTaskSensor

__all__ = [
    "DAG",
    "AirflowFailException",
    "AirflowSkipException",
    "BaseOperator",
    "BashOperator",
    "DateTimeSensorAsync",
    "EmptyOperator",
    "ExternalTaskSensor",
    "Param",
    "PokeReturnValue",
    "Variable",
    "get_current_context",
    "task",
    "task_group",
]
