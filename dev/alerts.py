"""The Prometheus alert rules. `make generate` writes them into the chart. Each has an entry in docs/monitoring.md."""

from dev.grafana import OWN_UI
from dev.shell import ROOT
from tidemill.api.base import Json
from tidemill.manifests.dumper import dump

FILE = ROOT / "helm/tidemill/files/alerts.yaml"
_WORKFLOW = "{{ $labels.namespace }}/{{ $labels.workflow }}"
_IN_NAMESPACE = "-n {{ $labels.namespace }}"
_WHY = "Run: tidemill why workflow/{{ $labels.workflow }} " + _IN_NAMESPACE
_NO_LEADER = 'ALERTS{alertname="TidemillNoLeader"}'
_PAGES = {
    "workflow": f"/workflows/{_WORKFLOW}",
    "dataset": "/datasets/{{ $labels.namespace }}/{{ $labels.dataset }}",
    "kind": "/?namespace={{ $labels.namespace }}",
}
# No series names a run, so the UI finds the one that is meant.
_RUNS = {"RunFailed": "failed", "RunLate": "late", "TaskStuckStarting": "starting"}


def _rule(
    name: str, expression: str, summary: str, description: str, wait: str = "", severity: str = "warning"
) -> Json:
    return {
        "alert": f"Tidemill{name}",
        "expr": expression,
        **({"for": wait} if wait else {}),
        "labels": {"severity": severity},
        "annotations": {
            "summary": summary,
            "description": description,
            "runbook": f"docs/monitoring.md#tidemill{name.lower()}",
        },
    }


def _firing(name: str, label: str) -> str:
    return f'max by (namespace, {label}) (ALERTS{{alertname="Tidemill{name}",alertstate="firing"}})'


def _of_object(
    name: str, condition: str, summary: str, description: str, wait: str = "", label: str = "workflow"
) -> Json:
    """An alert that goes on firing while the operator is down, since silence does not say that its cause has ended."""
    reported = "tidemill_dataset_fresh" if label == "dataset" else "tidemill_workflow_info"
    held = f"{_firing(name, label)}\n  and on () {_NO_LEADER} unless on (namespace) {reported}"
    rule = _rule(name, f"{condition}\nor {held}\n", summary, description, wait)
    rule["annotations"]["url"] = OWN_UI + _PAGES[label] + (f"/{_RUNS[name]}" if name in _RUNS else "")
    return rule


def _gauge(series: str, label: str = "workflow") -> str:
    """The window bridges the gap between two leaders, so that an alert neither resolves nor starts its wait again."""
    return f"max by (namespace, {label}) (last_over_time(tidemill_{series}[3m]))"


def _happened(reason: str) -> str:
    """In the last 15 minutes, or earlier if this Prometheus was running and has only now been told."""
    series = f'workflow_last_failure_timestamp_seconds{{reason="{reason}"}}'
    last = _gauge(series)
    return (
        f"{last} > time() - 900\n"
        f"or {last} > time() - 6 * 3600\n"
        f"  unless {last}\n"
        f"    <= max by (namespace, workflow) (max_over_time(tidemill_{series}[6h] offset 15m))\n"
        "  and on () last_over_time(tidemill_leader[6h] offset 15m)"
    )


def _events(reason: str) -> str:
    return f"Run: kubectl get events {_IN_NAMESPACE} --field-selector reason={reason}"


_OPERATOR = [
    # The first three cases have the same labels, so a crash loop that moves between them does not restart the wait.
    # The chart puts its own release in place of the last, which finds an operator that never had a pod.
    _rule(
        "NoLeader",
        "max by (namespace, job) (tidemill_leader) == 0\n"
        'or max by (namespace, job) (up{job=~".*tidemill.*",job!~".*tidemill-server.*"}) == 0\n'
        "  unless on (namespace, job) tidemill_leader\n"
        "or max by (namespace, job) (last_over_time(tidemill_leader[1d])) unless on (namespace) tidemill_leader == 1\n"
        "or on () absent(tidemill_leader)\n",
        "No Tidemill operator is working{{ with $labels.namespace }} in {{ . }}{{ end }}.",
        "No replica holds the Lease, or none can be scraped. Without a leader, no run or task starts.",
        "3m",
        "critical",
    ),
    _rule(
        "QueueBackingUp",
        "max by (namespace, job) (min_over_time(tidemill_queue_depth[2m])) > 100\n"
        f"or {_firing('QueueBackingUp', 'job')} and on (namespace) {_NO_LEADER}\n",
        "The Tidemill operator is falling behind.",
        "Over 100 objects are waiting for the operator, so runs and tasks start late.",
        "10m",
    ),
    # A refused call is repeated at least every 10 s, so a refusal that lasts shows in every window.
    _of_object(
        "WritesRefused",
        "sum by (namespace, kind) (increase(tidemill_refusals_total[3m])) > 0",
        "The cluster refuses the operator's calls for a {{ $labels.kind }} in {{ $labels.namespace }}.",
        _events("Refused"),
        "5m",
        "kind",
    ),
]
_DOCTOR = "Run: tidemill doctor --skip-task -n NAMESPACE, for a namespace that has workflows."
_FREE = "min by (namespace) (last_over_time(tidemill_store_free_bytes[3m]))"
_SIZE = "max by (namespace) (last_over_time(tidemill_store_size_bytes[3m]))"


def _grew(counter: str) -> str:
    """In the last hour. A process may have counted before its first scrape, which `increase` would miss."""
    series = f"tidemill_{counter}_total"
    is_new = f"{series} > 0 unless last_over_time({series}[1d] offset 1h)"
    was_scraping = "last_over_time(tidemill_leader[1d] offset 1h)"
    return f"max by (namespace) (increase({series}[1h]) > 0\n  or {is_new}\n  and on () {was_scraping})"


