"""Merging one set of fields over another, for a task's inheritance and for pod templates."""

from typing import Any

from tidemill.api.base import Json

# The key that identifies an entry of a list in a Pod's spec, where it is not `name`.
_POD_LIST_KEYS = {"volumeMounts": "mountPath", "volumeDevices": "devicePath"}


def merge(base: Json, over: Json, *, in_pod: bool = False) -> Json:
    """Maps merge; lists and scalars replace. Within a pod template, lists of named things merge by name."""
    merged = dict(base)
    for key, value in over.items():
        under = base.get(key)
        if isinstance(value, dict) and isinstance(under, dict):
            value = merge(under, value, in_pod=in_pod or key == "podTemplate")
        elif in_pod and _all_have(identity := _POD_LIST_KEYS.get(key, "name"), under, value):
            entries = {entry[identity]: entry for entry in base[key]}
            for entry in value:
                # A variable has a value or a source, never both, so it is replaced whole.
                earlier = {} if key == "env" else entries.get(entry[identity], {})
                entries[entry[identity]] = merge(earlier, entry, in_pod=True)
            value = list(entries.values())
        merged[key] = value
    return merged


def _all_have(key: str, *lists: Any) -> bool:
    return all(
        isinstance(entries, list)
        and all(isinstance(entry, dict) and isinstance(entry.get(key), str) for entry in entries)
        for entries in lists
    )
