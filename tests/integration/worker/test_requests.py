"""A worker runs each grant at most once, whatever becomes of the connection."""

import shutil
import signal
from datetime import UTC, datetime

import pytest

from dev.worker import split_of
from tidemill.engine.cluster.pod_secrets import LEFT_OUT, reportable
from tidemill.engine.jobs.worker_pod import worker_spec
from tidemill.runner.transfer import PAST_STOPPING
from tidemill.runner.worker_protocol import Begun, Encoder, Fenced, Garbled, Listed, Result, Withdrawn


def counting(worker, index):
    return split_of(index, shell=f"echo {index} >>{worker.folder}/count").grant


def counted(worker):
    """The grants that have run, once all that were sent are done."""
    worker.result(worker.give(split_of(999, shell=f"touch {worker.folder}/count").grant))
    return [int(line) for line in (worker.folder / "count").read_text().split()]


def hold(worker, then="", **fields):
    """Grants a task that runs until the file `go` is there, and waits for it to be under way."""
    id = worker.grant(shell=f"{then}\ncd {worker.folder}; touch ready; until [ -e go ]; do sleep 0.05; done", **fields)
    worker.wait_for((worker.folder / "ready").exists)
    (worker.folder / "ready").unlink()
    return id


def with_limits(grace, patience):
    return lambda words: [*words[:5], str(grace), str(patience), *words[7:]]


def test_an_id_runs_once_and_its_result_is_kept_until_it_is_stored(worker):
    first = worker.result(worker.give(counting(worker, 1)))
    failed = worker.result(worker.give(split_of(2, shell="echo why; false").grant))
    assert set(worker.hello().held) == {first.id, failed.id}
    assert set(worker.heard(Result)) == {first, failed}
    worker.give(counting(worker, 1))
    worker.send(worker.encoder.forget([first.id]))
    assert worker.hello().held == (failed.id,)
    for index in (1, 11, 1):
        worker.give(counting(worker, index))
    assert counted(worker) == [1, 11]


def test_a_window_runs_in_order(worker):
    worker.send(b"".join(worker.encoder.grant(counting(worker, index)) for index in range(200)))
    assert counted(worker) == list(range(200))


def test_a_grant_that_is_cut_anywhere_does_nothing(worker):
    grant = counting(worker, 1)
    size = len(worker.encoder.grant(grant))
    # Only the last newline may be missing, since `hello` begins with one.
    for length in (*range(1, size - 60, 7), *range(size - 60, size - 1)):
        assert worker.hello().held == ()
        worker.send(worker.encoder.grant(grant)[:length])
    assert worker.hello().held == ()
    worker.give(counting(worker, 1))
    assert counted(worker) == [1]


def test_a_term_is_answered_only_once(worker):
    worker.hello(term=50)
    worker.send(Encoder(50).hello(datetime.now(UTC)))
    worker.wait_for(lambda: Fenced(50) in worker.heard(Fenced))
    assert len(worker.heard(Listed)) == 1


def test_an_older_leader_is_refused_and_cannot_damage_a_grant(worker):
    old = worker.encoder
    worker.hello(term=50)
    worker.send(Encoder(49).hello(datetime.now(UTC)))
    worker.wait_for(lambda: Fenced(50) in worker.heard(Fenced))
    whole, stale = worker.encoder.grant(counting(worker, 1)), old.grant(counting(worker, 2)) + old.dismiss()
    middle = whole.index(b"/count")
    worker.send(whole[:middle] + stale + whole[middle:])
    worker.wait_for(lambda: worker.heard(Garbled))
    assert worker.hello().held == ()
    worker.give(counting(worker, 3))
    assert counted(worker) == [3]


