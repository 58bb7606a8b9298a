"""The benchmarks by name, in the order in which they run."""

from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial

from dev.bench import airflow, argo
from dev.bench.benchmarks import (
    airflow_task,
    burst,
    checkers,
    cli,
    datasets,
    edit,
    files,
    graphs,
    handoff,
    idle,
    load,
    neighbours,
    packages,
    peers,
    resident,
    scrape,
    server,
    shared_ui,
    size,
    store,
    tick,
    ui,
    worker_imports,
    workers,
)
from dev.bench.rows import Row
from dev.bench.session import Session

Benchmark = Callable[[Session], Awaitable[list[Row]] | AsyncIterator[Row]]
"""One that yields its rows keeps those that came before a failure."""

BENCHMARKS: dict[str, Benchmark] = {
    "footprint": idle.footprint,
    "chain": graphs.chain,
    "handoff": handoff.measure,
    "tick": tick.measure,
    "dataset": datasets.measure,
    "fan-out": graphs.fan_out,
    "dag": graphs.dag,
    "untuned": graphs.untuned,
    "workers-chain": workers.chain,
    "workers-items": workers.items,
    "workers-untuned": workers.untuned,
    "workers-imports": worker_imports.measure,
    "checkers": checkers.measure,
    "server": server.idle,
    "taken-down": server.taken_down,
    "large-log": server.large_log,
    "kills": partial(server.kills, store="volume"),
    "kills-s3": partial(server.kills, store="s3"),
    "edit": edit.measure,
    "files": partial(files.measure, store="volume"),
    "files-s3": partial(files.measure, store="s3"),
    "packages": packages.measure,
    "airflow-task": airflow_task.measure,
    "airflow-tuned": partial(peers.airflow_with_pods, setup=airflow.TUNED),
    "airflow-defaults": partial(peers.airflow_with_pods, setup=airflow.DEFAULTS),
    "airflow-no-pods": peers.airflow_without_pods,
    "argo-tuned": partial(peers.argo_with_pods, setup=argo.TUNED),
    "argo-defaults": partial(peers.argo_with_pods, setup=argo.DEFAULTS),
    "argo-one-pod": peers.argo_in_one_pod,
    "large-run": load.large_run,
    "many-runs": load.many_runs,
    "neighbours": neighbours.measure,
    "burst": burst.measure,
    "resident": resident.measure,
    "scrape": scrape.measure,
    "estate": size.estate,
    "store": store.on_a_volume,
    "store-s3": store.in_a_bucket,
    "startup": cli.startup,
    "cli": cli.large,
    "growth": size.growth,
    "growth-chain": size.growth_of_chain,
    "growth-lists": size.growth_of_lists,
    "growth-history": size.growth_of_history,
    "idle": idle.workflows,
    "sensors": idle.sensors,
    "endurance": size.endurance,
    "ui": ui.measure,
    "shared-ui": shared_ui.measure,
}
UNTIMED = ("idle", "sensors", "endurance")
"""These run side by side. That inflates CPU time too, so none of them has a target that compares two such times."""
