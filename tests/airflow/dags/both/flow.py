"""Control flow and XComs, in spellings that Airflow 2 and 3 share."""

import json

from airflow import DAG
from airflow.decorators import task
from airflow.exceptions import AirflowSkipException
from airflow.operators.bash import BashOperator
from airflow.operators.empty import EmptyOperator
from airflow.operators.python import BranchPythonOperator, ShortCircuitOperator
from airflow.utils.task_group import TaskGroup

with DAG("branching", schedule=None):
    branch = BranchPythonOperator(task_id="choose", python_callable=lambda: "left.first")
    with TaskGroup("left") as left:
        EmptyOperator(task_id="first")
    meet = EmptyOperator(task_id="meet", trigger_rule="none_failed_min_one_success")
    branch >> [left, EmptyOperator(task_id="right", trigger_rule="all_done")] >> meet
    branch >> meet
    gate = ShortCircuitOperator(task_id="gate", python_callable=lambda: 0)
    meet >> gate >> EmptyOperator(task_id="closed") >> EmptyOperator(task_id="far", trigger_rule="all_done")

with DAG("hidden_failure", schedule=None):
    create = BashOperator(task_id="create", bash_command="true")
    work = BashOperator(task_id="work", bash_command="exit 3")
    create >> work >> EmptyOperator(task_id="anyway", trigger_rule="all_done")
    work >> BashOperator(task_id="delete", bash_command="true").as_teardown(setups=create)

with DAG("values", schedule=None, params={"note": None}):

    @task
    def numbers():
        return [1, 2]

    @task
    def scaled(number, factor):
        return number * factor

    @task
    def gather(scaled, version, odd, day):
        return json.dumps([list(scaled), version, odd, day])

    @task
    def give_up():
        raise AirflowSkipException("nothing to do")

    @task
    def report():
        return {"ok": True, "note": None, "rows": [2.0, "a"]}

    @task
    def silent():
        pass

    @task
    def printed(text):
        return text

    [report(), silent()] >> printed(
        "{{ ti.xcom_pull('report') }} {{ ti.xcom_pull('report').ok }} {{ ti.xcom_pull('silent') }}"
        " {{ ti.xcom_pull('silent') | default('-') }} {{ params.note }} {{ 'a' ~ params.note }}"
    )

    @task
    def by_year():
        return {2024: 1}

    @task
    def described(value):
        return repr(value)

    @task
    def if_even(number):
        return None if number % 2 else number

    @task
    def listed(values):
        return list(values)

    listed(if_even.expand(number=[1, 2, 3]))
    described(by_year())
    version = BashOperator(task_id="version", bash_command="echo noise; echo 1.10")
    odd = BashOperator(task_id="odd", bash_command=r"""printf '%s\t"\\  \n' {{ ti.xcom_pull('version') }} >&2""")
    version >> odd
    gather(scaled.partial(factor=10).expand(number=numbers()), version.output, odd.output, None) >> give_up()
