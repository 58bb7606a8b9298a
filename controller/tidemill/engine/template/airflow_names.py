"""What to write in place of the Airflow names that Tidemill does not have."""

from collections.abc import Iterable

from tidemill.engine.common.suggest import did_you_mean

_PREVIOUS = "(data_interval_start - (data_interval_end - data_interval_start))"
_TASK_INSTANCE = "tasks.NAME.output for ti.xcom_pull(…), and attempt for ti.try_number"

REPLACEMENTS = {
    "execution_date": "logical_date",
    "next_execution_date": "data_interval_end",
    "next_ds": "data_interval_end | ds",
    "next_ds_nodash": "data_interval_end | ds_nodash",
    "prev_execution_date": f"{_PREVIOUS}, if intervals are of equal length",
    "prev_ds": f"macros.ds_add(ds, -1) on a daily schedule, or {_PREVIOUS} | ds",
    "prev_ds_nodash": f"logical_date.subtract(days=1) | ds_nodash on a daily schedule, or {_PREVIOUS} | ds_nodash",
    "yesterday_ds": "macros.ds_add(ds, -1)",
    "yesterday_ds_nodash": "logical_date.subtract(days=1) | ds_nodash",
    "tomorrow_ds": "macros.ds_add(ds, 1)",
    "tomorrow_ds_nodash": "logical_date.add(days=1) | ds_nodash",
    "prev_data_interval_end_success": "data_interval_start, with catchup and dependsOnPast",
    "ti": _TASK_INSTANCE,
    "task_instance": _TASK_INSTANCE,
    "try_number": "attempt",
    "map_index": "index",
    "task": "the environment variable TIDEMILL_TASK for the task's name",
    "var": "vars.NAME for var.value.NAME, and set it in spec.vars (secrets go in secretEnv)",
    "dag_run": "params.NAME for dag_run.conf, run_id for dag_run.run_id, and trigger for dag_run.run_type",
    "conn": "the task's connections, which arrive as environment variables",
    "triggering_asset_events": "events",
    "triggering_dataset_events": "events",
}


def unknown_name(name: str, known: Iterable[str]) -> str:
    if name in REPLACEMENTS:
        return f'Airflow\'s "{name}" does not exist here. Use {REPLACEMENTS[name]}.'
    hint = did_you_mean(name[:100], known) or " If it may be absent, add | default(…)."
    return f'"{name}" is not defined here.{hint}'
