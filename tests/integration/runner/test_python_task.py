"""What a task's Python gets from its runner."""

import ast

import pytest

from tidemill.runner.sources import python_source


def test_info_is_logged_once_and_the_tasks_own_setup_wins(run, python3):
    named = "import logging\nlog = logging.getLogger('etl')\n"
    assert run(python=named + "log.info('a'); log.debug('b')", tools=python3).log == "INFO:etl:a\n"
    assert run(python=named + "logging.info('a'); log.info('b')", tools=python3).log == "INFO:root:a\nINFO:etl:b\n"
    own = named + "logging.basicConfig(level='DEBUG', format='> %(message)s'); log.debug('a')"
    assert run(python=own, tools=python3).log == "> a\n"


def test_a_traceback_has_the_tasks_name_and_lines_and_no_others(run, python3):
    result = run(python="def f():\n    return 1 / 0\n\nf()", tools=python3)
    lines = [line.strip() for line in result.log.splitlines() if line.strip(" ~^")]
    assert (result.code, lines[1:]) == (
        1,
        [
            *('File "<task load>", line 4, in <module>', "f()"),
            *('File "<task load>", line 2, in f', "return 1 / 0"),
            "ZeroDivisionError: division by zero",
        ],
    )


def test_a_threads_traceback_has_the_tasks_lines(run):
    log = run(python="import threading\ndef f():\n    return 1 / 0\nthreading.Thread(target=f, name='w').start()").log
    assert log.startswith("Exception in thread w:\n")
    assert "return 1 / 0" in log


def test_a_syntax_error_shows_its_line(run, python3):
    log = run(python="a = 1\nb = = 2", tools=python3).log
    assert 'File "<task load>", line 2' in log
    assert "b = = 2" in log
    assert "<string>" not in log


def test_the_source_is_the_main_module_and_sees_nothing_of_the_runner(run, python3):
    source = """
import multiprocessing, sys
def double(n): return 2 * n
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(__name__, sys.argv, pool.map(double, [2]), [name for name in dir() if name[0] != "_"])
"""
    assert run(python=source, tools=python3).log == "__main__ ['-c'] [4] ['double', 'multiprocessing', 'pool', 'sys']\n"


@pytest.mark.parametrize("secrets", [{}, {"connections": ["db"], "secret": {"URL": "x://a:hunter2@b"}}])
@pytest.mark.parametrize(("ending", "says_where"), [("pass", True), ("sys.exit(0)", False)])
def test_a_stopped_task_cleans_up_and_is_no_success(start, finish, python3, secrets, ending, says_where):
    source = f"""
import sys, time
try:
    print("ready"); time.sleep(30)
except Exception:
    print("caught")
finally:
    time.sleep(0.5)
    print("tidied")
    {ending}
"""
    process = start(python=source, tools=python3, **secrets)
    assert process.stdout.readline() == b"ready\n"
    process.terminate()
    result = finish(process)
    assert (result.code, result.log.splitlines()[0]) == (143, "tidied")
    assert ('stopped at:\n  File "<task load>", line 4' in result.log) == says_where


def test_a_stopped_coroutine_cleans_up(start, finish):
    source = """
import asyncio
async def wait():
    try:
        asyncio.get_running_loop().call_later(0, print, "ready")
        await asyncio.sleep(30)
    finally:
        await asyncio.sleep(0)
        print("tidied")
asyncio.run(wait())
"""
    process = start(python=source)
    assert process.stdout.readline() == b"ready\n"
    process.terminate()
    result = finish(process)
    assert (result.code, result.log.splitlines()[0]) == (143, "tidied")


def test_what_travels_in_a_job_is_python_3_6_and_imports_no_tidemill():
    for modules in (("python_values", "python_task"), ("masking", "masked_log"), ("archive", "transfer")):
        nodes = list(ast.walk(ast.parse(python_source(*modules), feature_version=(3, 6))))
        assert not [node for node in nodes if isinstance(node, ast.ImportFrom) and "tidemill" in node.module]
        # Python 3.12 writes and parses quotes in an f-string that 3.11 refuses, whatever the `feature_version`.
        assert not [node for node in nodes if isinstance(node, ast.JoinedStr)]
        assert not [node for node in nodes if getattr(node, "annotation", None) or getattr(node, "returns", None)]
