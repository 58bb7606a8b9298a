"""XComs of every shape, between tasks of every kind."""

from datetime import UTC, datetime
from decimal import Decimal

from shop.compat import BashOperator, Variable, get_current_context, task


def add_tasks():
    word = BashOperator(task_id="word", bash_command="echo 42")

    @task(multiple_outputs=True)
    def produce(ti=None):
        ti.xcom_push(key="large", value=["x" * 100] * 4000)
        ti.xcom_push(key="secret", value=f"Bearer {Variable.get('api_key')}")
        ti.xcom_push(key="odd key/é", value=None)
        return {"when": datetime(2024, 3, 1, tzinfo=UTC), "price": Decimal("1.10"), "pair": (1, "é"), "ratio": 1.5}

    @task
    def consume(when, price, pair, ratio, word):
        pull = get_current_context()["ti"].xcom_pull
        return {
            "typed": [when.isoformat(), repr(price), repr(pair), repr(ratio), repr(word)],
            "large": len(pull(task_ids="produce", key="large")),
            "secret": len(pull(task_ids="produce", key="secret")),
            "absent": repr(pull(task_ids="produce", key="absent", default="default")),
            "no task": repr(pull(task_ids="nowhere")),
            "of any task": repr(pull(key="ratio")),
            "several": [repr(each) for each in pull(task_ids=["word", "produce"], key="ratio")],
        }

    @task.virtualenv(expect_airflow=False)
    def apart(ratio, ds=None):
        import sys

        return [ratio, ds, sys.prefix != sys.base_prefix]

    @task.bash
    def script(ratio):
        return f"echo {ratio} {{{{ ds }}}}"

    made = produce()
    script(made["ratio"])
    consume(made["when"], made["price"], made["pair"], made["ratio"], word.output)
    apart(made["ratio"])
