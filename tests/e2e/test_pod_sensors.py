"""Sensors that are checked in a pod, against a claim and real servers."""

import os

import pytest

from tests.e2e.servers import PASSWORD, closed_port, host_address, mysql_server, postgres_server, s3_server, web_server

OPERATOR_ARGS = []
BUSYBOX = "busybox:1.36"
QUERY = "SELECT count(*) FROM loads WHERE day = '{{ ds }}'"
LOCKED_DOWN = {
    "spec": {"containers": [{"name": "main", "securityContext": {"runAsUser": 4321, "readOnlyRootFilesystem": True}}]}
}


@pytest.fixture(scope="module", autouse=True)
def helper_image(cluster):
    """The chart names its own image, but a local operator must be told one."""
    if os.environ.get("TIDEMILL_E2E_OPERATOR") == "local":
        OPERATOR_ARGS.append(f"--helper-image={cluster.image()}")


def sensor(name, **wait):
    return {"name": name, "wait": {"interval": "3s", **wait}}


def connection(ns, name, **keys):
    ns.apply({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": keys})


def says(ns, run, task, text):
    return ns.wait(lambda: text in (found := ns.status(run)["tasks"][task])["message"] and found, f"{task}: {text}")


def assert_no_credential(ns, operator):
    logs = ns.kubectl("logs", "--selector=tidemill.dev/task", "--tail=-1").stdout
    # A checker goes soon after its last sensor.
    logs += ns.kubectl("logs", "--selector=tidemill.dev/checker", "--tail=-1", check=False).stdout
    objects = ns.kubectl("get", "workflowruns,events,jobs,pods", "--output=json").stdout
    assert "the condition holds" in logs
    assert PASSWORD not in logs + objects + operator.logs()


def test_files_with_old_dates_have_just_arrived(ns):
    deliver = "mkdir /data/empty; touch -t 202401010000 /tmp/old; "
    deliver += "for n in 1 2 3 4; do cp -p /tmp/old /data/$n.csv; sleep 2; done"
    quiet = {"path": "/data/*.{csv,tsv}", "quietFor": "7s"}
    tasks = [
        {"name": "deliver", "shell": deliver},
        sensor("empty", file={"path": "/data/empty/**"}, timeout="8s", softFail=True),
        *(sensor(mode, file=quiet, mode=mode, shared=False) for mode in ("poke", "reschedule")),
        sensor("shared", file=quiet),
        *(
            {"name": f"after-{mode}", "dependsOn": [mode], "shell": "test -e /data/4.csv"}
            for mode in ("poke", "reschedule", "shared")
        ),
    ]
    defaults = {"image": BUSYBOX, "mounts": [{"claim": ns.claim("data"), "path": "/data"}]}
    ns.workflow("arrivals", {"defaults": defaults, "tasks": tasks})
    status = ns.finished(ns.start("arrivals"))["status"]
    assert (status["phase"], status["tasks"]["empty"]["phase"]) == ("Succeeded", "Skipped")


def test_files_and_scripts(ns):
    tasks = [
        sensor("exists", file={"path": "/data/{{ ds }}/_SUCCESS"}, shared=False) | {"podTemplate": LOCKED_DOWN},
        sensor("shared", file={"path": "/data/{{ ds }}/_SUCCESS"}) | {"podTemplate": LOCKED_DOWN},
        sensor("forbidden", file={"path": "/root/*"}) | {"podTemplate": LOCKED_DOWN},
        sensor("quiet", file={"path": "/data/{{ ds }}/*", "quietFor": "5s"}, mode="poke"),
        sensor("script", shell="test -e /data/{{ ds }}/_SUCCESS"),
        sensor("looping", shell="test -e /data/{{ ds }}/_SUCCESS", mode="poke"),
        sensor("broken", shell="echo no such tool; exit 3", softFail=True),
        sensor("optional", file={"path": "/data/never"}, timeout="8s", softFail=True),
        sensor("late", file={"path": "/data/never"}, timeout="8s", mode="poke"),
    ]
    defaults = {"image": BUSYBOX, "retries": 0, "mounts": [{"claim": ns.claim("data"), "path": "/data"}]}
    ns.workflow("waits", {"defaults": defaults, "tasks": tasks})
    write = {"name": "write", "shell": "mkdir /data/2024-03-05; touch /data/2024-03-05/_SUCCESS"}
    ns.workflow("writes", {"defaults": defaults, "tasks": [write]})
    run = ns.start("waits", logicalDate="2024-03-05T00:00:00Z")

    says(ns, run, "exists", "nothing matches /data/2024-03-05/_SUCCESS")
    says(ns, run, "script", "the script exited 1")
    ns.wait(lambda: "not yet" in ns.kubectl("logs", "--selector=tidemill.dev/task=quiet", check=False).stdout)
    ns.start("writes")

    found = ns.finished(run)["status"]["tasks"]
    assert {name: task["phase"] for name, task in found.items()} == {
        **dict.fromkeys(["exists", "shared", "quiet", "script", "looping"], "Succeeded"),
        "broken": "Failed",
        "forbidden": "Failed",
        "optional": "Skipped",
        "late": "Failed",
    }
    assert found["exists"]["output"] == found["shared"]["output"] == {"match": "/data/2024-03-05/_SUCCESS"}
    assert "user 4321 may not read /root" in found["forbidden"]["message"]
    assert "no such tool" in found["broken"]["message"]
    assert "must be quiet for 5s" in ns.logs(run, "quiet")
    ns.wait(lambda: len(ns.list("jobs", "tidemill.dev/task=exists")) == 1, "only the last check's Job to be left")
    ns.wait(lambda: all(pod["status"]["phase"] != "Running" for pod in ns.pods(run)), "the timed-out pod to stop")


def test_http(ns, operator):
    host = host_address()
    with web_server(host) as web, closed_port(host) as down:
        web.pages["/private/export"] = (200, "running", {})
        connection(ns, "api", URL=f"http://ann:{PASSWORD}@{web.address}/private")
        connection(ns, "wrong", URL=f"http://bob:{PASSWORD}@{web.address}/private")
        connection(ns, "down", URL=f"http://ann:{PASSWORD}@{down}/")
        tasks = [
            sensor("ready", http={"connection": "api", "url": "export", "contains": "done"}),
            sensor("own-job", http={"connection": "api", "url": "export"}, shared=False),
            sensor("refused", http={"connection": "wrong"}, softFail=True),
            sensor("down", http={"connection": "down"}, interval="1h"),
        ]
        run = ns.start(ns.workflow("waits", {"defaults": {"retries": 0}, "tasks": tasks}))

        says(ns, run, "ready", "but without 'done'")
        web.pages["/private/export"] = (200, "done", {})
        assert ns.reaches(run, "ready", "Succeeded", "Failed")["output"] == {"status": 200}
        ns.reaches(run, "own-job", "Succeeded")
        assert "401" in ns.reaches(run, "refused", "Failed")["message"]
        assert says(ns, run, "down", f"{down} is not available")["phase"] == "Waiting"
        assert_no_credential(ns, operator)


def test_databases_and_s3(ns, operator):
    host = host_address()
    with postgres_server(host) as postgres, mysql_server(host) as mysql, s3_server(host) as s3:
        for name, database in (("postgres", postgres), ("mysql", mysql)):
            database.execute("CREATE TABLE loads (day date)")
            connection(ns, name, URL=database.url)
        connection(ns, "wrong", URL=postgres.url.replace("ann:", "bob:"))
        connection(ns, "lake", **s3.secret)
        tasks = [
            sensor("postgres", sql={"connection": "postgres", "query": QUERY}),
            sensor("mysql", sql={"connection": "mysql", "query": QUERY}, mode="poke"),
            sensor("object", object={"connection": "lake", "url": "s3://lake/{{ ds }}/*.csv", "quietFor": "2s"}),
            sensor("refused", sql={"connection": "wrong", "query": QUERY}),
            sensor("bad-query", sql={"connection": "mysql", "query": "SELECT 1 FROM missing"}),
            sensor("no-bucket", object={"connection": "lake", "url": "s3://pond/key"}, mode="poke"),
        ]
        ns.workflow("waits", {"defaults": {"retries": 0}, "tasks": tasks})
        run = ns.start("waits", logicalDate="2024-03-05T00:00:00Z")

        says(ns, run, "postgres", "the query gave 0")
        says(ns, run, "object", "nothing matches s3://lake/2024-03-05/*.csv")
        for database in (postgres, mysql):
            database.execute("INSERT INTO loads VALUES ('2024-03-05')")
        s3.put("2024-03-05/orders.csv")

        found = ns.finished(run)["status"]["tasks"]
        assert found["postgres"]["output"] == found["mysql"]["output"] == {"value": 1}
        assert found["object"]["output"] == {"match": "s3://lake/2024-03-05/orders.csv"}
        causes = {"refused": "authentication failed", "bad-query": "doesn't exist", "no-bucket": "NoSuchBucket"}
        for name, cause in causes.items():
            assert found[name]["phase"] == "Failed" and cause in found[name]["message"]
        assert_no_credential(ns, operator)
