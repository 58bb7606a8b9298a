"""What tasks do behind a call."""

from pathlib import Path

from airflow.models import DagRun
from airflow.providers.http.hooks.http import HttpHook

EXPORT = Path("/tmp") / "export.csv"


def ping():
    return HttpHook("GET", "web").run("ping").text


def queued():
    return len(DagRun.find(state="queued"))
