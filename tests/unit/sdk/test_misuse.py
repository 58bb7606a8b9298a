"""Code that takes a task for its result."""

import pytest

from tests.unit.sdk.test_building import build, tasks_of
from tidemill import Workflow, call, shell, task
from tidemill.engine import template

HEAD = (
    "@task\ndef rows(): return 0\ndef load(table, *, full=False): ...\nwith Workflow('w', defaults={'image': 'x'}):\n"
)


@pytest.mark.parametrize(
    ("code", "cure"),
    [
        *(
            (code, "test it with when=")
            for code in (
                "if rows(): join('a')",
                "while not rows(): break",
                "rows() and join('a')",
                "if rows() > 0: join('a')",
                "if 0 == rows(): join('a')",
                "if rows() != 'yes': join('a')",
                "if rows() == None: join('a')",
                "if rows() == rows(): join('a')",
                "if rows()['n'] >= 1: join('a')",
                "if rows().output == 1: join('a')",
                "if rows() in (1, 2): join('a')",
                "if 'eu' in rows(): join('a')",
                "if shell('a', 'x') == 'yes': join('b')",
                "if call('a', 'm:f'): join('b')",
                "join('a', when=0 < rows() < 9)",
                "join('a', when=(rows() > 1) & (rows() < 9))",
                "rows() + 1",
                "'a' + rows()",
                "len(rows())",
                "range(rows())",
                "max(rows(), 1)",
                "'%d' % rows()",
            )
        ),
        ("if shell('a', 'x'): join('b')", "cannot decide an if"),
        ("if wait.file('a', '/x'): join('b')", "cannot decide an if"),
        ("join('a') > join('b')", "joined by >> and <<"),
        ("[join('a')] > join('b')", "joined by >> and <<"),
        ("call('a', load, {'tabel': 1})", 'Did you mean "table"?'),
        ("call('a', load, {'table': 1, 'ful': 1})", 'Did you mean "full"?'),
        ("call('a', load)", "missing a required argument: 'table'"),
    ],
)
def test_build_refuses_with_the_line_and_the_cure(tmp_path, code, cure):
    result = build(tmp_path, f"{HEAD}  {code}")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "flow.py:6: " in result.stderr and cure in result.stderr


@task
def rows():
    return 0


def any_keywords(table, **others): ...


def test_a_comparison_or_a_format_becomes_a_template():
    with Workflow("w", defaults={"image": "x"}) as flow:
        a, b = rows(), rows()
        shell("more", "x", when=a > 2)
        shell("same", "x", when=a == b)
        shell("null", "x", when=a != None)  # noqa: E711
        shell("text", f"{a:05d} {[a.output, b.output]}")
    tasks = tasks_of(flow)
    context = {"tasks": {"rows": {"output": 3}, "rows_2": {"output": 4}}}
    assert [template.evaluate(tasks[name]["when"], context) for name in ("more", "same", "null")] == [True, False, True]
    assert template.render_text(tasks["text"]["shell"], context) == "00003 [3, 4]"
    assert tasks["same"]["dependsOn"] == tasks["text"]["dependsOn"] == ["rows", "rows_2"]


def test_asking_which_task_or_whether_there_is_one_still_works():
    with Workflow("w", defaults={"image": "x"}) as flow:
        previous, made = None, []
        for name in "abc":
            made.append(shell(name, "x"))
            if previous:
                previous >> made[-1]
            previous = made[-1]
        function = rows()
        call("d", any_keywords, {"table": 1, "other": 2}, depends_on=[previous] if previous else [])
        assert made.index(previous) == 2 and function not in made and function in {function}
    assert [tasks_of(flow)[name]["dependsOn"] for name in "bcd"] == [["a"], ["b"], ["c"]]
