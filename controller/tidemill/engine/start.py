"""What a run needs before it can start: a ready workflow, its dates, valid parameters and a place."""

from collections.abc import Mapping
from datetime import timedelta

from tidemill.api.names import digest
from tidemill.api.run import FINISHED, RunSpec, RunStatus
from tidemill.api.times import unstamp
from tidemill.engine import params
from tidemill.engine.admission import places_of, rank_of
from tidemill.engine.adoption import restored_hold
from tidemill.engine.effects import Effects
from tidemill.engine.history import DUPLICATE
from tidemill.engine.lateness import too_late
from tidemill.engine.nesting import require_shallow
from tidemill.engine.plan import Plan
from tidemill.engine.problems import Invalid, Problem, parse
from tidemill.engine.readiness import ready_workflow
from tidemill.engine.records import StoredRun
from tidemill.engine.run_dates import dates
from tidemill.engine.status import Hold, size_of
from tidemill.engine.world import World

_LOOK_AGAIN_AFTER = timedelta(seconds=5)
_MOST_VARIABLE_BYTES = 900_000

ConfigMaps = Mapping[str, Mapping[str, str]]


def prepare(run: StoredRun, status: RunStatus, config_maps: ConfigMaps, world: World, effects: Effects) -> Plan | Hold:
    """Fill in the run's dates and revision, or say what it waits for. Raises `Invalid` if it can never start."""
    require_shallow(run.spec)
    spec = parse(RunSpec, run.spec, ("spec",))
    # A run that has its dates has been here before, perhaps under a Workflow that has since orphaned it.
    if "logicalDate" not in status and (hold := restored_hold(run, world.workflow(spec.workflow))):
        return hold
    found = ready_workflow(spec.workflow, world)
    if isinstance(found, Hold):
        return found
    workflow, plan = found
    # A create that got no reply can land after its repeat has run and been pruned.
    if spec.origin and "logicalDate" not in status and digest(run.name) in workflow.status.get("pruned", ""):
        return Hold(DUPLICATE, "a run of this name has already ended and been pruned")
    if "startedAt" not in status:
        status.update(dates(spec, run.created, plan, workflow.created))
    if not spec.logical_date:
        # Creation times are whole seconds, and tasks name their files after a run's id.
        unique = run.created.replace(microsecond=int(digest(run.first_uid), 16) % 999_999 + 1)
        status["runId"] = f"{status['trigger']}__{unique.isoformat()}"
    params.resolve(plan.spec.params or {}, spec.params or {})
    if spec.logical_date and not spec.origin and not effects.reached(unstamp(status["logicalDate"])):
        return Hold("FutureDate", f"waiting for its logical date, {status['logicalDate']}")
    if hold := too_late(run, status, plan, world, effects) or no_place(run, status, plan, world):
        return hold
    variables: dict[str, str] = {}
    for name in plan.spec.vars_from or ():
        if (data := config_maps.get(name)) is None:
            # ConfigMaps are not watched: the operator would have to hold every one in the cluster.
            effects.wake(effects.now + _LOOK_AGAIN_AFTER)
            return Hold("ConfigMapNotFound", f'waiting for a ConfigMap named "{name}" in this namespace, for varsFrom')
        variables |= data
    if size_of(variables) > _MOST_VARIABLE_BYTES:
        raise Invalid(
            [Problem(("varsFrom",), f"the ConfigMaps hold more than the limit of {_MOST_VARIABLE_BYTES:,} bytes")]
        )
    if plan.spec.vars_from:
        status["vars"] = variables
    status["revision"] = world.definition(workflow).revision
    return plan


def config_maps_needed(run: StoredRun, world: World) -> list[str]:
    """Those that `prepare` may ask for in the next pass."""
    if "revision" in run.status or run.status.get("phase") in FINISHED:
        return []
    found = ready_workflow(run.spec["workflow"], world)
    return [] if isinstance(found, Hold) else found[1].spec.vars_from or []


def no_place(run: StoredRun, status: RunStatus, plan: Plan, world: World) -> Hold | None:
    """Today's `maxActiveRuns` counts, even for a run that follows an older definition."""
    workflow = world.workflow(run.spec["workflow"])
    today = world.definition(workflow).plan if workflow else plan
    limit = (today if isinstance(today, Plan) else plan).spec.max_active_runs
    if world.room(places_of(run), limit, run.uid, rank_of(run, status)) >= 1:
        return None
    return Hold("MaxActiveRuns", f"the workflow has its maxActiveRuns of {limit}")
