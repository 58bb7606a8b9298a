"""Python tasks fork from a process that has done their imports, and share nothing else."""

import json

import pytest

LIBRARY = """
import os, random
open(os.environ["IMPORTS"], "a").write("x")
generator, cache = random.Random(), []
"""


@pytest.fixture
def worker(start_worker, tmp_path):
    """Its image has the library `heavy`, and the user's own modules in `own`."""
    for folder in ("site-packages", "own"):
        (tmp_path / folder).mkdir()
    (tmp_path / "site-packages/heavy.py").write_text(LIBRARY)
    paths = f"{tmp_path}/own:{tmp_path}/site-packages"
    return start_worker(variables={"PYTHONPATH": paths, "IMPORTS": str(tmp_path / "imports")})


def value_of(worker, expression, before="import heavy", **fields):
    write = f"open(os.environ['TIDEMILL_OUTPUT'], 'w').write(json.dumps({expression}))"
    result = worker.run(python=f"import json, os\n{before}\n{write}", **fields)
    assert result.code == 0, result.message
    return json.loads(result.message)


def test_a_library_is_imported_once_and_no_task_sees_what_another_did(worker, tmp_path):
    change = "import heavy, random\nheavy.cache.append(os.environ.get('SEEN'))\nos.environ |= {'SEEN': '1'}"
    draws = "[heavy.cache, os.environ.get('ITEM'), random.random(), heavy.generator.random()]"
    seen = [value_of(worker, draws, change, env=env) for env in ({"ITEM": "a"}, {"ITEM": "b"}, {})]
    assert [each[:2] for each in seen] == [[[None], "a"], [[None], "b"], [[None], None]]
    assert len({number for each in seen for number in each[2:]}) == 6
    assert (tmp_path / "imports").read_text() == "x"


def test_numpy_draws_other_numbers_in_each_task(worker):
    assert len({value_of(worker, "numpy.random.rand()", "import numpy, numpy.random") for _ in range(3)}) == 3


def test_the_users_own_modules_run_in_each_task_and_their_libraries_do_not(worker, tmp_path):
    (tmp_path / "own/shop").mkdir()
    (tmp_path / "own/shop/__init__.py").write_text("")
    (tmp_path / "own/shop/settings.py").write_text("import os, heavy\nDAY = os.environ['TIDEMILL_DAY']")
    (tmp_path / "own/shop/jobs.py").write_text("from . import settings\ndef day(): return settings.DAY")
    for day in ("1st", "2nd"):
        assert worker.run(call={"function": "shop.jobs:day"}, env={"TIDEMILL_DAY": day}).message == f'"{day}"'
    assert (tmp_path / "imports").read_text() == "x"


@pytest.mark.parametrize("reading", ["os.getenv('ITEM')", "dict(os.environ).get('ITEM')"])
def test_a_library_that_reads_a_variable_gets_each_tasks_value(worker, tmp_path, reading):
    (tmp_path / "site-packages/tuned.py").write_text(f"import os\nVALUE = {reading}")
    for env in ({"ITEM": "a"}, {"ITEM": "b"}, {}, {"ITEM": "a"}):
        assert value_of(worker, "tuned.VALUE", "import tuned", env=env) == env.get("ITEM")
    assert value_of(worker, "tuned.VALUE", "os.environ['ITEM'] = 'own'\nimport tuned", env={"ITEM": "a"}) == "own"


def test_tidemills_variables_count_if_a_library_names_them_and_not_if_it_only_lists_all(worker, tmp_path):
    (tmp_path / "site-packages/lists.py").write_text("import os, heavy\ndict(os.environ), list(os.environ.items())")
    (tmp_path / "site-packages/dated.py").write_text("import os, lists\nDAY = os.environ['TIDEMILL_DS']")
    days = ["1st", "2nd"]
    assert [value_of(worker, "dated.DAY", "import dated", env={"TIDEMILL_DS": day}) for day in days] == days
    imports = (tmp_path / "imports").read_text()
    value_of(worker, "1", "import lists", env={"TIDEMILL_DS": "2nd", "TIDEMILL_ATTEMPT": "2"})
    assert (tmp_path / "imports").read_text() == imports


def test_variables_that_python_reads_as_it_starts_apply(worker):
    for zone, hour in (("UTC", 0), ("XXX-3", 3)):
        assert value_of(worker, "time.localtime(0).tm_hour", "import time", env={"TZ": zone}) == hour


