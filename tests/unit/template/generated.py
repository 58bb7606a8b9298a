"""Random templates from a grammar. Most of their parts have the right type, and a few have any."""

import re
from random import Random

DATA = {
    "n": 3,
    "zero": 0,
    "price": 2.5,
    "yes": True,
    "nothing": None,
    "s": " a-B c ",
    "digits": "12",
    "lines": "one\n\ntwo é\n",
    "ns": [3, 1, 2, 1],
    "ws": ["b", "A", "a"],
    "empty": [],
    "m": {"b": 1, "a": 2},
    "rows": [{"n": 2, "k": "b"}, {"n": 1, "k": "a"}, {"n": 2, "k": "B", "x": 5}],
}

# Each symbol's leaves, and then its other forms, with ` ¦ ` between them. A symbol in a form is <name>.
_GRAMMAR = {
    "small": ("0 ¦ 1 ¦ 2 ¦ 3 ¦ -1 ¦ n", "1 ¦ 2"),
    "int": (
        "0 ¦ 1 ¦ 2 ¦ 7 ¦ -3 ¦ n ¦ zero ¦ m.a ¦ m['b'] ¦ rows.0.n ¦ i",
        """<int> + <int> ¦ <int> - <int> ¦ <int> * <int> ¦ <int> // <int> ¦ <int> % <int> ¦ <small> ** <small>
        ¦ -<int> ¦ +<int> ¦ <int> | abs ¦ <any> | int ¦ <text> | int(5) ¦ <text> | int(base=16) ¦ <list> | length
        ¦ <text> | count ¦ <ints> | sum ¦ <ints> | sum(start=<int>) ¦ <rows> | sum(attribute='n') ¦ <ints> | min
        ¦ <ints> | max ¦ <ints> | first ¦ <ints> | last ¦ <ints>[<small>] ¦ <ints>.count(<int>)
        ¦ <ints>.index(<small>) ¦ <text>.find(<text>) ¦ <text>.rfind(<text>) ¦ <text>.count(<text>)
        ¦ <text> | wordcount ¦ <map>.get(<text>, <int>) ¦ <map> | length ¦ <int> if <bool> else <int>
        ¦ <int> or <int> ¦ <int> and <int> ¦ <absent> | default(<int>) ¦ <int> | default(<int>, true)
        ¦ (<rows> | max(attribute='n')).n ¦ (<int>, <int>)[<small>] ¦ {<int>: 1, 2: 3}[<small>]""",
    ),
    "number": (
        "price ¦ 0.5 ¦ -1.25 ¦ 1e3 ¦ n",
        """<int> ¦ <number> / <number> ¦ <number> * <int> ¦ <number> - <number> ¦ <number> // <number>
        ¦ <any> | float ¦ <number> | round ¦ <number> | round(<small>) ¦ <number> | round(1, 'floor')
        ¦ <number> | round(method='ceil')""",
    ),
    "text": (
        "s ¦ digits ¦ lines ¦ '' ¦ 'a' ¦ '-' ¦ 'B c' ¦ '<&>' ¦ \"it's\" ¦ ws[0] ¦ w",
        """<text> + <text> ¦ <any> ~ <any> ¦ <text> * <small> ¦ <text>[<small>] ¦ <text>[<small>:]
        ¦ <text>[:<small>:<small>] ¦ <text> | upper ¦ <any> | lower ¦ <text> | title ¦ <text> | capitalize
        ¦ <text> | trim ¦ <text> | trim(<text>) ¦ <text> | trim(chars='a ') ¦ <text> | center(9)
        ¦ <text> | center(width=4) ¦ (<text> | center)[36:44] ¦ <text> | indent
        ¦ <text> | indent(<small>, <bool>, blank=<bool>) ¦ <text> | indent('> ') ¦ <text> | reverse
        ¦ <text> | truncate(5, <bool>, '…', 0) ¦ <text> | replace(<text>, <any>)
        ¦ <text> | replace('a', 'b', <small>) ¦ <text> | replace('a', 'b', count=none) ¦ <text> | first
        ¦ <text> | last ¦ <any> | string ¦ <any> | tojson ¦ <map> | tojson(indent=2) ¦ <text> | urlencode
        ¦ <map> | urlencode ¦ <pairs> | urlencode ¦ <list> | join ¦ <list> | join(<text>) ¦ <list> | join(<int>)
        ¦ <rows> | join(d=',', attribute='k') ¦ <texts> | max ¦ <texts> | min(case_sensitive=true) ¦ '%s' % <any>
        ¦ '%s=%03d' % (<any>, <int>) ¦ '%(a)s%%' % <map> ¦ '%r' % <any> ¦ '%.2f' | format(<number>)
        ¦ '%(x)s' | format(x=<any>) ¦ '{}/{:>4}'.format(<any>, <text>) ¦ '{k!r}{0:03d}'.format(<int>, k=<any>)
        ¦ <text>.strip() ¦ <text>.lstrip(<text>) ¦ <text>.title() ¦ <text>.replace(<text>, <text>)
        ¦ <text>.zfill(<small>) ¦ <text>.ljust(4, '.') ¦ <text>.removeprefix(<text>) ¦ <text>.join(<texts>)
        ¦ <text> if <bool> else <text> ¦ <text> or <text> ¦ <text> | d(<text>, boolean=true) ¦ <absent> | default
        ¦ (<text> if <bool>) ~ '' ¦ (<text> if <bool>) | default('else') ¦ f(<any>) ¦ f(<any>, b=<any>)
        ¦ f(*<ints>[:2]) ¦ f(**<map>) ¦ (<any>, <int>) | string ¦ {<int>: <any>} | tojson""",
    ),
    "bool": (
        "true ¦ false ¦ yes",
        """not <any> ¦ <bool> and <bool> ¦ <bool> or <bool> ¦ <any> == <any> ¦ <any> != <any> ¦ <number> < <number>
        ¦ <int> <= <int> < <int> ¦ <text> >= <text> ¦ <ints> > <ints> ¦ <any> in <list> ¦ <text> not in <text>
        ¦ <text> in <map> ¦ <any> is <test> ¦ <any> is not <test> ¦ <int> is odd ¦ <int> is even
        ¦ <int> is in <ints> ¦ <int> is divisibleby(<small>) ¦ <int> is divisibleby(num=2) ¦ <int> is ge(<int>)
        ¦ <absent> is defined ¦ <absent> is undefined ¦ <absent> is <test> ¦ <text>.startswith(<text>)
        ¦ <text>.endswith(('a', 'c ')) ¦ <text>.isdigit() ¦ <bool> is sameas true ¦ (<any> if <bool>) is defined""",
    ),
    "ints": (
        "ns ¦ empty ¦ [2, 0]",
        """[<int>, <int>] ¦ range(<small>) | list ¦ range(<small>, 6, <small>) | list ¦ <ints> + <ints>
        ¦ <ints> * <small> ¦ <ints>[<small>:] ¦ <ints>[::-1] ¦ <ints> | sort ¦ <ints> | sort(reverse=<bool>)
        ¦ <ints> | reverse ¦ <ints> | unique ¦ <ints> | select ¦ <ints> | select('odd')
        ¦ <ints> | reject('gt', <int>) ¦ <ints> | select('in', <ints>) ¦ <ints> | select('divisibleby', num=2)
        ¦ <texts> | map('length') ¦ <texts> | map('int', default=4) ¦ <rows> | map(attribute='n')
        ¦ <rows> | map(attribute='x', default=0) ¦ <map>.values() | list ¦ <ints> or <ints>
        ¦ <rows> | map(attribute='x') | select('defined')""",
    ),
    "texts": (
        "ws ¦ ['x', ''] ¦ empty",
        """[<text>, <text>] ¦ <text>.split() ¦ <text>.split('-') ¦ <text>.rsplit(' ', 1) ¦ <text>.splitlines()
        ¦ <text>.partition(' ') | list ¦ <text> | list ¦ <texts> | sort ¦ <texts> | sort(case_sensitive=true)
        ¦ <texts> | unique ¦ <texts> | map('upper') ¦ <texts> | map('replace', 'a', <text>) ¦ <list> | map('string')
        ¦ <map> | list ¦ <map>.keys() | list ¦ <map> | sort ¦ <map> | reverse ¦ <rows> | map(attribute='k')
        ¦ <texts> | reject('eq', 'a')""",
    ),
    "rows": (
        "rows ¦ rows[1:]",
        """<rows> | selectattr('n', 'eq', <small>) ¦ <rows> | rejectattr('x', 'defined') ¦ <rows> | selectattr('k')
        ¦ <rows> | sort(attribute='n,k') ¦ <rows> | unique(attribute='n') ¦ <rows> | reverse
        ¦ (<rows> | groupby('k'))[0][1] ¦ (<rows> | groupby('n') | last).list ¦ [{'n': <int>, 'k': <text>}]""",
    ),
    "list": (
        "ns ¦ ws",
        """<ints> ¦ <texts> ¦ <rows> ¦ [<any>, <any>] ¦ <list> | batch(2) ¦ <list> | batch(3, <any>)
        ¦ <pairs> | map('list') ¦ <rows> | groupby('x', default=0) | map(attribute='grouper')
        ¦ <rows> | groupby('k') | map(attribute='0')""",
    ),
    "pairs": (
        "m | items ¦ m.items() | list",
        "<map> | dictsort ¦ <map> | dictsort(by='value', reverse=true) ¦ <map> | items ¦ <rows> | groupby('k')",
    ),
    "map": (
        "m ¦ {} ¦ rows[0]",
        "{'a': <any>, <text> | string: <int>} ¦ dict(a=<any>) ¦ dict(<map>, b=<int>) ¦ dict(<pairs>)",
    ),
    "absent": ("unknown ¦ m.z ¦ ns[9] ¦ m['z'] ¦ n.z", "empty | first ¦ empty | max ¦ <map>[<text>] ¦ <ints>[<int>]"),
    "any": ("n ¦ s ¦ ns ¦ m ¦ price ¦ yes ¦ nothing", "<int> ¦ <number> ¦ <text> ¦ <bool> ¦ <list> ¦ <map>"),
}
_TESTS = "none string number integer float boolean mapping sequence iterable true false lower upper defined"
_STATEMENTS = """{{ <any> }} ¦ {{ <text> }} ¦ {{ <int> }} ¦ {{ <text> if <bool> }} ¦ x \n ¦ {{- i -}}
    ¦ {{ w }}{{ i }} ¦ {% set i = <int> %} ¦ {% set i, w = <int>, <text> %} ¦ {% set t.v = t.v + <int> %}
    ¦ {% raw %}{{ i }}{% endraw %} ¦ {% set v = <absent> %}{{ v | default(<int>) }} ¦ {{ g(<absent>) }}"""
