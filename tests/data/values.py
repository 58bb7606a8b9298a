"""Seeded values that a careless reader would respell, and a workflow that sends them to every kind of reader."""

import json
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

WORDS = (
    "",
    "a",
    "é",
    "zone",
    "日本語",
    "😀",
    "a b",
    "$HOME $(B) $$",
    "{{ ds }}",
    'say "hi"',
    "it's",
    "a\\b",
    "x\ny",
    "<&>",
)
NOT_JSON = (
    "007",
    "1.",
    ".5",
    "+1",
    "1_000",
    "0x1F",
    "12e3456",
    "NaN",
    "True",
    "1.2.3",
    "[1,",
    "a\nb\n",
    " é ",
    "{'a': 1}",
)


class Value(NamedTuple):
    text: str
    """What is written."""
    printed: str
    """What a reader must see."""
    parts: tuple = ()
    """The subscripts that lead to each part other than null, with what it must print as."""


def digits(random, most):
    return "".join(random.choices("0123456789", k=random.randint(1, most)))


def number(random):
    whole = random.choice(("0", "2", str(2**53 + 1), str(2**63), str(int(digits(random, 25)))))
    fraction = random.choice(("", "", ".0", ".10", f".{digits(random, 20)}"))
    exponent = random.choice(("", "", "", "e10", "E+2", f"e-{digits(random, 2)}"))
    return random.choice(("", "", "-")) + whole + fraction + exponent


def json_value(random, depth=3):
    """Any JSON but null, in any layout."""
    kind = random.choice(("number", "number", "text", "boolean", *("list", "map", "map") * bool(depth)))
    if kind == "text":
        word = random.choice((*WORDS, *NOT_JSON, number(random), "true", "null"))
        return Value(json.dumps(word, ensure_ascii=random.random() < 0.5), word)
    if kind in ("number", "boolean"):
        text = number(random) if kind == "number" else random.choice(("true", "false"))
        return Value(text, text)
    size = random.randint(0, 3)
    keys = random.sample(("z", "a", "B", "10", "9", "é", "items"), size) if kind == "map" else range(size)
    members = {key: json_value(random, depth - 1) if random.random() < 0.9 else None for key in keys}
    comma, colon, edge = random.choice(((",", ":", ""), (", ", ": ", ""), (" ,\n\t", " : ", "\n")))
    texts = [
        (f'"{key}"{colon}' if kind == "map" else "") + (member.text if member else "null")
        for key, member in members.items()
    ]
    text = ("{%s}" if kind == "map" else "[%s]") % (edge + comma.join(texts) + edge)
    parts = [
        (f"[{key!r}]{path}", printed)
        for key, member in members.items()
        if member
        for path, printed in (("", member.printed), *member.parts)
    ]
    return Value(text, text, tuple(parts))


def output(random):
    text = random.choice(NOT_JSON)
    return Value(text, text) if random.random() < 0.1 else json_value(random)


def python_key(random):
    moment = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(seconds=random.uniform(0, 3e7))
    return random.choice(
        [
            *(random.choice(WORDS), number(random), int(digits(random, 30)), float(number(random)), float("-inf")),
            *(
                True,
                None,
                Decimal(number(random)),
                UUID(int=random.getrandbits(128)),
                random.randbytes(random.randint(0, 4)),
            ),
            *(moment, moment.replace(tzinfo=None), moment.astimezone(ZoneInfo("America/St_Johns")), date(2024, 3, 5)),
            *(time(6, 7), timedelta(seconds=random.uniform(-1e6, 1e6)), Path("/x"), (1, "a")),
        ]
    )


def python_value(random, depth=3):
    kind = random.choice((None, *(list, tuple, dict, dict, set) * bool(depth)))
    size = range(random.randint(0, 3))
    if kind is dict:
        keys = {str(key): key for key in (python_key(random) for _ in size)}.values()
        return {key: python_value(random, depth - 1) for key in keys}
    if kind is set:
        return {python_key(random)}
    return kind(python_value(random, depth - 1) for _ in size) if kind else python_key(random)


def listed(values):
    text = f"[{','.join(value.text for value in values)}]"
    return Value(text, text)


def reading(expression, value):
    """An `env` that reads the value and each of its parts, and what a container must get from it."""
    paths = dict(enumerate((("", value.printed), *value.parts)))
    env = {f"READ_{at}": f"{{{{ {expression}{path} }}}}" for at, (path, _) in paths.items()}
    return env, {f"READ_{at}": printed for at, (_, printed) in paths.items()}
