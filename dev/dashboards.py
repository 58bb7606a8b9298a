"""The Grafana dashboards. `make generate` writes them into the chart.

Queries about workflows drop `instance` and `pod`, so that a line goes on when the leader changes.
"""

import json

from dev.grafana import RED_WHEN_ANY, Column, dashboard, graph, stat, table, variable
from dev.shell import ROOT

FOLDER = ROOT / "helm/tidemill/files/dashboards"
_NAMESPACE = 'namespace=~"$namespace"'
_WORKFLOW = f'{_NAMESPACE},workflow=~"$workflow"'
_NAME = "{{namespace}}/{{workflow}}"
_FAILED, _SUCCEEDED = ',phase="Failed"', ',phase="Succeeded"'
_SECONDS = {"$__range": "$__range_s", "$__interval": "$__interval_ms / 1000"}
_LEADER = f"tidemill_leader{{{_NAMESPACE}}}"
_LEADERLESS = f"count by (namespace) (last_over_time({_LEADER}[$__range])) unless on (namespace) {_LEADER} == 1"
# Workflows whose operator has reported them in the time range, and has no leader now.
_UNREPORTED = (
    f"max by (namespace, workflow) (last_over_time(tidemill_workflow_info{{{_WORKFLOW}}}[$__range])"
    " and on (job, instance)"
    " (last_over_time(tidemill_leader[$__range]) unless on (namespace, job) tidemill_leader == 1)"
    " unless on (namespace) tidemill_workflow_info)"
)


def _gauge(name: str, also: str = "") -> str:
    return f"max by (namespace, workflow{also}) (tidemill_{name}{{{_WORKFLOW}}})"


def _of(label: str, name: str) -> str:
    return f"max by (namespace, {label}) (tidemill_{label}_{name}{{{_NAMESPACE}}})"


def _added(name: str, over: str) -> str:
    return f"sum by (namespace, workflow) (increase(tidemill_{name}{{{_WORKFLOW}}}[{over}]))"


def _counted(name: str, only: str = "", over: str = "$__range", label: str = "workflow", also: str = "") -> str:
    """The exact growth of a stored total, which `increase` would extrapolate, and lose between two leaders.

    It starts from zero for an object that was created in the span, else from the last value before it or its first.
    """
    chosen = _WORKFLOW if label == "workflow" else _NAMESPACE
    series, by = f"tidemill_{name}{{{chosen}{only}}}", f"by (namespace, {label}{also})"
    end = f"(max {by} ({series}) or max {by} (last_over_time({series}[{over}])))"
    is_new = (
        f"last_over_time(tidemill_{label}_created_timestamp_seconds{{{chosen}}}[{over}]) > time() - {_SECONDS[over]}"
    )
    start = (
        f"max {by} ({series} offset {over}) or max {by} (last_over_time({series}[1h] offset {over}))"
        f" or min {by} (min_over_time({series}[{over}]))"
    )
    return f"({end} and on (namespace, {label}) {is_new} or clamp_min({end} - ({start}), 0))"


def _by_result(name: str) -> dict[str, str]:
    """Whole counts for each bar, from a counter that each leader starts at zero."""
    series = f"tidemill_{name}{{{_WORKFLOW}}}"
    end, start = f"last_over_time({series}[$__interval])", f"{series} offset $__interval"
    return {"{{result}}": f"sum by (result) ({end} - ({start} or min_over_time({series}[$__interval])) >= 0 or {end})"}


def _mean(name: str, over: str) -> str:
    return f"{_added(f'{name}_seconds_sum', over)} / ({_added(f'{name}_seconds_count', over)} > 0)"


def _rate(name: str, only: str = "", over: str = "$__rate_interval") -> str:
    return f"rate(tidemill_{name}{{{_NAMESPACE}{only}}}[{over}])"


def _quantile(name: str, share: float, over: str = "$__rate_interval") -> str:
    return f"histogram_quantile({share}, sum by (le) ({_rate(f'{name}_seconds_bucket', over=over)}))"


def _quantiles(name: str) -> dict[str, str]:
    return {f"p{percent}": _quantile(name, percent / 100) for percent in (50, 90, 99)}


def _total(query: str) -> str:
    """Zero is shown only while every chosen workflow is being reported."""
    reported = f'count({{__name__=~"tidemill_(workflow_info|dataset_fresh)",{_NAMESPACE}}})'
    return f"sum({query}) > 0 or (0 * {reported} unless on () {_UNREPORTED})"


def _while_led(query: str) -> str:
    """A standby's empty queue, or the figures of an operator that has gone, say nothing of its health."""
    return f"({query}) and on () {_LEADER} == 1 unless on () ({_LEADERLESS})"


def _process(series: str) -> str:
    return f"max by (instance) ({series} and on (job, instance) {_LEADER})"


