"""`onOutOfMemory`: more memory for the attempt that follows a kill."""

from collections.abc import Iterator
from fractions import Fraction

from tidemill.api.base import Json
from tidemill.api.names import MAIN_CONTAINER
from tidemill.api.task import OnOutOfMemory, Task
from tidemill.engine.common.merge import merge
from tidemill.engine.common.problems import Problem
from tidemill.engine.common.quantities import UNITS, amount_of


def memory_problems(task: Task) -> Iterator[Problem]:
    rule = task.on_out_of_memory
    if rule and not amount_of(rule.up_to):
        yield Problem(("onOutOfMemory", "upTo"), "should be an amount of memory, such as 8Gi")


def memory_warnings(task: Task) -> Iterator[Problem]:
    rule = task.on_out_of_memory
    if not rule or not task.has_pod or task.wait:
        return
    pod = (task.pod_template and task.pod_template.spec) or {}
    resources = merge(task.resources.manifest() if task.resources else {}, _resources(_main(pod)))
    amounts = _amounts(resources)
    if not task.retries:
        yield Problem(("onOutOfMemory",), "onOutOfMemory gives more memory to a retry, and there is none; set retries")
    if not amounts:
        yield Problem(("onOutOfMemory",), "onOutOfMemory has no amount to multiply; set resources.limits.memory")
    elif max(amounts.values()) >= (amount_of(rule.up_to) or 0):
        yield Problem(("onOutOfMemory", "upTo"), f"the task already has {rule.up_to} or more; raise upTo")


def grow_memory(job: Json, rule: OnOutOfMemory, kills: int) -> None:
    """Multiply the main container's memory request and limit once for each kill."""
    main = _main(job["spec"]["template"]["spec"])
    for side, given in _amounts(_resources(main)).items():
        # Rounded down, so that a request never passes upTo, and with it the limit.
        mebibytes = int(
            min(given * Fraction(rule.multiply ** min(kills, 64)), amount_of(rule.up_to) or given) / UNITS["Mi"]
        )
        if mebibytes * UNITS["Mi"] > given:
            main["resources"] = merge(main["resources"], {side: {"memory": f"{mebibytes}Mi"}})


def _main(pod: Json) -> Json:
    return next((each for each in pod.get("containers", ()) if each["name"] == MAIN_CONTAINER), {})


def _resources(container: Json) -> Json:
    """A pod template is free-form, so only the API server checks its shape."""
    resources = container.get("resources")
    return resources if isinstance(resources, dict) else {}


def _amounts(resources: Json) -> dict[str, Fraction]:
    return {
        side: amount
        for side in ("requests", "limits")
        if isinstance(resources.get(side), dict) and (amount := amount_of(resources[side].get("memory")))
    }