_BLOCKS = """{% if <any> %}<body>{% endif %}
    ¦ {%- if <bool> -%} <body>{% elif <bool> %}<body>{% else %}<body>{% endif %}
    ¦ {% for i in <ints> %}<body>{{ <loop> }}{% else %}<body>{% endfor %}
    ¦ {% for w in <texts> if <bool> %}<body>{% endfor %}
    ¦ {% for i in <ints> if i > 1 %}{{ <loop> }}<body>{% endfor %}
    ¦ {% for w, i in <map> | items %}<body>{% endfor %}
    ¦ {% for w in <text> %}{% for i in ns[:loop.index] %}{{ <loop> }}{% endfor %}{{ <loop> }}{% endfor %}
    ¦ {% for group in <rows> | groupby('n') %}{{ group.grouper }}{{ group.list | length }}{% endfor %}
    ¦ {% with i = <int>, w = i ~ '' %}<body>{% endwith %} ¦ {% set w %}<body>{% endset %}
    ¦ {% set w | trim | upper %}<body>{% endset %} ¦ {% filter replace('1', <text>) | lower %}<body>{% endfilter %}
    ¦ {% macro h(w, i=<small>) %}<body>{% endmacro %}{{ h(<text>) }}{{ h(i=<int>, w='k') }}"""