def _lost(what: str) -> str:
    """These series carry the workflows' namespace, so the server is chosen by another of its series."""
    server = f"tidemill_store_copying{{{_NAMESPACE}}}"
    return f"sum(increase(tidemill_store_{what}_lost_total[1h]) and on (job, instance) {server})"


_STATE = (
    f"3 + ({_gauge('workflow_ready')} == 0) or 2 + 0 * ({_gauge('runs_late')} > 0)"
    f" or 4 * {_UNREPORTED} or ({_counted('runs_total', _FAILED)} > bool 0 and {_gauge('workflow_ready')})"
)
_PIPELINES = dashboard(
    "tidemill-pipelines",
    "Tidemill / Pipelines",
    [
        variable("namespace", "Namespace", '{__name__=~"tidemill_(workflow_info|dataset_fresh|pool_slots)"}'),
        variable("workflow", "Workflow", f"tidemill_workflow_info{{{_NAMESPACE}}}"),
    ],
    [
        stat("Failed runs", "In the time range.", _total(_counted("runs_total", _FAILED)), steps=RED_WHEN_ANY),
        stat("Late runs", "Past alertAfter now.", _total(_gauge("runs_late")), steps=RED_WHEN_ANY),
        stat("Not ready", "They start no runs.", _total(f"1 - {_gauge('workflow_ready')}"), steps=RED_WHEN_ANY),
        stat("Stale datasets", "Past freshness.", _total(f"1 - {_of('dataset', 'fresh')}"), steps=RED_WHEN_ANY),
        stat(
            "Skipped intervals", "In the time range.", _total(_counted("intervals_skipped_total")), steps=RED_WHEN_ANY
        ),
        stat("Active runs", "Queued or running.", _total(_gauge("runs_active", ", phase"))),
        stat("Suspended", "They start no scheduled runs.", _total(_gauge("workflow_suspended"))),
        stat("Chosen workflows", "That match the variables.", _total(_gauge("workflow_info"))),
    ],
    [
        table(
            "Workflows",
            "Counts are over the time range. `tidemill why NAME` explains what holds one.",
            "State",
            Column("State", _STATE, steps=RED_WHEN_ANY, words=("OK", "Failed runs", "Late", "Not ready", "No data")),
            Column("Suspended", _gauge("workflow_suspended"), words=("no", "yes")),
            Column("Active", f"sum by (namespace, workflow) ({_gauge('runs_active', ', phase')})"),
            Column("Late", _gauge("runs_late"), steps=RED_WHEN_ANY),
            Column("Failed", _counted("runs_total", _FAILED), steps=RED_WHEN_ANY),
            Column("Succeeded", _counted("runs_total", _SUCCEEDED)),
            Column("Mean run", _mean("run_duration", "$__range"), "s"),
            Column("Last success", f"1000 * {_gauge('workflow_last_success_timestamp_seconds')}", "dateTimeFromNow"),
            Column("Next run", f"1000 * {_gauge('workflow_next_run_timestamp_seconds')}", "dateTimeFromNow"),
            link="workflow",
        )
    ],
    [
        graph(
            "Finished runs",
            "By how they ended.",
            {"{{phase}}": f"sum by (phase) {_counted('runs_total', over='$__interval', also=', phase')}"},
            bars=True,
        ),
        graph("Finished attempts", "Each retry is an attempt.", _by_result("task_attempts_total"), bars=True),
        graph("Attempts to notify", "Each retry is an attempt.", _by_result("notifications_total"), bars=True),
    ],
    [
        graph(
            "Active runs",
            "Queued runs wait for maxActiveRuns, their date or their workflow.",
            {"{{phase}}": f"sum by (phase) ({_gauge('runs_active', ', phase')})"},
        ),
        graph(
            "Active tasks",
            "Queued tasks wait for a pool or maxActiveTasks, and Starting ones for the cluster.",
            {"{{phase}}": f"sum by (phase) ({_gauge('tasks_active', ', phase')})"},
        ),
        graph(
            "Longest wait to start",
            "An image, a quota or a node holds the task.",
            {_NAME: f"topk(10, {_gauge('task_starting_seconds')})"},
            "s",
        ),
    ],
    [
        graph(
            "Workflows with the slowest runs",
            "The mean over an hour.",
            {_NAME: f"topk(10, {_mean('run_duration', '1h')})"},
            "s",
        ),
        graph(
            "Workflows with the slowest tasks",
            "The mean over an hour.",
            {_NAME: f"topk(10, {_mean('task_duration', '1h')})"},
            "s",
        ),
    ],
    [
        table(
            "Datasets",
            "Events are counted over the time range.",
            "Stale",
            Column("Stale", f"1 - {_of('dataset', 'fresh')}", steps=RED_WHEN_ANY, words=("no", "yes")),
            Column("Updated", f"1000 * {_of('dataset', 'updated_timestamp_seconds')}", "dateTimeFromNow"),
            Column("Events", _counted("dataset_events_total", label="dataset")),
            link="dataset",
        ),
        table(
            "Pools",
            "In slots.",
            "Waiting",
            Column("Slots", _of("pool", "slots")),
            Column("Used", _of("pool", "slots_used")),
            Column("Waiting", _of("pool", "slots_waiting"), steps=((None, "green"), (1, "orange"))),
        ),
    ],
)

