"""The statuses that a kubelet writes, for each way in which a container ends."""

import pytest

from tidemill.engine.cluster.observed import job_of, pod_of, warning_of

START, BEFORE, EXIT, AFTER = (f"2024-03-05T00:00:{second}Z" for second in (10, 20, 30, 40))
RUNNING = {"running": {"startedAt": START}}
METADATA = {"namespace": "n", "name": "p", "uid": "u", "creationTimestamp": START}


def exited(code=0, **fields):
    return {"terminated": {"exitCode": code, "startedAt": START, "finishedAt": EXIT, **fields}}


def pod(state, phase="Running", sandbox=True, conditions=(), metadata=(), spec=(), **status):
    conditions = [{"type": "PodReadyToStartContainers", "status": str(sandbox)}, *conditions]
    containers = [{"name": "main", "state": state}]
    return pod_of(
        {
            "metadata": METADATA | dict(metadata),
            "spec": {"containers": [{"name": "main"}], **dict(spec)},
            "status": {"phase": phase, "conditions": conditions, "containerStatuses": containers, **status},
        }
    )


def targeted(at, reason="EvictionByEvictionAPI"):
    return [{"type": "DisruptionTarget", "status": "True", "reason": reason, "lastTransitionTime": at}]


def deleted(at):
    """The API server stores the end of the grace period."""
    return {"deletionTimestamp": at.replace("T00:00", "T00:01"), "deletionGracePeriodSeconds": 60}


@pytest.mark.parametrize(
    ("fields", "unprompted", "disrupted"),
    [
        pytest.param({}, True, False, id="by itself"),
        pytest.param({"sandbox": False}, False, False, id="sandbox already down"),
        pytest.param({"spec": {"activeDeadlineSeconds": 1}}, False, False, id="stopped by the operator"),
        pytest.param({"phase": "Failed", "sandbox": False, "reason": "DeadlineExceeded"}, False, False, id="deadline"),
        pytest.param({"conditions": targeted(BEFORE)}, False, True, id="evicted"),
        pytest.param({"conditions": targeted(EXIT)}, False, True, id="evicted within the second"),
        pytest.param({"conditions": targeted(AFTER), "sandbox": False}, False, False, id="evicted after its exit"),
        pytest.param({"conditions": targeted(AFTER, "TerminationByKubelet")}, False, True, id="node shutdown"),
        pytest.param({"phase": "Failed", "reason": "Evicted"}, False, True, id="evicted by the kubelet"),
        pytest.param({"metadata": deleted(BEFORE)}, False, True, id="deleted"),
        pytest.param({"metadata": deleted(AFTER)}, False, False, id="deleted after its exit"),
    ],
)
def test_whose_exit_it_is(fields, unprompted, disrupted):
    seen = pod(exited(), **fields)
    assert (seen.exited_unprompted, bool(seen.disruption)) == (unprompted, disrupted)


def test_an_exit_seen_to_be_unprompted_stays_so():
    seen = pod(exited(137), sandbox=False, conditions=targeted(EXIT)).after(pod(exited())).gone()
    assert (seen.exit.code, seen.exited_unprompted, seen.disruption) == (0, True, None)


def test_a_deletion_seen_before_the_exit_is_not_forgotten():
    last = pod(exited(), "Succeeded", False, metadata={"deletionTimestamp": AFTER, "deletionGracePeriodSeconds": 0})
    assert last.after(pod(RUNNING, metadata=deleted(BEFORE))).gone().disruption


def test_a_pod_that_vanishes_while_it_runs_is_disrupted():
    seen = pod(RUNNING).gone()
    assert (seen.live, bool(seen.disruption)) == (False, True)


def test_an_exit_that_the_kubelet_invents_is_none():
    unknown = {"terminated": {"exitCode": 137, "reason": "ContainerStatusUnknown", "startedAt": None}}
    seen = pod(unknown, "Failed").after(pod(RUNNING))
    assert (seen.exit, seen.started_at) == (None, pod(RUNNING).started_at)


def test_a_sidecar_keeps_a_pod_live():
    assert not pod(exited()).live
    assert pod(exited(), initContainerStatuses=[{"name": "proxy", "state": RUNNING}]).live


def test_a_failed_init_container_is_named_with_its_log():
    failure = pod({}, "Failed", initContainerStatuses=[{"name": "fetch", "state": exited(2, message="404")}]).failure
    assert failure.message == "fetch exited with code 2\n404"


@pytest.mark.parametrize(
    ("containers", "message", "cut"),
    [(1, "x" * 4095, False), (1, "x" * 4096, True), (1, "é" * 2048, True), (4, "x" * 3072, True)],
    ids=["fits", "full", "counted in bytes", "shared among containers"],
)
def test_a_message_that_fills_its_room_counts_as_cut(containers, message, cut):
    assert pod(exited(message=message), spec={"containers": [{"name": "c"}] * containers}).exit.cut is cut


def test_only_waits_that_may_pass_by_themselves_are_excused():
    def unschedulable(message):
        return pod(
            {}, "Pending", conditions=[{"type": "PodScheduled", "status": "False", "message": message}]
        ).start_obstacle

    assert unschedulable("0/3 nodes are available: 3 Insufficient cpu").excused
    assert warning_of({"reason": "FailedCreate", "message": "forbidden: exceeded quota: compute"}).excused
    assert warning_of({"reason": "FailedAttachVolume", "message": "Multi-Attach error for volume"}).excused
    assert not unschedulable('persistentvolumeclaim "data" not found').excused
    assert not warning_of({"reason": "FailedCreate", "message": 'serviceaccount "x" not found'}).excused
    assert not pod({"waiting": {"reason": "ImagePullBackOff"}}, "Pending").start_obstacle.excused
    assert pod({"waiting": {"reason": "ContainerCreating"}}, "Pending").start_obstacle is None


@pytest.mark.parametrize(
    ("conditions", "result"),
    [
        ({}, None),
        ({"Failed": "False"}, None),
        ({"SuccessCriteriaMet": "True", "Complete": "True"}, "Complete"),
        ({"Suspended": "False", "FailureTarget": "True"}, "Failed"),
    ],
)
def test_a_jobs_result(conditions, result):
    status = {"conditions": [{"type": name, "status": truth} for name, truth in conditions.items()]}
    assert job_of({"metadata": METADATA, "spec": {}, "status": status}).result == result


def test_a_passed_deadline_ends_a_pod_only_once_its_containers_exit_shows():
    fields = {"phase": "Failed", "sandbox": False, "reason": "DeadlineExceeded"}
    early = pod(RUNNING, **fields)
    late = pod(exited(143, message="last words"), **fields).after(early)
    assert (early.ended, late.ended, late.exit.code, late.exit.message) == (False, True, 143, "last words")
