"""The checker that built-in sensors share, as a real pod behind a real attach."""

import socket

from dev.cluster import listening_address
from tests.e2e.namespace import name_of
from tests.e2e.servers import PASSWORD, host_address, web_server
from tests.e2e.test_pod_sensors import connection, says, sensor
from tidemill.api.names import CHECKER_LABEL

# A local operator would have neither the image nor the chart's rights.
HELM_VALUES = {"checksPerSecond": 2}
STORE = None


def checkers(ns):
    return ns.list("jobs", CHECKER_LABEL)


def checks_of(web, path):
    return sum(request.path == path for request in web.requests)


def test_one_pod_checks_for_all_through_its_loss_and_the_operators(ns, operator):
    host = host_address()
    with web_server(host) as web, socket.create_server((listening_address(host), 0)) as silent:
        items = sensor("each", http={"url": f"http://{web.address}/{{{{ item }}}}"}, interval="1s")
        run = ns.start(ns.workflow("many", {"tasks": [items | {"forEach": list(range(20))}]}))
        hangs = sensor("hangs", http={"url": f"http://{host}:{silent.getsockname()[1]}/"})
        other = ns.start(ns.workflow("other", {"tasks": [hangs]}))

        def all_say_not_found():
            instances = ns.status(run)["tasks"]["each"]["instances"].values()
            return all("404" in each.get("message", "") for each in instances)

        ns.wait(all_say_not_found, "every sensor's first answer")
        version, checks = ns.get("workflowrun", name_of(run))["metadata"]["resourceVersion"], checks_of(web, "/7")
        ns.wait(lambda: checks_of(web, "/7") >= checks + 3, "three more checks")
        assert ns.get("workflowrun", name_of(run))["metadata"]["resourceVersion"] == version
        [job] = ns.list("jobs")
        assert "share a checker" in ns.tidemill("logs", name_of(other), "hangs", check=False).stderr

        operator.kill()
        web.pages["/0"] = (200, "", {})
        operator.start()
        ns.wait(lambda: ns.status(run)["tasks"]["each"]["progress"] == "1/20", "the answer from the outage")
        assert [name_of(each) for each in ns.list("jobs")] == [name_of(job)]

        ns.evict(ns.list("pods", CHECKER_LABEL)[0])
        ns.wait(lambda: name_of(job) not in map(name_of, checkers(ns)), "the checker to be given up")
        web.pages |= {f"/{item}": (200, "", {}) for item in range(20)}
        status = ns.finished(run)["status"]
        assert status["phase"] == "Succeeded" and "withoutChecker" not in status
        ns.delete("workflowrun", name_of(other))
        ns.wait(lambda: not ns.list("jobs") and not ns.list("pods"), "the idle checker to go")


def test_a_rotated_password_fails_no_sensor(ns):
    with web_server(host_address()) as web:
        connection(ns, "api", URL=f"http://ann:outdated@{web.address}/")
        run = ns.start(ns.workflow("w", {"tasks": [sensor("a", http={"connection": "api", "url": "export"})]}))
        says(ns, run, "a", "404")
        connection(ns, "api", URL=f"http://ann:{PASSWORD}@{web.address}/private")
        web.pages |= {"/private/export": (200, "", {}), "/export": (401, "", {})}
        task = ns.finished(run)["status"]["tasks"]["a"]
        assert (task["phase"], task["attempt"], task["check"]) == ("Succeeded", 1, 1)


def test_where_attach_is_forbidden_checks_get_jobs_and_the_run_says_why(ns):
    lift = ns.deny_attach("nobody attaches here")
    try:
        run = ns.start(ns.workflow("w", {"tasks": [sensor("a", file={"path": "/etc/hosts"})]}))
        status = ns.finished(run)["status"]
    finally:
        lift()
    assert (status["phase"], status["tasks"]["a"]["check"]) == ("Succeeded", 1)
    assert "nobody attaches here" in status["withoutChecker"]
    assert "nobody attaches here" in ns.tidemill("why", name_of(run), check=False).stdout


def test_a_checker_gives_up_a_claim_that_the_awaited_task_needs(ns):
    spec = {"accessModes": ["ReadWriteOncePod"], "resources": {"requests": {"storage": "1Mi"}}}
    ns.create({"kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": spec})
    defaults = {"image": "busybox:1.36", "mounts": [{"claim": "data", "path": "/data"}]}
    run = ns.start(ns.workflow("waits", {"defaults": defaults, "tasks": [sensor("a", file={"path": "/data/done"})]}))
    assert "checker" in says(ns, run, "a", "nothing matches")
    ns.start(ns.workflow("writes", {"defaults": defaults, "tasks": [{"name": "a", "shell": "touch /data/done"}]}))
    status = ns.finished(run)["status"]
    assert status["phase"] == "Succeeded" and "a claim" in status["withoutChecker"]
