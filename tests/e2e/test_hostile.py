"""A hostile manifest gets a clear status, and the workflows beside it run."""

import json

from tests.e2e.namespace import also_on_workers

HOSTILE = {
    "loop": ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "steps"),
    "gigabyte": ("{{ 'a' * 10**9 }}", "larger than"),
    "internals": ("{{ ''.__class__.__mro__[1].__subclasses__() }}", "__class__"),
}
SLOW = "{% for a in range(300) %}{% for b in range(300) %}{% endfor %}{% endfor %}"
JOIN = [{"name": "a", "join": True}]


def script(name, text, **fields):
    return {"name": name, "image": "busybox:1.36", "shell": text, **fields}


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


@also_on_workers()
def test_templates_that_go_too_far_fail_their_tasks(ns):
    ns.workflow("hostile", {"tasks": [script(name, text) for name, (text, _) in HOSTILE.items()]})
    tasks = ns.finished(ns.start("hostile"))["status"]["tasks"]
    for name, (_, cause) in HOSTILE.items():
        assert tasks[name]["reason"] == "TemplateError"
        assert cause in tasks[name]["message"]
    assert not ns.list("jobs")


def test_a_pattern_does_not_backtrack(ns):
    ns.workflow("pattern", {"params": {"p": {"pattern": "^(a+)+$"}}, "tasks": JOIN})
    status = ns.finished(ns.start("pattern", params={"p": "a" * 90_000 + "!"}))["status"]
    assert "should be text that matches" in status["message"]


def test_deep_values_are_refused(ns):
    ns.create(
        {
            "apiVersion": "tidemill.dev/v1",
            "kind": "Workflow",
            "metadata": {"name": "deep"},
            "spec": {"tasks": JOIN, "vars": {"a": nested(400)}},
        }
    )
    assert "nested deeper" in ns.wait(lambda: ns.get("workflow", "deep")["status"]["message"])
    ns.workflow("shallow", {"params": {"p": {}}, "tasks": JOIN})
    assert "nested deeper" in ns.finished(ns.start("shallow", params={"p": nested(400)}))["status"]["message"]


def test_a_value_too_deep_for_python_does_not_stop_the_watch(ns, operator):
    head = '"apiVersion": "tidemill.dev/v1", "kind": "WorkflowRun", "metadata": {"name": "deep"}'
    value = "[" * 2000 + "]" * 2000
    ns.workflow("plain", {"params": {"p": {"default": 1}}, "tasks": JOIN})
    run = f'{{{head}, "spec": {{"workflow": "plain", "params": {{"p": {value}}}}}}}'
    ns.kubectl("create", "--filename=-", stdin=run)
    try:
        assert ns.finished(ns.start("plain"))["status"]["phase"] == "Succeeded"
        operator.stop()
        operator.start()
        assert ns.finished(ns.start("plain"))["status"]["phase"] == "Succeeded"
        assert "nested deeper" in ns.kubectl("get", "twr", "deep", "-o=jsonpath={.status.message}").stdout
    finally:
        ns.kubectl("delete", "twr", "deep")


def test_other_workflows_run_beside_one_with_minutes_of_templates(ns):
    slow = {"name": "a", "forEach": "range(10000)", "inputs": {"slow": SLOW}, "when": "inputs.slow", "join": True}
    ns.workflow("slow", {"tasks": [slow]})
    ns.workflow("quick", {"tasks": [script("a", "true")]})
    run = ns.start("slow")
    ns.reaches(run, "a", "Waiting")
    assert ns.finished(ns.start("quick"))["status"]["phase"] == "Succeeded"
    assert ns.status(run)["phase"] == "Running"
    ns.patch("workflowrun", run, {"spec": {"requests": {"stop": {"action": "Cancel"}}}})
    assert ns.finished(run)["status"]["phase"] == "Cancelled"
