"""Steps that the browser tests over the simulation share."""

from datetime import UTC, datetime, timedelta

from dev.sim import Behaviour
from tidemill.api import kinds
from tidemill.api.run import FINISHED

WORK = "image: busybox, shell: work"
PHONE = {"width": 390, "height": 800}


def backfill(world, name, first, last, workflow="w"):
    world.create(kinds.BACKFILL, name, {"workflow": workflow, "from": first, "to": last})
    world.run_until(lambda: world._sim.status(kinds.BACKFILL, name).get("phase") in FINISHED)


def ran(world, workflow="w", **spec):
    world.finish(run := world.start_run(workflow, **spec))
    return run


def failing_on(*days):
    return lambda job: Behaviour(exit_code=int(job.attempt == 1 and any(f"-{day}-" in job.run for day in days)))


def ago(**span):
    return datetime.now(UTC) - timedelta(**span)


def day(page, date):
    return page.get_by_role("button", name=f"{date}:")


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")
