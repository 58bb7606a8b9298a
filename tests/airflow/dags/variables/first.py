"""Its schedule and its command depend on a Variable that another module reads."""

from datetime import UTC, datetime

from airflow import DAG
from airflow.operators.bash import BashOperator
from settings import IS_PROD

with DAG("first", start_date=datetime(2024, 1, 1, tzinfo=UTC), schedule="@daily" if IS_PROD else None):
    BashOperator(task_id="load", bash_command=f"echo into {'warehouse' if IS_PROD else 'sandbox'}")
