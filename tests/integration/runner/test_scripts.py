"""Scripts as people write them."""

from datetime import UTC, datetime

import pytest

from tidemill.engine.template import TemplateError, render_script

AT = datetime(2024, 3, 5, tzinfo=UTC)
PRINT = "printf '<%s>'"


@pytest.mark.parametrize(
    ("action", "result"),
    [
        ({"shell": "#!/usr/bin/env bash\n[[ a == a ]] && echo $LINENO {{ x }}"}, (0, "2 a; b\n")),
        ({"shell": "\n#! /bin/bash\nfalse | cat\necho unreached"}, (1, "")),
        ({"shell": "#!/usr/bin/env -S bash -u\n[[ $- == *u* ]]"}, (0, "")),
        ({"shell": "#!/bin/sh -\nfalse\necho unreached"}, (1, "")),
        ({"bash": "#!/bin/sh\n[[ a == a ]]"}, (0, "")),
        ({"bash": "#!/bin/bash -x\ntrue"}, (0, "+ true\n")),
        ({"shell": "#!/usr/bin/env python3\nprint('{{ at }}', '$HOME')\nexit(3)"}, (3, f"{AT} $HOME\n")),
        ({"shell": "#!!! important\necho a"}, (0, "a\n")),
    ],
)
def test_a_first_line_that_names_a_program_is_honoured(run, action, result):
    done = run(context={"x": "a; b", "at": AT}, **action)
    assert (done.code, done.log) == result


def test_another_language_takes_no_value_that_could_be_code(run):
    with pytest.raises(TemplateError, match="names no shell"):
        run(shell="#!/usr/bin/env python3\nprint('{{ x }}')", context={"x": "');exit('"})


@pytest.mark.parametrize(
    ("source", "printed"),
    [
        ("echo a \\\n{% for t in 'bc' %}\n  -t {{ t }} \\\n{% endfor %}\n  end", "a -t b -t c end\n"),
        ("echo a \\\n  {% for t in '' %}\n  {{ t }} \\\n  {% endfor %}\n  end", "a end\n"),
        ("echo a \\\n{% if false %}\n--b\n{% else %}\n--c\n{% endif %}\necho next", "a --c\nnext\n"),
        ("echo a \\\n{% for t in 'bc' %}\n  {{ t }} \\\n{% endfor %}\necho next", "a b c\nnext\n"),
        ("{% if true %}\n  echo a \\\n{% endif %}\n  echo next", "a\nnext\n"),
        ("cat <<E\na\n{% if true %}\n  b\n{% endif %}\nE", "a\n\n  b\n\n"),
    ],
)
def test_a_line_of_tags_does_not_end_a_continued_command(run, source, printed):
    assert run(shell=source).log == printed


SECOND_READINGS = [
    "cat <<'E'\n<{{ x }}>\nE",
    """sh -c 'printf "<%s>" {{ x }}'""",
    """sh -c 'printf "<%s>" "{{ x }}"'""",
    f'''sh -c "{PRINT} '{{{{ x }}}}'"''',
    f'eval "v={{{{ x }}}}"; {PRINT} "$v"',
    f"sh <<E\n{PRINT} {{{{ x }}}}\nE",
    f"sh <<'E'\n{PRINT} {{{{ x }}}}\nE",
]


@pytest.mark.parametrize("source", SECOND_READINGS)
def test_harmless_values_are_one_word_to_a_second_reader(run, source):
    values = [AT, "s3://lake/day=2024-03-05", "day=1", "manual__2024-03-05T00:00:00+00:00", "a%20b", "Zürich"]
    log = run(shell="{% for x in values %}" + source + "\n{% endfor %}", context={"values": values}).log
    assert log.replace("\n", "") == "".join(f"<{value}>" for value in values)


@pytest.mark.parametrize("source", SECOND_READINGS)
@pytest.mark.parametrize("value", ["a b", "a;b", "$(id)", "a'b", 'a"b', "a\nb", "*", "2024-03-05 00;id", "a\\"])
def test_other_values_are_still_refused_there(source, value):
    with pytest.raises(TemplateError, match="plain word"):
        render_script(source, {"x": value})


@pytest.mark.parametrize("source", ["sh -c '{{ x }} ls'", "sh -c 'a; env {{ x }} ls'", "eval {{ x }} ls"])
def test_a_value_cannot_become_an_assignment(source):
    assert render_script(source, {"x": "s3://lake/day=1"}).text == source.replace("{{ x }}", "s3://lake/day=1")
    with pytest.raises(TemplateError, match="plain word"):
        render_script(source, {"x": "PATH=/tmp"})
