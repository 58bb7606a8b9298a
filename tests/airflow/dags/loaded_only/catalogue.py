"""Operators and settings that need a cluster or a server, so are converted but not run."""

from datetime import UTC, datetime, time, timedelta

from airflow import DAG
from airflow.operators.bash import BashOperator
from airflow.operators.latest_only import LatestOnlyOperator
from airflow.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.providers.amazon.aws.sensors.s3 import S3KeySensor
from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator
from airflow.providers.cncf.kubernetes.secret import Secret
from airflow.providers.common.compat.sdk import Asset, Param
from airflow.providers.common.sql.sensors.sql import SqlSensor
from airflow.providers.http.sensors.http import HttpSensor
from airflow.sensors.date_time import DateTimeSensor
from airflow.sensors.external_task import ExternalTaskSensor
from airflow.sensors.time_sensor import TimeSensor
from airflow.utils.task_group import TaskGroup
from kubernetes.client import models as k8s

START = datetime(2024, 1, 1, tzinfo=UTC)


class Tagged(BashOperator):
    """Only its constructor is its own, so it is still a BashOperator."""

    def __init__(self, *, tag, **rest):
        super().__init__(bash_command=f"echo {tag}", **rest)


with DAG(
    "settings",
    description="All the settings",
    schedule="@hourly",
    start_date=START,
    tags=["b", "a"],
    max_active_runs=2,
    dagrun_timeout=timedelta(hours=2),
    params={"region": Param("eu", type="string", enum=["eu", "us"])},
    default_args={"owner": "data", "email": "a@example.com, b@example.com", "retries": 2},
):
    with TaskGroup("outer"), TaskGroup("inner"):
        first = Tagged(
            tag="x", task_id="first", pool="Big_DB", pool_slots=2, depends_on_past=True, email_on_retry=False
        )
    last = Tagged(tag="y", task_id="last", execution_timeout=timedelta(minutes=5))
    last.retries = 0
    first >> last

with DAG("pod", schedule=None):
    KubernetesPodOperator(
        task_id="pod",
        name="pod",
        image="example/job:{{ ds_nodash }}",
        cmds=["job"],
        arguments=["--day", "{{ ds }}"],
        env_vars={"MODE": "full"},
        secrets=[Secret("env", "TOKEN", "api", "token"), Secret("volume", "/keys", "keys")],
        container_resources=k8s.V1ResourceRequirements(limits={"memory": "1Gi"}),
        node_selector={"disk": "ssd"},
        volumes=[k8s.V1Volume(name="scratch", empty_dir=k8s.V1EmptyDirVolumeSource())],
        volume_mounts=[k8s.V1VolumeMount(name="scratch", mount_path="/scratch")],
        service_account_name="jobs",
        skip_on_exit_code=7,
    )

with DAG("pods", schedule=None):
    KubernetesPodOperator(task_id="usual", image="job:1")
    KubernetesPodOperator(task_id="returns", image="job:1", do_xcom_push=True)
    KubernetesPodOperator(task_id="composer", image="job:1", config_file="/home/airflow/composer_kube_config")
    KubernetesPodOperator(task_id="by_connection", image="job:1", kubernetes_conn_id="gpus")
    KubernetesPodOperator(task_id="by_file", image="job:1", config_file="/keys/gpus")
    KubernetesPodOperator(task_id="outside", image="job:1", in_cluster=False)

with DAG("sensors", schedule=None):
    S3KeySensor(task_id="s3", bucket_name="lake", bucket_key="{{ ds }}/_SUCCESS", mode="reschedule", timeout=3600)
    HttpSensor(task_id="http", http_conn_id="Orders_API", endpoint="ready", request_params={"day": "{{ ds }}"})
    SqlSensor(task_id="sql", conn_id="warehouse", sql="SELECT 1 FROM loads WHERE day = %s", parameters=["{{ ds }}"])
    DateTimeSensor(task_id="moment", target_time="{{ ds }}T06:00:00+00:00")
    TimeSensor(task_id="clock", target_time=time(6, 30))
    ExternalTaskSensor(
        task_id="group",
        external_dag_id="settings",
        external_task_group_id="outer.inner",
        execution_delta=timedelta(days=-6),
        failed_states=["failed"],
    )

with DAG("parent", schedule=None):
    LatestOnlyOperator(task_id="latest") >> TriggerDagRunOperator(
        task_id="start", trigger_dag_id="The_Child", conf={"day": "{{ ds }}", "limit": 5}, wait_for_completion=True
    )

with DAG("The_Child", schedule=Asset("a") & (Asset("b") | Asset("c")), start_date=START):
    BashOperator(task_id="conf", bash_command="echo {{ dag_run.conf.get('day', 'today') }} {{ var.value.bucket }}")
    BashOperator.partial(task_id="each", max_active_tis_per_dagrun=1).expand(bash_command=["echo 1", "echo 2"])
