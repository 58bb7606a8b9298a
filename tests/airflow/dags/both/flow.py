"""Control flow and XComs, in spellings that Airflow 2 and 3 share."""

from airflow import DAG
from airflow.decorators import task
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

with DAG("values", schedule=None):

    @task
    def gather(ti):
        return [ti.xcom_pull(task_ids=name) for name in ("version", "odd")]

    version = BashOperator(task_id="version", bash_command="echo noise; echo 1.10")
    odd = BashOperator(task_id="odd", bash_command=r"""printf 'a\t"\\  \n' >&2""")
    version >> odd >> gather()
