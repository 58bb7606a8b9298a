"""An output prints as it was written, and works both as what it spells and as text."""

import pytest

from tidemill.api.reencoding import reencoded
from tidemill.engine.common.value_fields import has_output, output_fields, output_in
from tidemill.engine.common.written import NO_OUTPUT
from tidemill.engine.template import TemplateError, evaluate, render_pieces, render_text
from tidemill.engine.template.query import bind

ORDER = '{"zone": "é", "price": 19.90, "ok": true, "note": null, "lines": [ {"n":2.0,"a":1e3}, {"n":-0} ]}'


def names(text):
    stored = reencoded(output_fields(text))
    return {"out": output_in(stored) if has_output(stored) else NO_OUTPUT, "params": {"none": None, "list": [1, None]}}


@pytest.mark.parametrize(
    "text",
    [
        *("1.10", "4512e10", "12e3456", "007", "2.0", "-0", "1E+2", "0.10000000000000000001", "  42", "1\n"),
        *("true", "null", "[]", "{ }", "[1,2]", "[1, 2]", '{\n  "b": 1,\n  "a": "\\u00e9"\n}', '{"a":1,"a":2}'),
        *("123456789012345678901234567890", '{"id": 9223372036854775808}', "[" * 40 + "]" * 40, ORDER),
    ],
)
def test_an_output_prints_as_it_was_written(text):
    source = "{{ out }}|{{ out | string }}|{{ '' ~ out }}|{{ '%s' % out }}|{{ '{}'.format(out) }}"
    assert render_text(source, names(text + "\n")) == "|".join([text] * 5)


@pytest.mark.parametrize(
    ("text", "source", "printed"),
    [
        (ORDER, "out.price", "19.90"),
        (ORDER, "out.ok", "true"),
        (ORDER, "out.zone", "é"),
        (ORDER, "out.lines[0]", '{"n":2.0,"a":1e3}'),
        (ORDER, "out.lines[1:]", '[{"n":-0}]'),
        (ORDER, "out.lines | map(attribute='n') | list", "[2.0, -0]"),
        (ORDER, "out.keys() | list", '["zone", "price", "ok", "note", "lines"]'),
        (ORDER, "{'p': out.price, 'q': none}", '{"p": 19.90, "q": null}'),
        (ORDER, "out.lines | tojson", '[{"n": 2.0, "a": 1e3}, {"n": -0}]'),
        (ORDER, "out.note | default('-')", "-"),
        (ORDER, "out.title | default('-')", "-"),
        (ORDER, "out.price * 2", "39.8"),
        (ORDER, "out.price | float", "19.9"),
        (ORDER, "'%.1f' | format(out.price)", "19.9"),
        ('{"b": [1.0], "a": {}}', "out | tojson(1)", '{\n "b": [\n  1.0\n ],\n "a": {}\n}'),
        ("[1.10, 1.2, true]", "out | sort | join(' ')", "true 1.10 1.2"),
        ('["a"]', "out + ['b']", '["a", "b"]'),
        ('"1.10"', "out", "1.10"),
        ("4512e10", "out[:4]", "4512"),
        ("4512e10", "'v' + out", "v4512e10"),
        ("4512e10", "out | length", "7"),
        ("4512e10", "'v-X'.replace('X', out)", "v-4512e10"),
        ("3", "'7'.zfill(out) ~ '3-a'.removeprefix(out)", "007-a"),
        ("4512e10", "out | upper", "4512E10"),
        ("1.10", "out.split('.')[1]", "10"),
        ("1.10", "{'v': out} | urlencode", "v=1.10"),
        ("200", "{'200': 'ok'}[out]", "ok"),
        ("200", "{200: 'ok'}.get(out)", "ok"),
        ("null", "out | default('-')", "-"),
        ("", "out | default('-')", "-"),
        ("", "out | trim", ""),
        ("", "out | tojson", "null"),
        ("", "out.rows | default(0)", "0"),
        (ORDER, "(out | airflow).lines", "[{'n': 2.0, 'a': 1000.0}, {'n': 0}]"),
        (ORDER, "(out | airflow).note | default('-') ~ (out | airflow).ok", "NoneTrue"),
        ("", "out | airflow", "None"),
    ],
)
def test_what_is_made_from_an_output(text, source, printed):
    assert render_text(f"{{{{ {source} }}}}", names(text)) == printed


