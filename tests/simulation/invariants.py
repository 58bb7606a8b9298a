"""What must hold after any story, whatever went wrong. Each compares the statuses with what really ran."""

from collections import defaultdict
from datetime import timedelta
from itertools import accumulate, pairwise

from dev.sim import TaskJob
from tidemill.api import kinds, names
from tidemill.api.run import FINISHED
from tidemill.engine.task import for_each
from tidemill.operator.cache.objects import RESOURCES, WATCHED

# These rules let a task start only once all its upstreams have ended.
PATIENT_RULES = ("all_success", "all_done", "all_failed", "none_failed")


def instance(job):
    """What the attempts at one piece of work have in common."""
    labels = job.body["metadata"]["labels"].items()
    return job.owner_uid, *sorted(pair for pair in labels if pair[0] != names.ATTEMPT_LABEL)


def grouped(containers, key):
    groups = defaultdict(list)
    for container in containers:
        groups[key(container.job)].append(container)
    return groups


def index_of(job):
    label = job.body["metadata"]["labels"].get(names.INDEX_LABEL)
    return label and int(label)


def with_states(run, name, containers):
    """A task's containers with its state, or those of each instance with that instance's."""
    state = run["status"].get("tasks", {}).get(name, {})
    instances = for_each.unpack(state)
    for index, group in grouped(containers, index_of).items():
        if index is None or instances:
            yield (state if index is None else instances[index]), group
        else:
            # A rerun may leave a task without items.
            assert (run["spec"].get("requests") and state["phase"] != "Succeeded") or state.get("reason") == "Marked"


def contested(container):
    """Kubernetes keeps whole seconds, so an exit that close to a request to stop cannot be told from a kill."""
    # Nor can an exit be known whose pod came and went within a gap in the watch.
    if container.removed_unseen:
        return True
    return bool(container.stop_asked) and container.stop_asked < container.ended + timedelta(seconds=1)


def most_at_once(containers):
    steps = sorted(step for each in containers for step in ((each.started, 1), (each.ended, -1)))
    return max(accumulate(change for _, change in steps), default=0)


def started_runs(sim):
    """Each with the definition that it followed, and its containers by task."""
    revisions = sim.history(kinds.REVISION)
    specs = {each["metadata"]["name"]: each["data"]["spec"] for each in revisions if "spec" in each["data"]}
    by_run = grouped(sim.containers, lambda job: job.owner_uid)
    for run in sim.history(kinds.RUN):
        if revision := run.get("status", {}).get("revision"):
            assert revision in specs, f"{run['metadata']['name']} follows a revision that was never stored"
            yield run, specs[revision], grouped(by_run[run["metadata"]["uid"]], lambda job: job.task)


def every_run_has_ended(sim):
    for run in sim.objects(kinds.RUN):
        assert run["status"]["phase"] in FINISHED, run["metadata"]["name"]
        assert run["status"].get("reason") not in ("DefinitionLost", "PageLost"), run["status"]["message"]
    assert [each for each in (*sim.containers, *sim.kubelet.worker_containers) if not each.ended] == []


def no_attempt_has_two_jobs(sim):
    """A create that got no reply may land after its repeat has been deleted. Such a twin must run nothing."""
    started, seen = {each.job.body["metadata"]["uid"] for each in sim.containers}, set()
    for job in map(TaskJob.of, sim.history(kinds.JOB)):
        attempt = instance(job), job.attempt
        assert attempt not in seen or job.body["metadata"]["uid"] not in started, job.name
        seen.add(attempt)


def attempts_never_overlap(sim):
    for containers in grouped(sim.containers, instance).values():
        for one, following in pairwise(containers):
            assert one.ended <= following.started, f"{following.job.name} overlaps {one.job.name}"


def only_failed_work_is_repeated(sim):
    for containers in grouped(sim.containers, instance).values():
        for one, following in pairwise(containers):
            assert not one.succeeded or contested(one), f"{following.job.name} repeats a success"


