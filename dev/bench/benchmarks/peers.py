"""Airflow and Argo on the same cluster. Each stands beside the mode of Tidemill that starts as many pods."""

from collections.abc import AsyncIterator, Iterator
from statistics import median
from typing import Protocol

from dev.bench import airflow, argo, shapes
from dev.bench.benchmarks import workers
from dev.bench.rig import MIB
from dev.bench.rows import CPU_PER_TASK, IDLE_MEMORY, Row, Target
from dev.bench.session import Session

_WARM_UP = {"warm": shapes.chain(1)}
_SHORT_TRIALS = 3


class _Peer(Protocol):
    def seconds_of_run(self, name: str, /) -> float: ...

    def cpu(self) -> float: ...

    def memory(self) -> float: ...


async def airflow_with_pods(session: Session, setup: airflow.Setup) -> list[Row]:
    """Its CPU and memory include PostgreSQL's."""
    shape, ours = await _chain_of_jobs(session)
    stage = await session.stage()
    with airflow.running(setup, stage.namespace, _WARM_UP | {"chain": shape}) as peer:
        rows = list(_chain_of_pods(peer, setup.title, shape, ours, session.repeat))
    await stage.clear()
    return rows


async def airflow_without_pods(session: Session) -> AsyncIterator[Row]:
    (shape, _), wide = await session.chain_race(), shapes.fan_out(session.scaled(200))
    chain, (rate, *_) = await workers.chain_row(session), await workers.items(session)
    setup, stage = airflow.WITHOUT_PODS, await session.stage()
    with airflow.running(setup, stage.namespace, _WARM_UP | {"chain": shape, "wide": wide}) as peer:
        peer.seconds_of_run("warm")
        for row in _chain_beside(chain, peer, setup.title, _SHORT_TRIALS * session.repeat):
            yield row
        theirs = len(wide.upstream) / peer.seconds_of_run("wide")
    work = f"Tasks side by side: 2 workers beside {setup.title}"
    yield Row(work, "tasks/s", rate.tidemill, theirs, Target(40, at_least=True))


async def argo_with_pods(session: Session, setup: argo.Setup) -> list[Row]:
    """Its CPU and memory are the controller's, without the two containers that it adds to each pod."""
    shape, ours = await _chain_of_jobs(session)
    templates = {name: argo.as_pods(each) for name, each in (_WARM_UP | {"chain": shape}).items()}
    with argo.running(setup, await session.stage(), templates) as peer:
        return list(_chain_of_pods(peer, setup.title, shape, ours, session.repeat))


async def argo_in_one_pod(session: Session) -> list[Row]:
    (shape, _), ours = await session.chain_race(), await workers.chain_row(session)
    templates = {name: argo.as_containers(each) for name, each in (_WARM_UP | {"chain": shape}).items()}
    with argo.running(argo.TUNED, await session.stage(), templates) as peer:
        peer.seconds_of_run("warm")
        return list(_chain_beside(ours, peer, "Argo, one pod", _SHORT_TRIALS * session.repeat))


async def _chain_of_jobs(session: Session) -> tuple[shapes.Shape, Row]:
    shape, race = await session.chain_race()
    floor = median(trial.seconds for trial in race.floor)
    return shape, Row(shape.title, "s", median(trial.seconds for trial in race.tidemill), floor)


def _chain_of_pods(peer: _Peer, title: str, shape: shapes.Shape, ours: Row, trials: int) -> Iterator[Row]:
    yield Row(IDLE_MEMORY, "MiB", peer.memory() / MIB, where="before any task", peer=title)
    peer.seconds_of_run("warm")
    before = peer.cpu()
    yield from _chain_beside(ours, peer, title, trials)
    per_task = (peer.cpu() - before) / trials / len(shape.upstream)
    yield Row(CPU_PER_TASK, "ms", 1000 * per_task, where="real kubelet, along the chain", peer=title)


def _chain_beside(ours: Row, peer: _Peer, title: str, trials: int) -> Iterator[Row]:
    samples = [peer.seconds_of_run("chain") for _ in range(trials)]
    yield Row(ours.work, "s", median(samples), ours.floor, details={"samples": samples}, peer=title)
    work = f"{ours.work}: Tidemill's speed beside {title}"
    yield Row(work, "times", median(samples) / ours.tidemill, target=Target(plus=2, at_least=True))
