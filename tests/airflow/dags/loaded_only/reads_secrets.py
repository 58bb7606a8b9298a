"""Reads the environment while it loads."""

import os

from airflow import DAG
from airflow.operators.bash import BashOperator

with DAG("reads_environment", schedule=None):
    BashOperator(
        task_id="use",
        bash_command=f"login {os.getenv('SHOP_PASSWORD')} {os.environ.get('SHOP_REGION')}",
        env=os.environ.copy(),
        append_env=True,
    )

with DAG("misses_environment", schedule="@daily" if os.getenv("SHOP_STAGE") == "prod" else None):
    BashOperator(task_id="use", bash_command="true")