@pytest.mark.parametrize(
    ("text", "expression"),
    [
        ("200", "out == 200 and out == '200' and out != '201' and out > 30 and out > '30' and out is integer"),
        ("200", "out in ['200'] and out in [200] and out in {'200': 1} and '20' in out and out in '200 204'"),
        ("2024", "out.splitlines() == ['2024'] and out.startswith('20') and out < '2024-03'"),
        ("1.10", "out == 1.1 and out == '1.10' and out != '1.1' and out is float"),
        ("true", "out and out == true and out == 'true' and out is true and out is boolean and out is not integer"),
        ("false", "not out and out == 'false' and out is false and out is sameas false"),
        ("null", "not out and out is none and out == none and out == 'null'"),
        ("", "not out and out is none and out == '' and out.splitlines() == [] and out | length == 0"),
        ("[1, 2]", "out == [1, 2] and out | length == 2 and out.count(1) == 1 and out.splitlines() == ['[1, 2]']"),
        ("18446744073709551617", "out - 1 == 2 ** 64 and out == '18446744073709551617'"),
        ("", "(out | airflow) is none and (out | airflow) == none and not (out | airflow)"),
    ],
)
def test_an_output_is_both_what_it_spells_and_text(text, expression):
    assert evaluate(expression, names(text)) is True


@pytest.mark.parametrize(
    ("text", "source", "message"),
    [
        ("", "{{ out }}", "out is empty"),
        ("", "{{ '/data/' ~ out }}", "out is empty"),
        ("", "{{ '/data/' + out }}", "out is empty"),
        ("", "{{ out | raw }}", "out is empty"),
        (ORDER, "{{ out.note }}", "out.note is null"),
        (ORDER, "{{ out.note | string }}", "out.note is null"),
        (ORDER, "{{ out.note | upper }}", "out.note is null"),
        (ORDER, "{{ out.get('absent') }}", r"out.get\(…\) is null"),
        ("", "{{ '%s' % params.none }}", "params.none is null"),
        ("", "{{ '%s' | format(params.none) }}", "params.none is null"),
        ("", "{{ '{}'.format(params.none) }}", "params.none is null"),
        ("", "{{ params.none | urlencode }}", "params.none is null"),
        ("", "{{ params | urlencode }}", "params holds a null"),
        ("", "{{ params.list }}", "params.list holds a null"),
        ("", "{{ params.list | join(',') }}", "params.list holds a null"),
        ("", "{% set a %}{{ params.none }}{% endset %}", "params.none is null"),
    ],
)
def test_a_null_is_named_and_never_printed(text, source, message):
    with pytest.raises(TemplateError, match=f"^{message}, so it cannot be printed"):
        render_text(source, names(text))


def test_a_query_binds_a_null_and_what_an_output_spells():
    def bound(source):
        return bind(render_pieces(source, names(ORDER), binds_values=True), None).values

    values = bound("SELECT {{ out.note }}, {{ out.ok }}, {{ out.price }}, '{{ out.price }}'")
    assert [(type(each), each) for each in values] == [(type(None), None), (bool, True), (float, 19.9), (str, "19.90")]
    with pytest.raises(TemplateError, match="is null"):
        bound("SELECT 'a{{ out.note }}'")


@pytest.mark.parametrize("source", ["[out] * 90000", "range(90000) | map('default') | map('replace', '0', out) | list"])
def test_a_short_number_with_a_long_text_counts_against_the_budget(source):
    with pytest.raises(TemplateError, match="Do the heavy work"):
        render_text(f"{{{{ {source} }}}}", names("1." + "0" * 200_000))


@pytest.mark.parametrize("member", ["source", "text", "_text", "real", "bit_length()", "__class__", "append(1)"])
@pytest.mark.parametrize("text", ["1", "[1]", "null"])
def test_an_output_shows_no_member_of_its_own(text, member):
    with pytest.raises(TemplateError, match="has no"):
        render_text(f"{{{{ out.{member} }}}}", names(text))