_LOOP = """index ¦ index0 ¦ revindex ¦ revindex0 ¦ first ¦ last ¦ length ¦ previtem | d('^') ¦ nextitem is defined
    ¦ depth ¦ depth0 ¦ cycle('a', 'b') ¦ changed(i)"""
_PRELUDE = (
    "{% set i, w, t = 4, 'w', namespace(v=0) %}"
    "{% macro f(a, b='!') %}{{ a }}{{ b }}{% endmacro %}{% macro g(a) %}{{ a is defined }}{% endmacro %}"
)
# Pairs are left out, since a list prints them as lists.
_PRINTED = [symbol for symbol in _GRAMMAR if symbol != "pairs"]
_WRONG_TYPE = 0.03


def expression(random: Random) -> str:
    return _PRELUDE + "{{ " + _expand(random, random.choice(_PRINTED), random.randint(1, 3)) + " }}"


def template(random: Random) -> str:
    return _PRELUDE + _expand(random, "body", 3) + "{{ i }}{{ w }}{{ t.v }}"


def _choose(random, forms):
    return random.choice(re.split(r"\s+¦ ", forms))


def _expand(random, symbol, depth):
    if symbol == "test":
        return random.choice(_TESTS.split())
    if symbol == "loop":
        return f"loop.{_choose(random, _LOOP)}"
    if symbol == "body":
        kinds = random.choices([_STATEMENTS, _BLOCKS], [1, depth > 1], k=random.randint(1, 2))
        form = "".join(_choose(random, forms) for forms in kinds)
    else:
        leaves, others = _GRAMMAR["any" if random.random() < _WRONG_TYPE else symbol]
        form = f"({_choose(random, others if depth > 0 else leaves)})"
    return re.sub(r"<(\w+)>", lambda part: _expand(random, part[1], depth - random.choice((1, 1, 2))), form)
