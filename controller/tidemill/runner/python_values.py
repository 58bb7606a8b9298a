"""Python values as JSON. One that JSON lacks is a map of its type and of the value that other readers see."""

import json
import re
import sys
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

PYTHON_TYPE = "__tidemill__"
"""The first of such a map's two keys. The second is "value"."""
MAX_DEPTH = 32

_DECIMAL_NUMBER = r"(?!-0$)-?\d{1,99}(\.\d+)?(E[-+]\d\d?)?$"
_READ_FROM_TEXT = {
    "decimal": ("decimal", "Decimal"),
    "uuid": ("uuid", "UUID"),
    "fraction": ("fractions", "Fraction"),
    "path": ("pathlib", "Path"),
    "purepath": ("pathlib", "PurePath"),
}


class CannotTravel(TypeError):
    pass


class WrittenFloat(float):
    """A number that Python would print in another way than its task wrote it, such as 1.10."""

    text = ""

    def __repr__(self) -> str:
        return self.text or float.__repr__(self)

    __str__ = __repr__

    def __reduce__(self) -> Any:
        return float, (float(self),)


def encode(value: Any, place: str = "result", depth: int = 0) -> str:
    """Raises `CannotTravel`, naming the place."""

    def refuse(fact: str) -> CannotTravel:
        return CannotTravel(f"{place[:300]} {fact}")

    kind, shown = _taken_apart(value)
    if isinstance(shown, (list, dict)) and depth == MAX_DEPTH:
        raise refuse(f"is nested more than {MAX_DEPTH} deep, or holds itself")
    if isinstance(shown, list):
        text = "[" + ",".join(encode(each, f"{place}[{at}]", depth + 1) for at, each in enumerate(shown)) + "]"
    elif isinstance(shown, dict):
        names = [key if type(key) is str else _key_text(key) for key in shown]
        if len(set(names)) < len(names) or names == [PYTHON_TYPE, "value"]:
            raise refuse("has keys that JSON cannot tell apart")
        if names != list(shown):
            kind = ["dict", list(shown)]
        members = (encode(each, f"{place}[{key!r}]", depth + 1) for key, each in shown.items())
        text = "{" + ",".join(encode(name, place) + ":" + each for name, each in zip(names, members)) + "}"  # noqa: B905
    elif kind:
        text = encode(shown, place, depth)
    elif isinstance(shown, WrittenFloat):
        text = repr(shown)
    elif isinstance(shown, str) and re.search("[\ud800-\udfff]", shown):
        raise refuse("is text with half of a surrogate pair; return it as bytes")
    elif shown is None or isinstance(shown, (str, int, float)):
        # The kubelet puts U+FFFD for bytes that are no text, so the operator refuses it unless it is escaped.
        text = json.dumps(shown, ensure_ascii=False).replace("\ufffd", "\\ufffd")
    else:
        raise refuse(
            f"is of the type {type(value).__module__}.{type(value).__qualname__}, which cannot go to another task;"
            " return plain data, or write a file and return its Path"
        )
    if not kind:
        return text
    details = ",".join(encode(each, f"a key of {place}", depth) for each in kind)
    return f'{{"{PYTHON_TYPE}":[{details}],"value":{text}}}'


def _key_text(key: Any) -> str:
    shown = _taken_apart(key)[1]
    return json.dumps(shown) if shown is None or isinstance(shown, bool) else str(shown)


def _is(value: Any, module: str, *names: str) -> bool:
    """No value has a type from a module that was never imported, and a task starts faster without them."""
    return module in sys.modules and isinstance(value, tuple(getattr(sys.modules[module], name) for name in names))


def _taken_apart(value: Any) -> tuple[list[Any], Any]:
    """The type with what it takes to rebuild the value, or nothing for a type of JSON's, and what others see."""
    own = type(value)
    if own in (str, list, dict, bool, type(None)):
        return [], value
    named = [own.__module__, own.__qualname__]
    if _is(value, "enum", "Enum"):
        return ["enum", *named], value.value
    if _is(value, "numpy", "generic", "ndarray") and value.dtype.kind in "biufUM":
        # A float32 of 0.1 would otherwise print as 0.10000000149011612.
        exact = {"f": lambda: value.astype(str).astype(float), "M": lambda: value.astype(str)}
        return ["numpy", str(value.dtype)], exact.get(value.dtype.kind, lambda: value)().tolist()
    if isinstance(value, int):
        return (["int"], hex(value)) if value.bit_length() > 1000 else ([], value)
    if isinstance(value, float):
        return ([], value) if value - value == 0 else (["float"], json.dumps(value))
    if isinstance(value, complex):
        return ["complex"], str(value)
    if isinstance(value, (bytes, bytearray, memoryview)):
        from base64 import b64encode

        return ["bytearray" if own is bytearray else "bytes"], b64encode(bytes(value)).decode()
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return ["namedtuple", *named, list(value._fields)], list(value)
    if isinstance(value, tuple):
        return ["tuple"], list(value)
    if isinstance(value, (set, frozenset)):
        members = sorted(value, key=lambda each: (0, each) if isinstance(each, (int, float)) else (1, str(each)))
        return ["set" if isinstance(value, set) else "frozenset"], members
    if _is(value, "decimal", "Decimal"):
        return ["decimal"], _number(str(value)) if re.match(_DECIMAL_NUMBER, str(value)) else str(value)
    if _is(value, "datetime", "timedelta"):
        return ["timedelta", value.days, value.seconds, value.microseconds], value.total_seconds()
    if _is(value, "datetime", "datetime", "time"):
        zone = getattr(value.tzinfo, "key", None) or getattr(value.tzinfo, "zone", None)
        return ["datetime" if hasattr(value, "year") else "time", *([zone] if zone else [])], value.isoformat()
    if _is(value, "datetime", "date"):
        return ["date"], value.isoformat()
    for kind, (module, name) in _READ_FROM_TEXT.items():
        if _is(value, module, name):
            return [kind], str(value)
    if hasattr(own, "__dataclass_fields__"):
        from dataclasses import fields

        members_by_name = {field.name: getattr(value, field.name) for field in fields(value)}
        return ["dataclass", *named, own.__hash__ is not None], members_by_name
    return [], dict(value) if isinstance(value, Mapping) else list(value) if isinstance(value, list) else value


