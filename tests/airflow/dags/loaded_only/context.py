"""DAGs that wait for each other. `airflow dags test` cannot wait for a child, so only Tidemill runs these."""

from datetime import timedelta

from airflow import DAG
from airflow.operators.bash import BashOperator
from airflow.operators.empty import EmptyOperator
from airflow.operators.latest_only import LatestOnlyOperator
from airflow.operators.python import PythonOperator
from airflow.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sensors.external_task import ExternalTaskSensor

with DAG("caller", schedule=None):
    word = BashOperator(task_id="word", bash_command="echo noise; echo 1.10")
    conf = {"sent": "it's {{ ds }}", "word": word.output}
    call = TriggerDagRunOperator(task_id="call", trigger_dag_id="called", conf=conf, wait_for_completion=True)
    wait = ExternalTaskSensor(
        task_id="wait",
        external_dag_id="called",
        external_task_ids=["describe", "end"],
        execution_date_fn=lambda date, **context: [date - timedelta(days=context["params"]["back"])],
        params={"back": 0},
    )
    LatestOnlyOperator(task_id="latest") >> call >> wait

with DAG("called", schedule=None):
    PythonOperator(task_id="describe", python_callable=lambda dag_run: dag_run.conf) >> EmptyOperator(task_id="end")
