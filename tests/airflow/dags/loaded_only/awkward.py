"""DAGs with no exact native form, in a file that prints."""

import os
import sys
from pathlib import Path

from airflow import DAG
from airflow.operators.bash import BashOperator
from airflow.operators.empty import EmptyOperator
from airflow.operators.python import PythonOperator
from airflow.sensors.external_task import ExternalTaskSensor
from airflow.sensors.filesystem import FileSensor
from kubernetes.client import models as k8s
from other import helpers

print('{"not": "a manifest"')
os.write(1, b"\xff\xfe neither\n")
print("nor this", file=sys.stderr)


class Careful(BashOperator):
    def execute(self, context):
        return None


class Impatient(ExternalTaskSensor):
    def poke(self, context):
        return True


with DAG("falls_back", schedule=None, user_defined_macros={"ds": "mine"}):
    Careful(task_id="subclass", bash_command="true")
    PythonOperator(task_id="hook", python_callable=lambda: helpers.ping())
    PythonOperator(task_id="builtin", python_callable=print)
    BashOperator(task_id="connection", bash_command="echo {{ conn.db.password }}")
    BashOperator(task_id="own_macro", bash_command="echo {{ ds }}")
    BashOperator(task_id="unknown_macro", bash_command="echo {{ macros.uuid.uuid4() }}")
    BashOperator(task_id="own_file", bash_command=f"cat {Path(__file__).with_name('helpers.py')}")
    BashOperator(task_id="no.home", bash_command="env", env={"ONLY": "this"})
    BashOperator(task_id="is.plain", bash_command="true", email=[None])

with DAG("cannot_work", schedule=None):
    PythonOperator(task_id="database", python_callable=lambda: helpers.queued())
    Impatient(task_id="sensor", external_dag_id="falls_back")
    FileSensor(task_id="unmounted", filepath="/landing/{{ ds }}.csv")
    write = PythonOperator(task_id="write", python_callable=lambda: helpers.EXPORT.write_text("1"))
    write >> BashOperator(task_id="read", bash_command="cat /tmp/export.csv")

with DAG("alerts", schedule=None, on_failure_callback=print, default_args={"on_failure_callback": print}):
    BashOperator(task_id="task", bash_command="true") >> EmptyOperator(task_id="end")

with DAG("unmapped", schedule=None, max_consecutive_failed_dag_runs=3):
    BashOperator(task_id="task", bash_command="true", queue="gpu").run_as_user = "etl"

with DAG("limited", schedule=None):
    container = k8s.V1Container(name="base", image="big:1", resources={"limits": {"memory": "8Gi"}})
    override = {"pod_override": k8s.V1Pod(spec=k8s.V1PodSpec(containers=[container]))}
    BashOperator(task_id="one", bash_command="true", max_active_tis_per_dag=1, executor_config=override)

with DAG("odd", schedule=None):
    BashOperator(task_id="task", bash_command="true", pool="any").pool_slots = "two"

for name in ("same_name", "same-name"):
    with DAG(name, schedule=None):
        EmptyOperator(task_id="only")
