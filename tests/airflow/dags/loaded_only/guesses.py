"""Has a default for a Variable, and goes on when a query fails."""

from contextlib import suppress

from airflow import DAG, settings
from airflow.models import Variable
from airflow.operators.bash import BashOperator

with DAG("guesses", schedule=None):
    BashOperator(task_id="use", bash_command=f"login {Variable.get('password', 'none')}")

with suppress(Exception):
    settings.engine.connect()