_STORE = [
    # The chart adds its own release, as for the operator.
    _rule(
        "ServerDown",
        "(max by (namespace) (last_over_time(tidemill_store_copying[1d]))\n"
        '  or max by (namespace) (up{job=~".*tidemill-server.*"}))\n'
        "  unless on (namespace) tidemill_store_copying == 1\n",
        "No Tidemill server is storing logs and runs in {{ $labels.namespace }}.",
        f"Runs go on and pruning waits, but a log is lost if its pod goes. {_DOCTOR}",
        "5m",
    ),
    _rule(
        "StoreFailing",
        "max by (namespace, cause) (max_over_time(tidemill_store_failing[2m])) == 1\n",
        "The Tidemill server in {{ $labels.namespace }} cannot store: {{ $labels.cause }}.",
        f"Runs go on and pruning waits, but a log is lost if its pod goes. {_DOCTOR}",
        "5m",
    ),
    _rule(
        "VolumeNearlyFull",
        f"{_FREE}\n  / {_SIZE} < 0.15\n",
        "The volume of the Tidemill server in {{ $labels.namespace }} is over 85% full.",
        "Raise the chart's store.volume.size, or lower store.retention.",
        "10m",
    ),
    _rule(
        "QuotaNearlyUsed",
        "max by (namespace) (\n"
        "  tidemill_store_used_bytes / on (job, instance) group_left () tidemill_store_quota_bytes\n"
        ") > 0.85\n",
        "Code, environments and files take over 85% of the store's quota for {{ $labels.namespace }}.",
        "Tasks that leave files will fail at the quota. Raise the chart's store.quota, or lower store.filesRetention.",
    ),
    # By namespace, since an outage holds up every workflow.
    _rule(
        "RunsUnstored",
        "max by (namespace) (last_over_time(tidemill_runs_unstored_oldest_seconds[3m])) > 900\n",
        "A run in {{ $labels.namespace }} ended over 15 minutes ago, and is not stored.",
        f"Run: tidemill doctor --skip-task {_IN_NAMESPACE}",
    ),
    _rule(
        "StoreBacklogHigh",
        "max by (namespace) (last_over_time(tidemill_store_backlog_ratio[3m])) > 0.25\n",
        "The Tidemill operator in {{ $labels.namespace }} is nearing its limit of unstored runs or Jobs.",
        f"At the limit it prunes them, and they are lost. {_DOCTOR}",
        "1m",
        "critical",
    ),
    _rule(
        "HistoryLost",
        "\nor ".join(map(_grew, ("pruned_unstored", "store_logs_lost", "store_runs_lost"))) + "\n",
        "Logs or runs went before they were stored ({{ $labels.namespace }}).",
        "The Operator dashboard says how many.",
    ),
]
_PIPELINES = [
    _of_object(
        "WorkflowNotReady",
        f"{_gauge('workflow_ready')} == 0",
        f"Workflow {_WORKFLOW} is not ready, and starts no runs.",
        _WHY,
        "5m",
    ),
    _of_object(
        "RunFailed",
        _happened("RunFailed"),
        f"A run of {_WORKFLOW} failed.",
        f"Run: kubectl get twr {_IN_NAMESPACE} -l tidemill.dev/workflow={{{{ $labels.workflow }}}}",
    ),
    _of_object("RunLate", f"{_gauge('runs_late')} > 0", f"A run of {_WORKFLOW} is past its alertAfter.", _WHY),
    # A catch-up that is getting on is not overdue, and a workflow that is not ready has its own alert.
    _of_object(
        "ScheduleOverdue",
        f"time() - {_gauge('workflow_next_run_timestamp_seconds')} > 900\n"
        "  unless on (namespace, workflow) changes(tidemill_workflow_next_run_timestamp_seconds[15m]) > 0\n"
        "  unless on (namespace, workflow) last_over_time(tidemill_workflow_ready[3m]) == 0",
        f"A scheduled run of {_WORKFLOW} is due and has not been created.",
        _WHY,
        "5m",
    ),
    _of_object(
        "IntervalsSkipped",
        _happened("IntervalsSkipped"),
        f"Intervals of {_WORKFLOW} got no run.",
        "Run: kubectl describe twf {{ $labels.workflow }} " + _IN_NAMESPACE,
    ),
    _of_object(
        "EventsDropped",
        _happened("EventsDropped"),
        f"Dataset events of {_WORKFLOW} were dropped.",
        _events("EventsDropped"),
    ),
    _of_object(
        "DatasetStale",
        f"{_gauge('dataset_fresh', 'dataset')} == 0",
        "Dataset {{ $labels.namespace }}/{{ $labels.dataset }} has had no event within its freshness.",
        "Run: kubectl describe tds {{ $labels.dataset }} " + _IN_NAMESPACE,
        "5m",
        "dataset",
    ),
    # Ten minutes in all, so before the default startTimeout fails the task.
    _of_object(
        "TaskStuckStarting",
        f"{_gauge('task_starting_seconds')} > 540",
        f"A task of {_WORKFLOW} has been starting for over 10 minutes.",
        _WHY,
        "1m",
    ),
    _of_object(
        "NotificationsFailing",
        _happened("NotificationFailed"),
        f"A notification of {_WORKFLOW} could not be sent.",
        _events("NotificationFailed"),
    ),
]


def generated() -> str:
    parts = {"operator": _OPERATOR, "store": _STORE, "pipelines": _PIPELINES}
    groups = [{"name": f"tidemill-{name}", "rules": rules} for name, rules in parts.items()]
    return "# Generated from dev/alerts.py by `make generate`. Do not edit.\n" + dump({"groups": groups})
