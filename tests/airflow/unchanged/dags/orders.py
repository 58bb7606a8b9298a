"""Providers' operators and hooks against real servers, with the template context, macros, filters and SQL files."""

from airflow.providers.amazon.aws.operators.s3 import S3CreateObjectOperator
from airflow.providers.amazon.aws.sensors.s3 import S3KeySensor
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.http.operators.http import HttpOperator
from shop.common import START, alert, dag_alert, tell
from shop.compat import DAG, IS_AIRFLOW_3, Param, Variable, task

BUCKET = Variable.get("lake.bucket")
NAMES = ["ds", "ds_nodash", "ts", "ts_nodash", "ts_nodash_with_tz", "logical_date", "task_instance_key_str", "params"]
NAMES += ["data_interval_start", "data_interval_end", "prev_data_interval_end_success", "prev_start_date_success"]
NAMES += ["dag.dag_id", "task.task_id", "ti.try_number", "ti.max_tries", "ti.map_index", "dag_run.conf", "inlets"]
NAMES += ["macros.ds_add(ds, 7)", "var.value.env", "var.json.Limits.rows", "var.value.get('absent', 'none')"]
NAMES += ["conn.warehouse.login", "conn.lake.extra_dejson.region_name", "dag_run.logical_date.isoformat()"]
if not IS_AIRFLOW_3:
    NAMES += ["execution_date", "yesterday_ds", "tomorrow_ds_nodash", "expanded_ti_count", "test_mode"]

with DAG(
    "orders",
    schedule="@daily",
    start_date=START,
    catchup=False,
    params={"region": Param("eu", type="string")},
    user_defined_macros={"total": sum},
    user_defined_filters={"shout": str.upper},
    on_success_callback=dag_alert("dag succeeded"),
    on_failure_callback=dag_alert("dag failed"),
):
    fetch = HttpOperator(
        task_id="fetch",
        http_conn_id="web",
        method="GET",
        endpoint="/amounts",
        response_filter=lambda response: response.json(),
    )
    load = SQLExecuteQueryOperator(
        task_id="load",
        conn_id="warehouse",
        sql="sql/load.sql",
        on_execute_callback=lambda context: tell(event="execute", sql=context["task"].sql),
        on_success_callback=alert("success"),
    )
    export = S3CreateObjectOperator(
        task_id="export",
        aws_conn_id="lake",
        s3_bucket=BUCKET,
        s3_key="orders/{{ ds }}.txt",
        data="\n".join(f"{name} = {{{{ {name} }}}}" for name in NAMES),
    )
    exported = S3KeySensor(task_id="exported", aws_conn_id="lake", bucket_name=BUCKET, bucket_key="orders/{{ ds }}.txt")

    @task(multiple_outputs=True)
    def report(ti=None):
        from airflow.providers.postgres.hooks.postgres import PostgresHook

        hook = PostgresHook("warehouse")
        print("the password is", hook.get_connection("warehouse").password, "and the key", Variable.get("api_key"))
        print("the environment is", Variable.get("env"))
        ti.xcom_push("rows", hook.get_records("SELECT region, amount FROM orders"))
        return {"env": Variable.get("env"), "amounts": ti.xcom_pull(task_ids="fetch")}

    fetch >> [load, export]
    export >> exported
    [load, exported] >> report()
