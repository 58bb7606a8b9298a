"""Values in scripts, run through real shells."""

import os
import random
import subprocess

import pytest

from dev.tools import has_busybox
from tidemill.engine.template import TemplateError, render_script
from tidemill.engine.template.lint import Scope, validate

SHELLS = [["sh"], ["bash"], *([["busybox", "sh"]] if has_busybox() else [])]
every_shell = pytest.mark.parametrize("shell", SHELLS, ids=" ".join)

HOSTILE = [
    *("plain", "", "a  b", "it's", '"', "'\"'", "\\", "\\n", "*", "~", "-n", "7", "é✓", "a\nb", "\ta", "a,b", "#x"),
    *("$(touch ran)", "`touch ran`", "; touch ran", "'; touch ran; '", '"; touch ran; "', "a[$(touch ran)]"),
    *("$HOME", "${TIDEMILL_VALUE_1}", "{{ ds }}", "})", "&", "EOF", "x\nEOF\ntouch ran", "esac"),
]
# Each prints <VALUE>.
POSITIONS = [
    "p {{ x }}",
    'p "{{ x }}"',
    "p '{{ x }}'",
    'v={{ x }}; p "$v"',
    "p $none{{ x }}",
    'p "$none{{ x }}"',
    'printf %s "$(p {{ x }})"',
    "printf %s \"$(p '{{ x }}')\"",
    'printf %s "$(case a in a) p {{ x }};; esac)"',
    'printf %s "$( (true); p "{{ x }}")"',
    'v=`p {{ x }}`; printf %s "$v"',
    'printf %s "`p {{ x }}`"',
    'printf %s "`p \\"{{ x }}\\"`"',
    "p ${none:-{{ x }}}",
    "p ${none:-'{{ x }}'}",
    'p "${none:-{{ x }}}"',
    'p "${none:-"{{ x }}"}"',
    'v={{ x }}{{ x }}; p "${v#{{ x }}}"',
    "# it's {{ x }}\np {{ x }}",
    "eval true # {{ x }}\np {{ x }}",
    ": a#'\n'; p {{ x }}",
    ": \\' $((1 << 2)) ${#none}; p {{ x }}",
    "p {{ x }}>&1",
    'for v in {{ x }}; do p "$v"; done',
    "case {{ x }} in {{ x }}) p {{ x }};; esac",
    ": <<'A' <<-B\nit's\nA\n\t\"\n\tB\np {{ x }}",
    "{% set v %}{{ x }}{% endset %}p {{ v }}",
    "{% macro m(v) %}{{ v }}{% endmacro %}p '{{ m(x) }}'",
    "p {% filter string %}{{ x }}{% endfilter %}",
    "p {{ ('' | raw) ~ x }}",
    "p {{ ('' | raw) + x }}",
    "p {{ ('%s' | raw) % x }}",
    "p {{ [x | raw] | join }}",
    "{{ \"p '\" | raw }}{{ x }}'",
]


def run(shell, source, context, directory):
    script = render_script(source, context)
    (directory / "script").write_text("p() { printf '<%s>' \"$@\"; }\n" + script.text, encoding="utf-8")
    env = {"PATH": os.environ["PATH"], **script.env}
    done = subprocess.run([*shell, "script"], env=env, cwd=directory, capture_output=True, timeout=60)
    assert (done.stderr, done.returncode) == (b"", 0)
    assert not (directory / "ran").exists()
    return done.stdout.decode()


def for_each_value(source):
    return "{% for x in values %}" + source + "\n{% endfor %}"


@every_shell
@pytest.mark.parametrize("position", POSITIONS)
def test_a_value_stays_text(shell, position, tmp_path):
    printed = run(shell, for_each_value(position), {"values": HOSTILE}, tmp_path)
    assert printed == "".join(f"<{value}>" for value in HOSTILE)


@every_shell
def test_here_documents(shell, tmp_path):
    source = for_each_value("cat <<EOF\n{{ x }}\n'{{ x }}' \"{{ x }}\" ${none:-{{ x }}} $(p {{ x }})\nEOF")
    printed = run(shell, source, {"values": HOSTILE}, tmp_path)
    assert printed == "".join(f"{x}\n'{x}' \"{x}\" {x} <{x}>\n" for x in HOSTILE)


@every_shell
def test_random_quoting(shell, tmp_path):
    rng = random.Random(7)
    values = ["".join(rng.choices("ab1 \n\t'\"\\$`(){}[]*?;&|<>#~!=-é", k=rng.randrange(6))) for _ in range(100)]

    def word(depth):
        source = expected = ""
        for _ in range(rng.randint(1, 3)):
            index = rng.randrange(len(values))
            hole, value = f"{{{{ v[{index}] }}}}", values[index]
            options = [
                (hole, value),
                (f"'\"\\{hole}$'", f'"\\{value}$'),
                (f'"\'\\"{hole}\\\\"', f"'\"{value}\\"),
                ("\\'.", "'."),
            ]
            if depth:
                inner, printed = word(depth - 1)
                options += [(f'"$(p {inner})"', f"<{printed}>"), (f"${{none:-{inner}}}", printed)]
            more_source, more_expected = rng.choice(options)
            source, expected = source + more_source, expected + more_expected
        return source, expected

    words = [word(2) for _ in range(150)]
    printed = run(shell, "\n".join(f"p {source}" for source, _ in words), {"v": values}, tmp_path)
    assert printed == "".join(f"<{expected}>" for _, expected in words)