def every_repeat_is_recorded(sim):
    for run, spec, by_task in started_runs(sim):
        for task in spec["tasks"]:
            for state, containers in with_states(run, task["name"], by_task[task["name"]]):
                failures, disruptions = state.get("failures", 0), state.get("disruptions", 0)
                assert len(containers) <= 1 + failures + disruptions, (containers[-1].job.name, state)
                assert failures <= task.get("retries", 0), state


def successes_are_true(sim):
    for run, _, by_task in started_runs(sim):
        for name in by_task:
            for state, (*_, last) in with_states(run, name, by_task[name]):
                if state["phase"] == "Succeeded" and state.get("reason") != "Marked":
                    assert last.succeeded and last.job.attempt == state["attempt"], (last.job.name, last.killed, state)


def marks_leave_attempts_true(sim):
    for run, _, by_task in started_runs(sim):
        for name in by_task:
            for state, (*_, last) in with_states(run, name, by_task[name]):
                if state.get("attemptPhase") == "Succeeded":
                    assert last.succeeded and last.job.attempt == state["attempt"], (last.job.name, state)
                if state.get("reason") == "Marked" and "exitCode" in state and last.job.attempt == state["attempt"]:
                    assert state["exitCode"] == last.exit_code, (last.job.name, state)


def failures_are_true(sim):
    for run, _, by_task in started_runs(sim):
        for name in by_task:
            for state, (*_, last) in with_states(run, name, by_task[name]):
                if state["phase"] not in ("Succeeded", "Cancelled"):
                    assert not last.succeeded or contested(last), (last.job.name, state)


def only_a_tasks_own_failures_count(sim):
    """Neither a reboot nor a container that never started spends a retry, or is the task's error."""
    for run, spec, by_task in started_runs(sim):
        for task in spec["tasks"]:
            state = run["status"].get("tasks", {}).get(task["name"], {})
            assert state.get("reason") not in ("Unknown", "StartError"), state
            for state, containers in with_states(run, task["name"], by_task[task["name"]]):
                own = sum(each.killed != "reboot" or bool(each.stop_asked) for each in containers)
                assert state.get("failures", 0) <= own, state


def order_holds(sim):
    for run, spec, by_task in started_runs(sim):
        for task in spec["tasks"]:
            rule, containers = task.get("triggerRule", "all_success"), by_task[task["name"]]
            if not containers or rule not in PATIENT_RULES:
                continue
            counterparts = grouped(by_task.get(task.get("dependsOnEach"), ()), index_of)
            for each in containers:
                assert all(other.ended <= each.started for other in counterparts[index_of(each.job)]), each.job.name
            for name in task.get("dependsOn", ()):
                first = containers[0]
                assert all(each.ended <= first.started for each in by_task[name]), f"{first.job.name} before {name}"
                if rule == "all_success" and "cleanup" not in task:
                    assert run["status"]["tasks"][name]["phase"] == "Succeeded", first.job.name


def limits_hold(sim):
    for run, spec, by_task in started_runs(sim):
        containers = [each for group in by_task.values() for each in group]
        assert most_at_once(containers) <= spec.get("maxActiveTasks", 256), run["metadata"]["name"]


# These hold even when users rerun and mark tasks.
UNCONDITIONAL = (every_run_has_ended, no_attempt_has_two_jobs, attempts_never_overlap, successes_are_true, limits_hold)
INVARIANTS = (
    *UNCONDITIONAL,
    only_failed_work_is_repeated,
    every_repeat_is_recorded,
    failures_are_true,
    only_a_tasks_own_failures_count,
    order_holds,
)


def deleting_everything_leaves_nothing(sim):
    for kind in RESOURCES:
        for body in sim.objects(kind):
            sim.delete(kind, body["metadata"]["name"])
    # Long enough for Events to expire.
    sim.run_for(2 * 3600)
    assert {kind.name: left for kind in WATCHED if (left := sim.objects(kind, names.WORKFLOW_LABEL))} == {}
    assert [operator.held() for operator in sim.operators] == [{}]
