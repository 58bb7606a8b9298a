"""Addresses of the shared UI's pages."""

from urllib.parse import urlencode


def run_link(ui: str, namespace: str, name: str, uid: str = "") -> str:
    """`uid` tells the run from a later one of its name."""
    return f"{ui}/runs/{namespace}/{name}" + (f"?uid={uid}" if uid else "")


def task_link(of_run: str, task: str, attempt: object = None) -> str:
    """It opens the task's log."""
    query = urlencode({"task": task} | ({"attempt": str(attempt)} if attempt else {}))
    return f"{of_run}{'&' if '?' in of_run else '?'}{query}"


def workflow_link(ui: str, namespace: str, name: str) -> str:
    return f"{ui}/workflows/{namespace}/{name}"
