"""Warnings of a pod's resources that Kubernetes will refuse, or read otherwise than they were meant."""

import re
from collections.abc import Iterator
from typing import Any

from tidemill.api.names import MAIN_CONTAINER
from tidemill.api.task import OnOutOfMemory, Task
from tidemill.engine.common import metering
from tidemill.engine.common.problems import Path, Problem
from tidemill.engine.common.quantities import UNITS, amount_of, quantities_in
from tidemill.engine.compile.actions import runs_own_image

_NAMES = ("cpu", "memory", "ephemeral-storage")
_NUMBER_AND_UNIT = re.compile(r"([0-9.]+) ?([kmgt])i?b?", re.IGNORECASE)
# No container starts in less memory, and no node has more cores.
_LEAST_BYTES, _MOST_CORES = 4 * UNITS["Mi"], 1000

Amounts = dict[tuple[str, str], tuple[Path, Any]]
"""By keys such as ("limits", "memory"), where a quantity is written and what it is."""


def resource_warnings(task: Task) -> Iterator[Problem]:
    """With paths from the task."""
    pod, at = task.pod_spec, ("podTemplate", "spec")
    main = _amounts(("resources",), task.resources.manifest()) if task.resources and runs_own_image(task) else {}
    others = [_amounts((*at, "resources"), pod.get("resources"))]
    for path, container in containers_of(task):
        found = _amounts((*path, "resources"), container.get("resources"))
        if container.get("name") == MAIN_CONTAINER:
            main |= found
        else:
            others.append(found)
    if task.on_out_of_memory and task.kind == "container":
        yield from _out_of_memory_warnings(task, task.on_out_of_memory, main)
    for amounts in (main, *others):
        yield from _container_warnings(amounts)
    for index, volume in _maps(pod.get("volumes")):
        size = volume["emptyDir"].get("sizeLimit") if isinstance(volume.get("emptyDir"), dict) else None
        if size is not None and (fault := _quantity_fault("ephemeral-storage", size)):
            yield Problem((*at, "volumes", index, "emptyDir", "sizeLimit"), fault)


def containers_of(task: Task) -> Iterator[tuple[Path, dict[str, Any]]]:
    """The containers of the task's pod template, with their paths from the task."""
    for field in ("containers", "initContainers"):
        yield from ((("podTemplate", "spec", field, index), each) for index, each in _maps(task.pod_spec.get(field)))


def _maps(entries: object) -> Iterator[tuple[int, dict[str, Any]]]:
    for index, entry in enumerate(entries) if isinstance(entries, list) else ():
        metering.charge(2)
        if isinstance(entry, dict):
            yield index, entry


def _amounts(at: Path, resources: object) -> Amounts:
    return {key: ((*at, *key), quantity) for key, quantity in quantities_in(resources).items()}


def _out_of_memory_warnings(task: Task, rule: OnOutOfMemory, main: Amounts) -> Iterator[Problem]:
    memory = [amount for (_, name), (_, given) in main.items() if name == "memory" and (amount := amount_of(given))]
    if not task.retries:
        yield Problem(("onOutOfMemory",), "onOutOfMemory gives more memory to a retry, and there is none; set retries")
    if not memory:
        yield Problem(("onOutOfMemory",), "onOutOfMemory has no amount to multiply; set resources.limits.memory")
    elif max(memory) >= (amount_of(rule.up_to) or 0):
        yield Problem(("onOutOfMemory", "upTo"), f"the task already has {rule.up_to} or more; raise upTo")


def _container_warnings(amounts: Amounts) -> Iterator[Problem]:
    for (side, name), (path, quantity) in amounts.items():
        metering.charge(10)
        fault = _name_fault(name) or _quantity_fault(name, quantity)
        if not fault and side == "requests":
            fault = _request_fault(name, quantity, amounts.get(("limits", name), ((), None))[1])
        if fault:
            yield Problem(path, fault)


def _name_fault(name: str) -> str | None:
    if name in _NAMES or "/" in name or name.startswith("hugepages-"):
        return None
    cure = f" Use {', '.join(_NAMES)}, or a name with a domain, such as nvidia.com/gpu"
    return f'Kubernetes has no resource "{name[:60]}", and will refuse the pod.{cure}'


def _quantity_fault(name: str, quantity: object) -> str | None:
    amount, text = amount_of(quantity), str(quantity)[:60]
    unit = _NUMBER_AND_UNIT.fullmatch(text)
    if name == "cpu" or "/" in name:
        cure = f"Write {unit[1]}m" if unit and name == "cpu" else "Write a number, such as 2"
    else:
        cure = f"Write {unit[1]}{unit[2].upper()}i" if unit else "Write a number and a unit, such as 512Mi or 2Gi"
    if amount is None:
        is_template = " resources is not a template." if "{{" in text else ""
        return f"{text} is not a quantity, so Kubernetes will refuse the pod.{is_template} {cure}"
    if "/" in name:
        return None if amount.denominator == 1 else f"Kubernetes gives {name} only in whole units. {cure}"
    if name == "cpu":
        is_vast = amount >= _MOST_CORES or (amount >= 100 and amount % 50 == 0)
        cure = cure if unit else f"For thousandths of a core, write {text}m"
        return f"{text} means {int(amount):,} cores. {cure}" if is_vast else None
    if 0 < amount < (_LEAST_BYTES if name == "memory" else UNITS["k"] * 100):
        return f"{text} means {float(amount):,.10g} bytes. {cure if text[-1] != 'i' else 'Write Mi or Gi'}"
    return None


def _request_fault(name: str, request: object, limit: object) -> str | None:
    wanted, allowed = amount_of(request), amount_of(limit)
    if name not in _NAMES and "kubernetes.io/" not in name and wanted != allowed:
        return f"Kubernetes will refuse the pod unless {name} has a limit equal to its request. Set only the limit"
    if wanted and allowed is not None and wanted > allowed and not _quantity_fault(name, limit):
        return (
            f"the request of {request} is over the limit of {limit}, so Kubernetes will refuse the pod."
            " Lower the request, or raise the limit"
        )
    return None
