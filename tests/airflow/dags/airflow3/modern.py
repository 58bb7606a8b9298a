"""DAGs in the style of Airflow 3."""

import os
from datetime import UTC, datetime, timedelta

from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
from airflow.providers.standard.sensors.filesystem import FileSensor
from airflow.providers.standard.sensors.time_delta import TimeDeltaSensor
from airflow.sdk import DAG, Asset, Param, chain

START = datetime(2024, 1, 1, tzinfo=UTC)
ORDERS = Asset("s3://lake/orders")
DEFAULTS = {"owner": "data", "retries": 1, "retry_delay": timedelta(seconds=1)}

with DAG(
    "Bash_Chain",
    default_args=DEFAULTS,
    start_date=START,
    schedule="@daily",
    params={"table": Param("eu", type="string")},
):
    chain(
        BashOperator(task_id="extract.orders", bash_command="echo {{ ds }} {{ data_interval_start | ts }}"),
        BashOperator(task_id="lenient", bash_command="false; false | true; echo {{ ts }}"),
        BashOperator(task_id="second_try", bash_command="test $AIRFLOW_CTX_TRY_NUMBER = 2"),
        BashOperator(task_id="skip", bash_command="echo {{ macros.ds_add(ds, 1) }}; exit 99"),
        BashOperator(task_id="never", bash_command="exit 1"),
    )

with DAG("producer"):
    BashOperator(task_id="write", bash_command="echo {{ dag.dag_id }} {{ ds }}", outlets=[ORDERS])

with DAG("consumer", schedule=ORDERS):
    BashOperator(task_id="read", bash_command="echo {{ task.task_id }}")

with DAG("files"):
    for name, path in (("found", "arrive[d]"), ("missing", "{{ ds }}.csv")):
        path = f"{os.environ['SHOP_INCOMING']}/{path}"
        sensor = FileSensor(task_id=name, filepath=path, mode="reschedule", poke_interval=1, timeout=1, soft_fail=True)
        sensor >> BashOperator(task_id=f"after_{name}", bash_command="echo {{ ts_nodash }}")

with DAG("follower", start_date=START, schedule="@daily"):
    sensor = ExternalTaskSensor(
        task_id="await", external_dag_id="Bash_Chain", external_task_id="extract.orders", poke_interval=1, timeout=5
    )
    sensor >> BashOperator(task_id="report", bash_command="echo {{ data_interval_end | ds }}")

with DAG("around_a_wait", start_date=START, schedule="@daily"):
    wait = TimeDeltaSensor(task_id="wait", delta=timedelta(hours=1))
    wait >> BashOperator(task_id="after", bash_command="echo {{ data_interval_end | ts }}")
