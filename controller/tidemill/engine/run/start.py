"""What a run needs before it can start: a ready workflow, its dates, valid parameters and room under maxActiveRuns."""

from collections.abc import Mapping
from datetime import timedelta

from tidemill.api.acts import Signature
from tidemill.api.limits import MAX_REVISION_BYTES
from tidemill.api.names import digest
from tidemill.api.reasons import Reason
from tidemill.api.run import RunSpec, RunStatus
from tidemill.api.times import parse_time
from tidemill.engine.cluster.adoption import restored_cause
from tidemill.engine.cluster.allocator import rank_of, runs_semaphore
from tidemill.engine.cluster.signatures import unrecorded
from tidemill.engine.cluster.stored import StoredRun
from tidemill.engine.cluster.view import ClusterView, Pass
from tidemill.engine.cluster.workflow_lookup import current_plan, ready_workflow
from tidemill.engine.common.nesting import require_shallow
from tidemill.engine.common.problems import Invalid, parse
from tidemill.engine.common.status import Cause, size_of
from tidemill.engine.notify.lateness import too_late
from tidemill.engine.plan import params
from tidemill.engine.plan.plan import Plan
from tidemill.engine.run.gates import Gates
from tidemill.engine.run.selection import Refused
from tidemill.engine.schedule.from_spec import dates
from tidemill.engine.task.table import TaskTable

_LOOK_AGAIN_AFTER = timedelta(seconds=5)

ConfigMaps = Mapping[str, Mapping[str, str]]


def prepare(this: Pass[RunStatus], config_maps: ConfigMaps) -> Plan | Cause:
    """Fill in the run's dates and revision, or say what it waits for. Raises `Invalid` if it can never start."""
    run, status, view, effects = this
    require_shallow(run.spec)
    spec = parse(RunSpec, run.spec, ("spec",))
    if "conditions" not in run.status and not spec.origin:
        _require_leave(run, view)
    # A run that has its dates has been here before, perhaps under a Workflow that has since orphaned it.
    if "logicalDate" not in status and (cause := restored_cause(run, view.workflow(spec.workflow))):
        return cause
    found = ready_workflow(spec.workflow, view)
    if isinstance(found, Cause):
        return found
    workflow, plan = found
    # A create that got no reply can land after its repeat has run and been pruned.
    is_new = "logicalDate" not in status and not ("restartedAt" in status and run.uid != run.first_uid)
    if spec.origin and is_new and digest(run.name) in workflow.status.get("pruned", ""):
        return Cause(Reason.DUPLICATE, "a run of this name has already ended and been pruned")
    if "startedAt" not in status:
        status.update(dates(spec, run.created, plan, workflow.created))
    if not spec.logical_date:
        # Creation times are whole seconds, and tasks name their files after a run's id.
        unique = run.created.replace(microsecond=int(digest(run.first_uid), 16) % 999_999 + 1)
        status["runId"] = f"{status['trigger']}__{unique.isoformat()}"
    params.require_valid(plan.spec, spec.params)
    if spec.logical_date and not spec.origin and not effects.reached(parse_time(status["logicalDate"])):
        return Cause(Reason.FUTURE_DATE, f"waiting for its logical date, {status['logicalDate']}")
    if cause := too_late(this, plan) or at_max_active_runs(this, plan):
        return cause
    variables: dict[str, str] = {}
    for name in plan.spec.vars_from or ():
        if (data := config_maps.get(name)) is None:
            # ConfigMaps are not watched: the operator would have to hold every one in the cluster.
            effects.wake(effects.now + _LOOK_AGAIN_AFTER)
            message = f'waiting for a ConfigMap named "{name}" in this namespace, for varsFrom'
            return Cause(Reason.CONFIG_MAP_NOT_FOUND, message)
        variables |= data
    if size_of(variables) > MAX_REVISION_BYTES:
        raise Invalid.at(("varsFrom",), f"the ConfigMaps hold more than the limit of {MAX_REVISION_BYTES:,} bytes")
    if plan.spec.vars_from:
        status["vars"] = variables
    status["revision"] = view.definition(workflow).revision
    return plan


def _require_leave(run: StoredRun, view: ClusterView) -> None:
    """In the run's first pass, since the signature with its starter's groups is removed after that."""
    signature = next((each for each in unrecorded(run).values() if each.action == "Start"), Signature("Start"))
    try:
        Gates(run.spec["workflow"], signature, TaskTable({}), view).check_start()
    except Refused as refusal:
        raise Invalid.at(("spec", "workflow"), str(refusal)) from None


def may_be_twin(run: StoredRun, view: ClusterView) -> bool:
    """Where runs are pruned as they end, another replica may have run and pruned this name unseen."""
    plan = None if run.status or "origin" not in run.spec else current_plan(run.spec["workflow"], view)
    return plan is not None and not (plan.retention.succeeded and plan.retention.failed)


def config_maps_needed(run: StoredRun, view: ClusterView) -> list[str]:
    """Those that `prepare` may ask for in the next pass."""
    if "revision" in run.status or run.finished:
        return []
    found = ready_workflow(run.spec["workflow"], view)
    return [] if isinstance(found, Cause) else found[1].spec.vars_from or []


def at_max_active_runs(this: Pass[RunStatus], plan: Plan) -> Cause | None:
    """Today's `maxActiveRuns` counts, even for a run that follows an older definition."""
    run, status, view, _ = this
    limit = (current_plan(run.spec["workflow"], view) or plan).spec.max_active_runs
    if view.room(runs_semaphore(run), limit, run.uid, rank_of(run, status)) >= 1:
        return None
    return Cause(Reason.MAX_ACTIVE_RUNS, f"the workflow has its maxActiveRuns of {limit}")
