"""A SubDAG, which only Airflow 2 has."""

from datetime import UTC, datetime

from airflow import DAG
from airflow.operators.python import PythonOperator
from airflow.operators.subdag import SubDagOperator

START = datetime(2024, 1, 1, tzinfo=UTC)

with DAG("outer", start_date=START, schedule="@daily"):
    inner = DAG("outer.inner", start_date=START, schedule="@hourly")
    PythonOperator(task_id="until", python_callable=lambda data_interval_end: str(data_interval_end), dag=inner)
    SubDagOperator(task_id="inner", subdag=inner)