def test_a_grant_is_withdrawn_only_if_it_has_not_begun(worker):
    running, waiting, late = hold(worker), worker.give(counting(worker, 7)), counting(worker, 8)
    worker.send(b"".join(map(worker.encoder.withdraw, (running, waiting, late.id))))
    worker.wait_for(lambda: len(worker.heard(Withdrawn)) == 2)
    assert [each.id for each in worker.heard(Withdrawn)] == [waiting, late.id]
    worker.send(worker.encoder.forget([waiting, late.id]))
    worker.give(late)
    assert worker.hello().held == (running,)
    assert [each.id for each in worker.heard(Begun)] == [running]
    (worker.folder / "go").touch()
    assert worker.result(running).code == 0
    assert counted(worker) == []


def test_each_grant_of_a_racing_window_is_either_run_or_withdrawn(worker):
    ids = [worker.give(counting(worker, index)) for index in range(150)]
    worker.send(b"".join(map(worker.encoder.withdraw, ids[::2] + ids[1::2])))
    ran = counted(worker)
    assert sorted([*ran, *(each.id.map_index for each in worker.heard(Withdrawn))]) == list(range(150))


def test_a_stopped_task_cleans_up_and_never_succeeds(worker):
    id = hold(worker, "trap 'echo cleaned; exit 0' TERM")
    after = worker.grant(shell="true")
    worker.send(worker.encoder.stop(id))
    result = worker.result(id)
    assert (result.code, result.stopped) == (143, "asked")
    assert result.message.endswith("cleaned\n")
    assert worker.result(after)[1] == 0


def test_a_task_that_is_past_stopping_keeps_its_result(worker):
    id = hold(worker, f"""true >"$TIDEMILL_OUTPUT{PAST_STOPPING}"; trap 'exit 0' TERM""")
    after = worker.grant(shell="true")
    worker.send(worker.encoder.stop(id))
    assert (worker.result(id).code, worker.result(id).stopped, worker.result(after).code) == (0, "", 0)


def test_a_task_that_ignores_its_timeout_is_killed_after_the_grace_period(start_worker, shell):
    worker = start_worker(shell, change=with_limits(0, 600))
    result = worker.run(shell="trap '' TERM; sleep 600", timeout=1)
    assert (result.code, result.stopped) == (143, "timeout")
    assert (result.finished_at - result.started_at).total_seconds() >= 1
    assert worker.run(shell="true").code == 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGQUIT])
def test_the_pods_stop_signal_stops_the_task_and_begins_no_other(worker, number):
    running, waiting = hold(worker), worker.grant(shell="true")
    worker.hello()
    worker.signal(number)
    assert worker.exit_code() == 143
    assert worker.results[running].stopped == "ending"
    assert worker.heard(Listed) == [Listed(2, (running, waiting))] * 2
    assert {each.id for each in worker.heard(Begun)} == {running}


def test_a_dismissed_worker_finishes_its_task(worker):
    running, _ = hold(worker), worker.grant(shell="true")
    worker.send(worker.encoder.dismiss())
    worker.hello()
    (worker.folder / "go").touch()
    assert worker.exit_code() == 0
    assert [(each.id, each.code) for each in worker.results.values()] == [(running, 0)]


def test_a_worker_that_hears_nothing_ends(start_worker, shell):
    assert start_worker(shell, greeted=False, change=with_limits(30, 1)).exit_code() == 0


def test_a_worker_waits_while_many_large_outputs_are_not_stored(start_worker):
    worker = start_worker()
    ids = [worker.grant(shell='seq 5000 >"$TIDEMILL_OUTPUT"') for _ in range(33)]
    worker.result(ids[31])
    worker.hello()
    assert len(worker.heard(Begun)) == 32
    worker.send(worker.encoder.forget(ids[:1]))
    assert worker.result(ids[32]).code == 0


def test_an_image_without_a_program_says_which(start_worker):
    worker = start_worker(greeted=False, change=lambda words: [shutil.which("env"), "PATH=/nowhere", *words])
    assert worker.exit_code() == 1
    with_secret = worker_spec(split_of(shell="true", secretEnv={"A": {"secret": "db", "key": "a"}}).spec, "x")
    message = reportable((worker.folder / "message").read_text(), "main", with_secret)
    assert message == "a worker needs mkdir, which the image lacks\n"
    assert reportable("what a task wrote\n", "main", with_secret) == LEFT_OUT
