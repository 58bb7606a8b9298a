"""The operator dies in the middle of a run."""

from tests.e2e.namespace import GATED, name_of


def test_no_task_runs_twice_and_no_result_is_lost(ns, operator):
    # The gated tasks run wholly while the operator is down.
    ns.workflow(
        "survivor",
        """
        defaults: {image: "busybox:1.36", retries: 1, mounts: [{path: /data, claim: data}]}
        tasks:
          - {name: before, shell: echo before >> /data/ran}
          - name: across
            dependsOn: [before]
            shell: echo across >> /data/ran; until [ -e /data/release ]; do sleep 1; done
          - name: unseen
            dependsOn: [before]
            podTemplate: {spec: {schedulingGates: [{name: held}]}}
            shell: echo unseen >> /data/ran; echo 42 > "$TIDEMILL_OUTPUT"
          - name: fails
            dependsOn: [before]
            podTemplate: {spec: {schedulingGates: [{name: held}]}}
            retries: 0
            allowFailure: true
            shell: echo fails >> /data/ran; echo bad row; exit 3
          - name: after
            dependsOn: [unseen]
            shell: echo after-{{ tasks.unseen.output }} >> /data/ran; touch /data/release
          - {name: count, dependsOn: [across, after], shell: sort /data/ran}
        """,
    )
    ns.claim("data")
    run = ns.start("survivor")
    ns.reaches(run, "across", "Running")
    ns.wait(lambda: len(ns.pods(run)) == 4, "the gated pods")
    operator.kill()
    for task in ("unseen", "fails"):
        ns.patch("pod", name_of(ns.pods(run, task)[0]), {"spec": {"schedulingGates": None}})
    ns.workflow("survivor", "tasks: [{name: replaced, join: true}]")
    for task, phase in {"unseen": "Succeeded", "fails": "Failed"}.items():
        ns.wait(lambda task=task, phase=phase: ns.pods(run, task)[0]["status"]["phase"] == phase, f"{task} to end")
    operator.start()
    status = ns.finished(run)["status"]
    assert status["phase"] == "Succeeded"
    assert ns.logs(run, "count").split() == ["across", "after-42", "before", "fails", "unseen"]
    assert status["tasks"]["fails"]["message"].endswith("bad row")
    assert {task["attempt"] for task in status["tasks"].values()} == {1}
    assert len(ns.list("jobs")) == len(ns.pods(run)) == 6


def test_a_pod_removed_while_the_operator_is_down_is_no_success(ns, operator):
    command = ["sh", "-c", "trap 'exit 0' TERM; echo ready; sleep 600 & wait"]
    tasks = [{"name": name, "image": "busybox:1.36", "command": command} for name in ("pod", "job")]
    run = ns.start(ns.workflow("unseen", {"tasks": tasks}))
    for task in ("pod", "job"):
        ns.reaches(run, task, "Running")
    ns.wait(lambda: ns.logs(run, "pod") == "ready\n", "the trap to be set")
    operator.kill()
    ns.delete("pod", name_of(ns.pods(run, "pod")[0]))
    ns.delete("job", ns.pods(run, "job")[0]["metadata"]["labels"]["job-name"])
    ns.wait(lambda: not ns.pods(run), "the pods to go")
    operator.start()
    tasks = ns.finished(run)["status"]["tasks"]
    assert [(task["phase"], task["reason"]) for task in tasks.values()] == [("Failed", "Disrupted")] * 2
    assert not ns.pods(run)


def test_a_job_that_ran_and_was_deleted_before_it_was_recorded_is_not_created_again(ns, operator):
    run = ns.start(ns.workflow("once", {"tasks": [{"name": "a", "image": "busybox:1.36", "shell": "true", **GATED}]}))
    (pod,) = ns.wait(lambda: ns.pods(run), "the pod")
    operator.stop()
    # As if the operator had died just after it created the Job.
    intent = {"phase": "Starting", "jobUID": None, "reason": None, "message": None}
    ns.patch("workflowrun", f"{run}/status", {"status": {"tasks": {"a": intent}}})
    ns.ungate(pod)
    ns.wait(lambda: ns.pods(run, "a")[0]["status"]["phase"] == "Succeeded", "the task to end")
    ns.delete("job", name_of(ns.list("jobs")[0]))
    ns.wait(lambda: not ns.pods(run), "the pod to go")
    operator.start()
    assert ns.finished(run)["status"]["tasks"]["a"]["reason"] == "Disrupted"
    assert not ns.list("jobs")
