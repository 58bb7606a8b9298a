"""Reads a Variable and the environment while it loads."""

import os

from airflow import DAG
from airflow.models import Variable
from airflow.operators.bash import BashOperator

with DAG("reads_secrets", schedule=None):
    BashOperator(
        task_id="use",
        bash_command=f"login {Variable.get('password')}",
        env={name: value for name, value in os.environ.items() if name.startswith(("AIRFLOW_CONN", "AIRFLOW_VAR"))},
    )

with DAG("reads_environment", schedule=None):
    BashOperator(
        task_id="use",
        bash_command=f"login {os.getenv('SHOP_PASSWORD')} {os.environ.get('SHOP_REGION')}",
        env={name: value for name, value in os.environ.copy().items() if name == "SHOP_URL"},
    )
