"""Puts Variables and a connection wherever a workflow has room for text."""

from airflow import DAG
from airflow.hooks.base import BaseHook
from airflow.models import Variable
from airflow.operators.bash import BashOperator
from airflow.operators.trigger_dagrun import TriggerDagRunOperator

TOKEN = Variable.get("keys", deserialize_json=True)["token"]

with DAG("leaky", schedule=None, description=f"uses {TOKEN}", params={"token": TOKEN, "rows": 5}):
    password = BaseHook.get_connection("shop").password
    BashOperator(task_id="login", bash_command=f"login {password[::-1]}", email=Variable.get("alerts"))
    BashOperator(task_id="fall_back", bash_command=Variable.get("absent", "true"))

with DAG("passes_on", schedule=None):
    TriggerDagRunOperator(task_id="start", trigger_dag_id="leaky", conf={"token": TOKEN})
