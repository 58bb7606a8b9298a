"""Handing schedules over from Airflow: what it has run, and keeping a new workflow suspended until asked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from pathlib import Path

from tidemill.airflow_import.names import object_name
from tidemill.api.base import Json
from tidemill.api.kinds import POOL, WORKFLOW
from tidemill.api.names import SUSPENDED_ANNOTATION
from tidemill.api.times import format_time, parse_user_time
from tidemill.engine.compile.compile import compile_workflow
from tidemill.engine.schedule.from_spec import timetable
from tidemill.project.airflow import earlier_runs
from tidemill.project.changes import Change, with_take_over_of
from tidemill.project.definitions import Definitions
from tidemill.project.errors import ProjectError
from tidemill.text import counted, some

# `--resume` lifts only this, and so never undoes a `tidemill suspend`.
_NEW = "new"


@dataclass
class Handover:
    found: Definitions
    resume: bool
    not_listed: set[str] = field(default_factory=set)
    """The scheduled workflows of which a list of runs says nothing."""
    taken_over: set[str] = field(default_factory=set)
    """Those that know what Airflow has run, if only from an earlier deployment."""
    suspended: set[str] = field(default_factory=set)
    """Those that wait to be resumed for the first time."""

    def take_over(self, files: Sequence[Path], paused_at: str | None, now: datetime) -> Iterator[str]:
        """Write `takeOver` into the manifests, and say where each workflow goes on. Raises `ProjectError`."""
        runs, refusals = earlier_runs.read_runs(files), list[str]()
        by_name = {object_name(dag): dag for dag in runs}
        for manifest in (each for each in self.found.manifests if each.kind == WORKFLOW.name):
            name, spec = manifest.metadata("name"), manifest.document.body["spec"]
            plan, dag = compile_workflow(spec), by_name.pop(name, None)
            if not (table := timetable(plan, now)):
                continue
            try:
                if dag:
                    taken = earlier_runs.from_runs(dag, runs[dag], table)
                else:
                    taken = earlier_runs.from_time(_past(paused_at, plan.zone, now), table) if paused_at else {}
            except earlier_runs.Unfinished as unfinished:
                refusals.append(str(unfinished))
                continue
            if taken:
                spec["schedule"]["takeOver"] = taken
                yield from _going_on(name, spec, now)
            elif not paused_at:
                self.not_listed.add(name)
        if refusals:
            error = ProjectError(
                "nothing was applied. Let these runs finish or mark them as failed, and list them again:"
            )
            for refusal in refusals:
                error.add_note(refusal)
            raise error
        if by_name:
            yield f"Passed over the runs of {some(sorted(by_name.values()))}: this deployment has no such DAG."

    def amend(self, change: Change) -> None:
        """For a deployment, in which the suspension is the annotation that `tidemill resume` removes."""
        assert change.wanted
        if (change.kind.name, change.name) not in self.found.of_dags:
            return
        if change.kind is POOL and change.live and change.name in self.found.unsized_pools:
            change.wanted["spec"] = change.live["spec"]
        if change.kind is WORKFLOW:
            annotations = change.wanted["metadata"]["annotations"]
            if not change.live:
                annotations[SUSPENDED_ANNOTATION] = _NEW
            if annotations.get(SUSPENDED_ANNOTATION) == _NEW and self._resumes(change.name, change.wanted["spec"]):
                del annotations[SUSPENDED_ANNOTATION]

    def amend_printed(self, body: Json, live: Json | None) -> None:
        """For GitOps, which would put an annotation back, so the suspension is in the spec."""
        name, current = body["metadata"]["name"], live["spec"] if live else {}
        if body["kind"] == WORKFLOW.name:
            body["spec"] = with_take_over_of(current, body["spec"])
        if (body["kind"], name) not in self.found.of_dags:
            return
        if body["kind"] == POOL.name and live and name in self.found.unsized_pools:
            body["spec"] = current
        is_held = body["kind"] == WORKFLOW.name and (not live or current.get("suspend"))
        if is_held and not self._resumes(name, body["spec"]):
            body["spec"]["suspend"] = True

    def _resumes(self, name: str, spec: Json) -> bool:
        """One that a list of runs forgot would repeat all that Airflow has run."""
        if "takeOver" in spec.get("schedule", ()):
            self.taken_over.add(name)
        resumes = self.resume and (name not in self.not_listed or name in self.taken_over)
        if not resumes:
            self.suspended.add(name)
        return resumes


def _past(text: str, zone: tzinfo, now: datetime) -> datetime:
    if (moment := parse_user_time(text, zone)) > now:
        raise ProjectError(f"--airflow-paused-at is {format_time(moment)}, which is still to come")
    return moment


def _going_on(name: str, spec: Json, now: datetime) -> Iterator[str]:
    table = timetable(compile_workflow(spec), now)
    if table and table.taken_over:
        due = earlier_runs.due_intervals(table, spec["schedule"]["takeOver"], now)
        count = ("at least " if due == earlier_runs.MOST_COUNTED else "") + counted(due, "run")
        yield f"{name} goes on from {format_time(table.taken_over)}, with {count} due."