def decode(text: str) -> Any:
    return json.loads(text, object_hook=_rebuilt, parse_float=_number)


def _number(text: str) -> float:
    if repr(float(text)) == text:
        return float(text)
    number = WrittenFloat(text)
    number.text = text
    return number


def _rebuilt(marked: dict[str, Any]) -> Any:
    if list(marked) != [PYTHON_TYPE, "value"]:
        return marked
    (kind, *details), shown = marked.values()
    own: Any = {"tuple": tuple, "set": set, "frozenset": frozenset, "float": float, "complex": complex}.get(kind)
    if own:
        return own(shown)
    if kind == "int":
        return int(shown, 16)
    if kind == "dict":
        return dict(zip(details[0], shown.values()))  # noqa: B905
    if kind in ("bytes", "bytearray"):
        from base64 import b64decode

        return b64decode(shown) if kind == "bytes" else bytearray(b64decode(shown))
    if kind in ("date", "time", "datetime", "timedelta"):
        return _moment(kind, shown, details)
    if kind in ("enum", "namedtuple", "dataclass"):
        return _instance(kind, shown, *details)
    if kind == "numpy":
        try:
            return __import__("numpy").array(shown, *details)[()]
        except ImportError:
            return shown
    module, name = _READ_FROM_TEXT[kind]
    return getattr(__import__(module), name)(str(shown))


def _moment(kind: str, shown: Any, details: list[Any]) -> Any:
    import datetime

    if kind == "timedelta":
        return datetime.timedelta(*details)
    # Python 3.6 has no `fromisoformat`.
    wall, sign, offset = (*re.split(r"([-+])(?=\d\d:)", shown), "", "")[:3]
    moment = getattr(datetime, kind)(*(int(field[:6]) for field in re.findall(r"\d+", wall)))
    if sign:
        hours, minutes, seconds = (*(float(sign + field) for field in offset.split(":")), 0)[:3]
        moment = moment.replace(tzinfo=datetime.timezone(datetime.timedelta(0, hours * 3600 + minutes * 60 + seconds)))
    try:
        from zoneinfo import ZoneInfo

        local = moment.replace(tzinfo=ZoneInfo(details[0]))
    except (ImportError, LookupError):
        # It has no named zone, or the image does not know that zone. Its offset stays.
        return moment
    return local if local.utcoffset() == moment.utcoffset() else local.replace(fold=1)


def _instance(kind: str, shown: Any, module: str, name: str, shape: Any = None) -> Any:
    """A value may come from outside, so it never causes an import, and runs no constructor of a dataclass."""
    own: Any = sys.modules.get(module)
    for part in name.split("."):
        own = vars(own).get(part) if hasattr(own, "__dict__") else None
    if kind == "enum":
        return own(shown) if _is(own, "enum", "EnumMeta") else shown
    fields = tuple(shape if kind == "namedtuple" else shown)
    known = getattr(own, "_fields" if kind == "namedtuple" else "__dataclass_fields__", None)
    if not isinstance(own, type) or known is None or not set(fields) <= set(known):
        own = _stand_in(kind, name.rpartition(".")[2], fields, shape is True)
    if kind == "namedtuple":
        return tuple.__new__(own, shown)
    made = object.__new__(own)
    for field, member in shown.items():
        object.__setattr__(made, field, member)
    return made


@lru_cache(maxsize=None)  # noqa: UP033
def _stand_in(kind: str, name: str, fields: tuple[str, ...], frozen: bool) -> Any:
    """A class of the same name and fields, for a reader that does not have the writer's."""
    if kind == "namedtuple":
        from collections import namedtuple

        return namedtuple(name, fields, rename=True)
    from dataclasses import make_dataclass

    return make_dataclass(name, fields, frozen=frozen)