@every_shell
def test_a_value_longer_than_one_variable_can_be(shell, tmp_path):
    value = "é'" * 90_000
    assert run(shell, "p {{ x }}", {"x": value}, tmp_path) == f"<{value}>"


def test_places_of_bash(tmp_path):
    source = """
        list=({{ x }} b); p "${list[0]}" ${#list[@]} "${list[{{ n }}]}"
        [[ {{ x }} == {{ x }} && {{ n }} -eq 1 ]] && (({{ n }}<2)) && p yes
        [[ axb =~ {{ 'a.b' }} ]] || p literal
        cat <<< {{ x }}
        p {1..{{ n + 1 }}} $'\\t{{ n }}' $(( $(printf %s {{ x }} | wc -c) + {{ n }} ))
    """
    printed = run(["bash"], source, {"x": "a *", "n": 1}, tmp_path)
    assert printed == "<a *><2><b><yes><literal>a *\n<1><2><\t1><4>"


NEED_AN_INTEGER = [
    *("unset 'a[{{ x }}]'", "declare a[{{ x }}]=1", "eval $(({{ x }}))"),
    *("echo $(( {{ x }} + 1 ))", 'echo "$(( ("{{ x }}") ))"', "(( {{ x }} ))", "echo $[{{ x }}]", "let n={{ x }}"),
    *(
        "for ((i = 0; i < {{ x }}; i++)); do :; done",
        "[[ {{ x }} -eq 1 ]]",
        "if [[ a && 1 -lt '{{ x }}' ]]; then :; fi",
    ),
    *("echo ${a[{{ x }}]}", "a[{{ x }}]=1", "a=([{{ x }}]=1)", "echo ${a:{{ x }}}", "echo ${a:1:{{ x }}}"),
    *("declare -i n={{ x }}", "echo >&{{ x }}", "cat <<E\n$(({{ x }}))\nE", "echo `echo $(({{ x }}))`"),
]
NEED_A_PLAIN_WORD = [
    *("cat <<'E'\n{{ x }}\nE", "cat <<\\E\n{{ x }}\nE", "echo $'{{ x }}'", "eval echo {{ x }}", "trap 'rm {{ x }}' 0"),
    *("sudo bash -ec 'echo {{ x }}'", "ssh host ls {{ x }}", "sh <<E\necho {{ x }}\nE", "bash <<< {{ x }}"),
    *("read {{ x }}", "printf -v {{ x }} a", "[[ -v {{ x }} ]]", "declare {{ x }}=1", "declare -a a={{ x }}"),
]
NEVER_WORK = ["echo \\{{ x }}", 'echo "\\{{ x }}"', "echo ${{ x }}", "echo ${A_{{ x }}}", "cat <<{{ x }}\na\n"]


@pytest.mark.parametrize(
    ("source", "accepted", "refused"),
    [(source, "12", "word") for source in NEED_AN_INTEGER]
    + [(source, "word", "a[$(id)]") for source in NEED_A_PLAIN_WORD],
)
def test_places_that_take_only_some_values(source, accepted, refused):
    assert render_script(source, {"x": accepted}) == (source.replace("{{ x }}", accepted), {})
    assert validate(source, "script", Scope(["x"])) == []
    with pytest.raises(TemplateError, match="The value on line"):
        render_script(source, {"x": refused})


@pytest.mark.parametrize("source", NEVER_WORK)
def test_places_that_take_no_value(source):
    with pytest.raises(TemplateError) as refusal:
        render_script(source, {"x": 1})
    assert validate(source, "script", Scope(["x"])) == [str(refusal.value)]


@pytest.mark.parametrize("line", ["{{ 'EOF' }}", "E{{ 'O' }}{{ 'F' }}", "a\n\t{{ '' }}EOF"])
def test_a_value_cannot_end_a_quoted_here_document(line):
    with pytest.raises(TemplateError, match="would end the here-document"):
        render_script(f"cat <<-'EOF'\n{line}\nid\nEOF", {})


def test_only_what_needs_a_variable_gets_one():
    script = render_script("cp {{ a }} {{ b }} '{{ b }}'{{ ' -v' if false }}", {"a": "s3://b/2024-03-05", "b": "a b"})
    assert script.text == "cp s3://b/2024-03-05 \"${TIDEMILL_VALUE_1}\" ''\"${TIDEMILL_VALUE_1}\"''"
    assert script.env == {"TIDEMILL_VALUE_1": "a b"}


def test_raw_makes_a_value_code(tmp_path):
    assert run(["sh"], "{{ x | raw }}", {"x": "p a; p b"}, tmp_path) == "<a><b>"


@pytest.mark.parametrize("source", ["echo a\r\necho b", "echo {{ 'a' }}\r\necho b"])
def test_windows_line_ends(source):
    assert render_script(source, {}).text == "echo a\necho b"


def test_any_script_gives_a_result_or_a_refusal():
    rng = random.Random(3)
    tokens = [
        *"'\"`\\$()[]\n #;",
        "${a",
        "}",
        "$((",
        "<<E",
        "<<'E'",
        "\nE\n",
        "[[ ",
        "case ",
        *[" {{ x }}", "{{ x }}"] * 2,
    ]
    for _ in range(1500):
        source = "".join(rng.choices(tokens, k=rng.randint(1, 14)))
        try:
            assert "a b" not in render_script(source, {"x": "a b"}).text
        except TemplateError as error:
            assert str(error).startswith("The value on line"), source