def test_a_library_that_starts_a_thread_has_it_in_each_task(worker, tmp_path):
    source = "import threading\nthread = threading.Thread(target=threading.Event().wait, daemon=True)\nthread.start()"
    (tmp_path / "site-packages/threaded.py").write_text(source)
    assert [value_of(worker, "threaded.thread.is_alive()", "import threaded, heavy") for _ in range(2)] == [True] * 2
    assert (tmp_path / "imports").read_text() == "x"


def test_a_library_that_makes_a_temporary_folder_has_it_in_each_task(worker, tmp_path):
    (tmp_path / "site-packages/cached.py").write_text("import tempfile\nfolder = tempfile.mkdtemp()")
    assert [value_of(worker, "os.path.isdir(cached.folder)", "import cached, heavy") for _ in range(2)] == [True] * 2
    assert (tmp_path / "imports").read_text() == "x"


def test_a_task_ends_as_a_python_of_its_own_would(worker, tmp_path):
    source = f"""
import atexit, threading, time
unclosed = open("{tmp_path}/unclosed", "w")
unclosed.write("flushed")
atexit.register(print, "at exit")
threading.Thread(target=lambda: (time.sleep(0.1), print("thread"))).start()
raise SystemExit(4)
"""
    assert worker.run(python=source)[1:3] == (4, "thread\nat exit\n")
    assert (tmp_path / "unclosed").read_text() == "flushed"
    traceback = 'Traceback (most recent call last):\n  File "<task load>", line 1, in <module>\n    import nothing\n'
    assert worker.run(python="import nothing").message.startswith(traceback)
    assert "SyntaxError" in worker.run(python="def (").message
    assert worker.run(python="import os; os.abort()").code == 134


def test_a_task_can_use_processes_and_leaves_none(worker):
    pool = "import multiprocessing, subprocess\ndef double(x): return 2 * x\nleft = subprocess.Popen(['sleep', '600'])"
    doubled, pid = value_of(worker, "[multiprocessing.Pool(2).map(double, [1, 2]), left.pid]", pool)
    assert doubled == [2, 4]
    assert not value_of(worker, f"os.path.exists('/proc/{pid}')")


def test_a_stopped_task_unwinds_and_the_imports_stay(worker, tmp_path):
    # A file that is being closed would swallow the exception that the signal raises.
    ready = f"os.mkdir('{tmp_path}/ready')"
    wait = f"import heavy, os, time\ntry:\n {ready}\n while 1: time.sleep(0.1)\nfinally:\n print('cleaned')"
    id = worker.grant(python=wait)
    worker.wait_for((tmp_path / "ready").exists)
    worker.send(worker.encoder.stop(id))
    assert worker.result(id).message.startswith("cleaned\nThe task was stopped at:")
    assert value_of(worker, "1") == 1
    assert (tmp_path / "imports").read_text() == "x"


def test_the_warm_process_is_replaced_if_it_dies(start_worker, shell):
    worker = start_worker(shell)
    assert worker.run(python="import os, time; os.kill(os.getppid(), 9); time.sleep(600)").code == 137
    assert worker.run(shell="true").code == 0
    assert value_of(worker, "1", "") == 1


def test_a_task_can_wrap_its_output_anew(worker):
    source = (
        "import io, sys\nsys.stderr.reconfigure(encoding='utf-8')\nsys.stdout = io.TextIOWrapper(sys.stdout.buffer)"
    )
    assert worker.run(python=f"{source}\nprint('wrapped'); exit(3)")[1:3] == (3, "wrapped\n")


def test_an_image_without_python_says_so(start_worker):
    result = start_worker(python="/nowhere").run(python="pass")
    assert (result.code, result.message) == (127, "python3: not found\n")


def test_a_tasks_path_chooses_its_python(worker, tmp_path):
    (tmp_path / "python3").write_text(f'#!/bin/sh\nCHOSEN=1 PATH=/shims:$PATH exec {worker.folder}/bin/python3 "$@"')
    (tmp_path / "python3").chmod(0o755)
    assert value_of(worker, "os.getenv('CHOSEN')") is None
    assert value_of(worker, "os.getenv('CHOSEN')", env={"PATH": str(tmp_path)}) == "1"
    assert value_of(worker, "os.getenv('CHOSEN')") is None
