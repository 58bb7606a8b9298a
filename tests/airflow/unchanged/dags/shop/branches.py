"""Operators that skip other tasks."""

from airflow.providers.common.sql.operators.sql import BranchSQLOperator

from shop.compat import EmptyOperator, task


def add_tasks():
    names = ("left", "right", "yes", "no", "cut")
    left, right, yes, no, cut = (EmptyOperator(task_id=name) for name in names)
    joined = EmptyOperator(task_id="joined", trigger_rule="none_failed_min_one_success")
    always = EmptyOperator(task_id="always", trigger_rule="all_done")

    @task.branch
    def choose():
        return "left"

    @task.short_circuit
    def stop():
        return False

    ask = BranchSQLOperator(
        task_id="ask",
        conn_id="warehouse",
        sql="SELECT 1 > 2",
        follow_task_ids_if_true=["yes"],
        follow_task_ids_if_false=["no"],
    )
    choose() >> [left, right, joined]
    [left, right] >> joined >> ask >> [yes, no]
    stop() >> cut >> always