_CALLS = _rate("api_requests_total")
_REFUSED = _rate("api_requests_total", ',code!~"2..|404|409"')
_ATTEMPTS = "rate(tidemill_task_attempts_total[5m])"
_QUEUE = f"max(tidemill_queue_depth{{{_NAMESPACE}}})"
_OPERATOR = dashboard(
    "tidemill-operator",
    "Tidemill / Operator",
    [variable("namespace", "Operator's namespace", "tidemill_leader")],
    [
        stat(
            "Without a leader",
            "Namespaces that had an operator in the time range, and have no leader now.",
            f"count({_LEADERLESS}) or 0 * count({_LEADER})",
            steps=RED_WHEN_ANY,
        ),
        stat("Replicas", "That answer a scrape.", f"count({_LEADER})"),
        stat("Queue", "Waiting for a pass.", _while_led(_QUEUE), steps=((None, "orange"), (0, "green"), (100, "red"))),
        stat("Hand-off, p90", "Over the time range.", f"{_quantile('handoff', 0.9, '$__range')} >= 0", "s"),
        stat(
            "Schedule delay, p90", "Over the time range.", f"{_quantile('schedule_delay', 0.9, '$__range')} >= 0", "s"
        ),
        stat(
            "API errors",
            "Calls that failed, other than with 404 or 409, which are routine.",
            _while_led(f"sum({_REFUSED}) or vector(0)"),
            "reqps",
            ((None, "orange"), (0, "green"), (0.01, "red")),
        ),
    ],
    [
        graph("Hand-off", "From a task's exit showing until the next Job exists.", _quantiles("handoff"), "s"),
        graph("Schedule delay", "From a run being due until it starts.", _quantiles("schedule_delay"), "s"),
        graph("Pass", "One pass over one object, with its API calls.", _quantiles("reconcile"), "s"),
    ],
    [
        graph("Queue", "Objects waiting for a pass.", {"waiting": _QUEUE}),
        graph("Passes", "Per second.", {"passes": f"sum({_rate('reconcile_seconds_count')})"}),
        graph(
            "Busiest workflows",
            "Attempts that end, per second.",
            {_NAME: f"topk(10, sum by (namespace, workflow) ({_ATTEMPTS} and on (job, instance) {_LEADER}))"},
        ),
    ],
    [
        graph(
            "API calls",
            "Without the watches.",
            {"{{verb}} {{resource}}": f"sum by (verb, resource) ({_CALLS})"},
            "reqps",
        ),
        graph(
            "API replies",
            "429 is throttling, 403 is RBAC or a quota, and none is a call that got no reply.",
            {"{{code}}": f"sum by (code) ({_CALLS})"},
            "reqps",
        ),
    ],
    [
        graph(
            "Waiting for the store",
            "What pruning has put off, as a share of the limit past which runs or logs are lost.",
            {"backlog": f"max(tidemill_store_backlog_ratio{{{_NAMESPACE}}})"},
            "percentunit",
        ),
        graph(
            "Server",
            "1 while a replica copies, and 1 for each cause that keeps it from storing.",
            {
                "copying": f"max(tidemill_store_copying{{{_NAMESPACE}}})",
                "{{cause}}": f"max by (cause) (tidemill_store_failing{{{_NAMESPACE}}})",
            },
        ),
        graph(
            "Store's volume",
            "A bucket has no size.",
            {name: f"max(tidemill_store_{name}_bytes{{{_NAMESPACE}}})" for name in ("free", "size")},
            "bytes",
        ),
        graph(
            "Lost before it was stored",
            "In the last hour.",
            {
                "pruned: {{kind}}": f"sum by (kind) (increase(tidemill_pruned_unstored_total{{{_NAMESPACE}}}[1h]))",
                "logs": _lost("logs"),
                "deleted runs": _lost("runs"),
            },
        ),
    ],
    [
        graph("Leader", "1 on the replica that works.", {"{{instance}}": f"max by (instance) ({_LEADER})"}),
        graph(
            "CPU",
            "The operator can use about one core.",
            {"{{instance}}": _process("rate(process_cpu_seconds_total[$__rate_interval])")},
            "percentunit",
        ),
        graph("Memory", "Resident.", {"{{instance}}": _process("process_resident_memory_bytes")}, "bytes"),
    ],
)


def generated() -> dict[str, str]:
    boards = {"pipelines.json": _PIPELINES, "operator.json": _OPERATOR}
    return {name: json.dumps(board, indent=1) + "\n" for name, board in boards.items()}
