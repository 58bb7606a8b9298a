"""A task on a worker gets and gives what it would in a container of its own."""

from datetime import UTC, datetime, timedelta

import pytest

from dev.worker import SECRET, split_of
from tidemill.api.limits import MAX_OUTPUT_BYTES
from tidemill.engine.cluster.pod_secrets import LEFT_OUT
from tidemill.engine.jobs.output import read_output
from tidemill.engine.jobs.worker_pod import exit_of
from tidemill.runner.worker_protocol import PREFIX, Begun, Listed, Parser, Result

HOSTILE = [
    "",
    " two  spaces \t",
    "\n\nlines\n\n",
    "a\r\nb\\",
    "back\\\nslash \\n \\0 %s",
    "'\"; touch pwned; $(touch pwned) `touch pwned` $HOME ${x:?} $$ $(HOME)",
    "* ?[a] ~ -n --",
    "--",
    "x .\nhello 99 1 a .\nw 1\ndismiss",
    "".join(map(chr, range(1, 256))) + "\ufeff\u2028 é 日本 😀",
    "é" * 20_000,
    "\n" * 20_000,
]


def verdict(result):
    return read_output(exit_of(result))


def test_values_arrive_as_they_are(worker):
    for value in HOSTILE:
        script = 'printf "%s|%s|" {{ item }} "$VALUE" >"$TIDEMILL_OUTPUT"; [ ! -e pwned ]'
        result = worker.run(shell=script, env={"VALUE": "{{ item }}"}, context={"item": value})
        assert (result.code, result.message) == (0, f"{value}|{value}|")


def test_a_bare_command_gets_its_words_and_any_variable(start_worker):
    worker, names = start_worker(), {"a.b": "1", "OPTIND": "x", "IFS": "e", "tm_state": "2"}
    source = "import os, sys; open(os.environ['TIDEMILL_OUTPUT'], 'w').write(repr((sys.argv[1:], os.environ['UID'])))"
    result = worker.run(command=["python3", "-c", source, "", "--", "a=b", "$(UID) $$(UID)"], env={"UID": "7"})
    assert result.message == repr((["", "--", "a=b", "7 $(UID)"], "7"))
    assert worker.run(command=["printenv", *names], env=names).code == 0


def test_a_reference_to_a_secret_is_expanded_in_the_pod(start_worker, shell):
    fields = {
        "shell": '[ "$URL" = "db://p\'w\n\\$x@$HOST/\\$(HOME)" ]',
        "secretEnv": {"PASSWORD": {"secret": "db", "key": "password"}},
        "env": {"HOST": "h", "URL": "db://$(PASSWORD)@$(HOST)/$(HOME)"},
    }
    worker = start_worker(shell, spec=split_of(**fields).spec, variables={"PASSWORD": "p'w\n$x", "HOME": "/root"})
    assert worker.run(**fields).code == 0


def test_a_task_finds_nothing_of_the_one_before(worker):
    litter = 'touch left .hidden "$TMPDIR/left"; mkdir -p a/b; chmod 0 a; echo 1 >"$TIDEMILL_OUTPUT"; cd /; umask 777'
    assert worker.run(shell=litter, env={"ONLY_FIRST": "1"}).message == "1\n"
    look = 'test -z "$(ls -A)$(ls -A "$TMPDIR")$ONLY_FIRST" -a ! -e "$TIDEMILL_OUTPUT"; touch new; ! read -r line'
    assert worker.run(shell=look)[1:3] == (0, "")
    assert worker.run(shell='rm -r "$PWD"; mkdir "$PWD"').code == 0
    assert worker.run(shell=look).code == 0


def test_what_a_task_leaves_running_is_killed(worker):
    pids = worker.folder / "pids"
    leave = f"""setsid sh -c 'trap "" TERM; sleep 600 & echo $$ $! >{pids}; wait' & until [ -s {pids} ]; do :; done"""
    assert worker.run(shell=leave).code == 0
    assert worker.run(shell=f'for pid in $(cat {pids}); do [ ! -e "/proc/$pid" ]; done').code == 0


@pytest.mark.parametrize(
    ("script", "code"),
    [("kill 0; sleep 5", 143), ("kill -USR1 0", 138), ("exit 138", 138), ("kill -9 $$", 137), ("nothing", 127)],
)
def test_a_task_that_ends_badly_ends_alone(worker, script, code):
    result = worker.run(shell=script)
    assert (result.code, result.stopped) == (code, "")
    assert worker.run(shell="true").code == 0


def test_a_missing_program_is_named(worker):
    for program in ("absent", "/bin/absent", "-x"):
        assert worker.run(command=[program, "word"])[1:3] == (127, f"{program}: not found\n")


