"""What an unquoted YAML value means to kubectl, whose dialect is neither PyYAML's nor YAML 1.2's."""

import math
import re

Scalar = str | int | float | bool | None


def _spellings(*words: str) -> list[str]:
    return [spelling for word in words for spelling in (word, word.title(), word.upper())]


_WORDS: dict[str, Scalar] = {
    **dict.fromkeys(_spellings("y", "yes", "on", "true"), True),
    **dict.fromkeys(_spellings("n", "no", "off", "false"), False),
    **dict.fromkeys(_spellings("", "~", "null"), None),
}
_NOT_IN_JSON = frozenset({*_spellings(".inf", "+.inf", "-.inf"), ".nan", ".NaN", ".NAN"})
_INTEGER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|(?P<octal>0[0-7]*)|[1-9][0-9]{0,19})")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")


def resolve(text: str) -> Scalar:
    """Raises `ValueError` for a number that JSON cannot hold."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789":
        return text
    if text in _NOT_IN_JSON:
        raise ValueError(f"Kubernetes cannot store the number {text}; put it in quotes")
    digits = text.replace("_", "")
    if integer := _INTEGER.fullmatch(digits):
        whole = int(digits, 8 if integer["octal"] else 0)
        if -(2**63) <= whole < 2**64:
            return whole if whole < 2**63 else float(whole)
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        # On its way through JSON, 1.0 or 1e3 becomes an integer.
        return int(number) if number.is_integer() and abs(number) < 2**63 else number
    return text


def as_key(value: object) -> str:
    """A map's key as JSON has it. Raises `ValueError` for one that kubectl refuses."""
    if isinstance(value, str):
        return value
    if isinstance(value, int | float):
        return str(value).lower()
    if value is None:
        raise ValueError("YAML reads this key as null; put it in quotes")
    raise ValueError("a key here is a map or a list; put text that starts with {{ in quotes")


def reads_as_text(text: str) -> bool:
    return text not in _NOT_IN_JSON and isinstance(resolve(text), str)
