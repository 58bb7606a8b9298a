"""The interpreter beside real Jinja, on generated templates: the same text, or a difference that is listed here."""

import json
import re
from collections.abc import Iterator
from copy import deepcopy
from functools import wraps
from random import Random

import jinja2
import pytest

from tests.unit.template import generated
from tidemill.engine.template import TemplateError, render_text

# Python warns of the nonsense that Jinja compiles.
pytestmark = pytest.mark.filterwarnings("ignore::SyntaxWarning")
# Only `default` and `is defined` take what is absent, where Jinja also passes it on or tests its type.
ABSENT = r'has no "|is not defined here|An empty list has no'
DELIBERATE_REFUSALS = {
    "Jinja prints None": r"null, so it cannot be printed",
    "Jinja's `select` takes anything false for a list": r"A list is needed here, not (null|a boolean|a number)",
    "Jinja takes a list as a key for an absent one": r"unhashable type",
    "Jinja's `%` would format text": r"needs a number, not text",
}
DELIBERATELY_ACCEPTED = {
    "`indent`, `truncate` and a padded field make text of any value": r"\| (indent|truncate)|:>4",
    "The first or last item of what is no list is absent, and need not be used": r"\| (first|last)",
}


def eager(function):
    @wraps(function)
    def listed(*args, **kwargs):
        result = function(*args, **kwargs)
        return list(result) if isinstance(result, Iterator) else result

    return listed


def default(value, default_value="", boolean=False):
    return default_value if value is None or isinstance(value, jinja2.Undefined) or (boolean and not value) else value


class Undefined(jinja2.StrictUndefined):
    made = 0

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        Undefined.made += 1


# Airflow's settings, and three deliberate changes: filters give lists and not generators, `default` also replaces
# null, and `tojson` does not escape HTML.
JINJA = jinja2.Environment(undefined=Undefined, optimized=False)
JINJA.filters = {name: eager(function) for name, function in JINJA.filters.items()} | {
    "default": default,
    "d": default,
    "tojson": lambda value, indent=None: json.dumps(value, indent=indent, sort_keys=True),
}


def by_jinja(source):
    """None if it fails. It gets a copy of the data, since its `indent` appends to a list."""
    try:
        return JINJA.from_string(source).render(deepcopy(generated.DATA))
    except (jinja2.TemplateRuntimeError, TypeError, ValueError, ArithmeticError, LookupError, AttributeError):
        return None


def is_listed(differences, text):
    return any(re.search(pattern, text) for pattern in differences.values())


@pytest.mark.parametrize(("generate", "seeds"), [(generated.expression, 2000), (generated.template, 400)])
def test_generated_templates_render_as_in_jinja(generate, seeds):
    agreed = 0
    for seed in range(seeds):
        source = generate(Random(seed))
        Undefined.made = 0
        expected = by_jinja(source)
        try:
            text = render_text(source, generated.DATA)
        except TemplateError as error:
            absent_in_both = Undefined.made and re.search(ABSENT, str(error))
            assert expected is None or absent_in_both or is_listed(DELIBERATE_REFUSALS, str(error)), (seed, source)
            continue
        assert text == expected or (expected is None and is_listed(DELIBERATELY_ACCEPTED, source)), (seed, source)
        agreed += text == expected
    assert agreed > seeds / 2


@pytest.mark.parametrize(
    ("source", "in_jinja", "here"),
    [
        ("{{ m | dictsort }}", "[('a', 2), ('b', 1)]", "[['a', 2], ['b', 1]]"),
        ("{{ {1: 2} }}", "{1: 2}", "{'1': 2}"),
    ],
)
def test_what_a_printed_list_or_map_holds_is_json_data(source, in_jinja, here):
    assert (by_jinja(source), render_text(source, generated.DATA)) == (in_jinja, here)