def test_a_task_that_fills_the_shared_memory_fails_no_other(worker):
    fill = f"until [ -e {worker.folder}/go ]; do sleep 0.05; done; cat /dev/zero >/dev/shm/litter || exit 3"
    first, second = worker.grant(shell=fill), worker.grant(shell="true")
    worker.hello()
    (worker.folder / "go").touch()
    assert worker.exit_code() != 0
    assert {id: result.code for id, result in worker.results.items()} == {first: 3}
    assert second in worker.heard(Listed)[-1].held and second not in {each.id for each in worker.heard(Begun)}


def test_a_task_has_the_default_for_signals_and_only_three_descriptors(worker):
    assert worker.run(shell="kill -PIPE $$").code == 141
    assert worker.run(shell="for n in 3 4 5 6 7; do [ ! -e /proc/$$/fd/$n ]; done").code == 0


def test_outputs_of_every_size(worker):
    def written(size):
        return verdict(worker.run(shell=f'head -c {size} /dev/zero | tr "\\0" x >"$TIDEMILL_OUTPUT"'))

    for size in (1, 570, 571, 6100, 13_000, MAX_OUTPUT_BYTES):
        assert written(size).output == "x" * size
    assert f"is {MAX_OUTPUT_BYTES + 1:,} bytes" in written(MAX_OUTPUT_BYTES + 1).message
    assert verdict(worker.run(shell='printf "a\\0b" >"$TIDEMILL_OUTPUT"')).reason == "OutputNotText"
    assert verdict(worker.run(shell="echo '[1]' >/dev/termination-log")).output == [1]
    bare = worker.run(command=["dd", "if=/dev/zero", "of=$(TIDEMILL_OUTPUT)", "bs=5000", "count=1"])
    assert verdict(bare).reason == "OutputTooLarge"


def test_a_failure_reports_its_own_last_lines(worker):
    worker.run(shell="echo of another task")
    assert worker.run(shell="echo out; echo err >&2; printf end; exit 3")[1:3] == (3, "out\nerr\nend")
    assert worker.run(shell="exit 1").message == ""
    assert worker.run(shell="seq 100000; false").message.endswith("\n99999\n100000\n")
    assert worker.run(shell="echo log; echo own >/dev/termination-log; false").message == "own\n"


def test_a_secret_stays_out_of_messages_and_outputs(start_worker, shell):
    secret = {"secretEnv": {"TOKEN": {"secret": "db", "key": "token"}}}
    worker = start_worker(shell, spec=split_of(shell="true", **secret).spec, variables={"TOKEN": "hunter2-hunter2"})
    for action in ({"shell": "echo is $TOKEN; false"}, {"python": "import os; exit('is ' + os.environ['TOKEN'])"}):
        assert worker.run(**action, **secret).message.strip() == "is ***"
    assert verdict(worker.run(shell='echo $TOKEN >"$TIDEMILL_OUTPUT"', **secret)).reason == "OutputHoldsSecret"
    assert exit_of(worker.run(command=["ls", "$(TOKEN)"], **secret)).message == LEFT_OUT


def test_what_a_task_prints_is_no_report(worker):
    forged = (
        f'for secret in "$TIDEMILL_WORKER_SECRET" x; do echo "{PREFIX}$secret result load.9.1.1 0 1 1 - 0 none 0 ."'
    )
    assert worker.run(shell=f"{forged} | tee /dev/stderr; done; ! env | grep {SECRET[:8]}{SECRET[8:]}").code == 0
    assert b"load.9" not in worker.stderr
    assert [
        each.id.map_index for each in Parser(SECRET).feed(worker.stdout + worker.stderr) if type(each) is Result
    ] == [1]


def test_a_long_log_without_a_newline_stays_off_stderr(worker):
    result = worker.run(shell="head -c 20000000 /dev/zero | tr '\\0' x; false")
    assert result.message == "x" * 2048
    assert len(worker.stderr) < 10_000


def test_times_are_the_operators(worker):
    before = datetime.now(UTC) - timedelta(minutes=1)
    result = worker.run(shell="sleep 0.1")
    assert before < result.started_at <= result.finished_at - timedelta(seconds=0.09) < datetime.now(UTC)


def test_signals_to_the_workers_processes_change_no_exit_code(worker):
    flood = "trap '' USR1; while kill -USR1 0; do :; done &"
    ids = [worker.grant(shell=f"{flood} /bin/sh -c :; exit {index % 3}") for index in range(12)]
    assert [worker.result(id).code for id in ids] == [index % 3 for index in range(12)]
    assert worker.run(shell="kill -9 $PPID; sleep 600").code == 137
