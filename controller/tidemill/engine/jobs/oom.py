"""`onOutOfMemory`: more memory for the attempt that follows a kill."""

from fractions import Fraction

from tidemill.api.base import Json
from tidemill.api.names import MAIN_CONTAINER
from tidemill.api.task import OnOutOfMemory
from tidemill.engine.common.merge import merge
from tidemill.engine.common.quantities import UNITS, amount_of, quantities_in


def grow_memory(job: Json, rule: OnOutOfMemory, kills: int) -> None:
    """Multiply the main container's memory request and limit once for each kill."""
    main = next(each for each in job["spec"]["template"]["spec"]["containers"] if each["name"] == MAIN_CONTAINER)
    for (side, name), quantity in quantities_in(main.get("resources")).items():
        if name == "memory" and (given := amount_of(quantity)):
            grown = min(given * Fraction(rule.multiply ** min(kills, 64)), amount_of(rule.up_to) or given)
            # Rounded down, so that a request never passes upTo, and with it the limit.
            if (mebibytes := grown // UNITS["Mi"]) * UNITS["Mi"] > given:
                main["resources"] = merge(main["resources"], {side: {"memory": f"{mebibytes}Mi"}})
