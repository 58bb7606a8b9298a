"""What the DAGs share. Each leaves a trace on a server, which the tests compare."""

import json
from datetime import datetime

START = datetime.fromisoformat("2024-01-01T00:00:00+00:00")


def tell(**facts):
    from airflow.providers.http.hooks.http import HttpHook

    print("telling of", facts["event"])
    HttpHook("POST", "web").run("/told", data=json.dumps(facts, sort_keys=True))


def alert(event):
    def callback(context):
        ti, error = context["ti"], context.get("exception")
        state = getattr(ti.state, "value", ti.state)
        tell(event=event, task=ti.task_id, state=state, attempt=ti.try_number, error=error and type(error).__name__)

    return callback


def task_alerts():
    return {f"on_{event}_callback": alert(event) for event in ("success", "failure", "retry", "skipped")}


def dag_alert(event):
    return lambda context: tell(event=event, dag=context["dag"].dag_id, reason=context["reason"], ds=context["ds"])


def count(name):
    """1 for the first call with this name, then 2, and so on."""
    from airflow.providers.postgres.hooks.postgres import PostgresHook

    statement = "INSERT INTO counts VALUES (%s, 1) ON CONFLICT (name) DO UPDATE SET n = counts.n + 1 RETURNING n"
    return PostgresHook("warehouse").run(statement, parameters=[name], handler=lambda cursor: cursor.fetchone()[0])
