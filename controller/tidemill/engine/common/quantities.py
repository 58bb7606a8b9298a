"""Kubernetes' quantities, such as `500m` and `2Gi`."""

import re
from fractions import Fraction
from functools import lru_cache

UNITS = {"": Fraction(1), "m": Fraction(1, 10**3), "u": Fraction(1, 10**6), "n": Fraction(1, 10**9)} | {
    unit: Fraction(factor)
    for power, letter in enumerate("kMGTPE", 1)
    for unit, factor in ((letter, 1000**power), (f"{letter.upper()}i", 1024**power))
}
_NUMBER = r"\+?(?:[0-9]{1,20}\.?[0-9]{0,20}|\.[0-9]{1,20})(?:[eE][-+]?[0-9]{1,2})?"
_QUANTITY = re.compile(rf"({_NUMBER})({'|'.join(UNITS)})")


def amount_of(quantity: object) -> Fraction | None:
    """None for what Kubernetes would refuse as an amount of a resource."""
    return _amount(str(quantity).strip()[:100])


@lru_cache(maxsize=1024)
def _amount(text: str) -> Fraction | None:
    match = _QUANTITY.fullmatch(text)
    return Fraction(match[1]) * UNITS[match[2]] if match else None


def quantities_in(resources: object) -> dict[tuple[str, str], object]:
    """A container's `resources`, by keys such as ("limits", "memory"). A pod template may give them any shape."""
    return {
        (side, name): quantity
        for side in ("requests", "limits")
        if isinstance(resources, dict) and isinstance(resources.get(side), dict)
        for name, quantity in resources[side].items()
        if quantity is not None
    }
