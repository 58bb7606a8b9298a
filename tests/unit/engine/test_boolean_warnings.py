import pytest

from tests.unit.engine.test_compile import compiled, task

SPEC = {"params": {"full": {"default": True}, "mode": {"default": "true"}}, "vars": {"dry": False}}


def warnings(script):
    return [each.message for each in compiled(task("a") | {"shell": script}, **SPEC).warnings]


@pytest.mark.parametrize(
    ("script", "name"),
    [
        ("if [ {{ params.full }} = true ]; then a; fi", "params.full"),
        ('[[ "{{params.full}}" != "false" ]] && a', "params.full"),
        ("test 'true' == {{ params['full'] }}", "params['full']"),
        ("if ! {{ vars.dry }}; then a; fi", "vars.dry"),
        ("case {{ is_latest }} in\n  true) a;;\nesac", "is_latest"),
    ],
)
def test_a_script_that_expects_lower_case_is_warned_of(script, name):
    (message,) = warnings(script)
    assert f"Write {{{{ {name} | lower }}}}" in message


@pytest.mark.parametrize(
    "script",
    [
        "[ {{ params.full }} = True ]",
        "[ {{ params.full | lower }} = true ]",
        "[ {{ params.mode }} = true ]",
        "a {{ params.full }}",
    ],
)
def test_a_script_that_works_is_not(script):
    assert warnings(script) == []
