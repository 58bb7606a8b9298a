"""What runs inside real pods: the masking of Secrets, the Python runner and the script's shell."""

import json
from urllib.parse import quote

from tests.e2e.namespace import also_on_workers
from tests.e2e.servers import host_address, web_server

# The chart knows the image of the helper pods.
HELM_VALUES = {"checksPerSecond": 2}
PASSWORD = "Zq7/w@rd-Zq7"


def secret(ns, name, **keys):
    ns.create({"kind": "Secret", "metadata": {"name": name}, "stringData": keys})


@also_on_workers(but=["sensor"])
def test_no_value_of_a_secret_leaves_its_pod(ns):
    secret(ns, "db", URL=f"postgresql://etl:{quote(PASSWORD, safe='')}@db/sales", PORT="5432")
    secret(ns, "files", **{"tls.key": "-----BEGIN KEY-----\nZq7Zq7Zq7Zq7\n-----END KEY-----\n", "token": "Zq7-token"})
    spec = """
        notify: [{events: [RunFailed], connection: hook}]
        defaults: {image: "busybox:1.36", connections: [db]}
        tasks:
          - name: python
            image: python:3.12-slim
            python: |
              import os, urllib.parse
              os.system("echo child $DB_URL")
              raise RuntimeError(urllib.parse.unquote(os.environ["DB_URL"]) + " on 5432")
          - name: busybox
            shell: echo at $DB_URL $token; cat /files/tls.key; sleep 600 & exit 1
            envFrom: [{secretRef: {name: files}}]
            mounts: [{path: /files, secret: files}]
            podTemplate:
              spec:
                securityContext: {runAsUser: 1234}
                containers: [{name: main, securityContext: {readOnlyRootFilesystem: true}}]
          - {name: bash, image: "python:3.12-slim", bash: 'set -x; test "$DB_URL" = a'}
          - {name: timeout, shell: echo at $DB_URL; sleep 600, timeout: 2s}
          - {name: bare, command: [env, sh, -c, "echo $DB_URL; exit 1"]}
          - {name: bare-shell, command: [sh, -c, "echo at $DB_URL; exit 1"]}
          - {name: sensor, wait: {shell: "echo at $DB_URL; exit 2"}}
          - {name: output, shell: echo $DB_URL >$TIDEMILL_OUTPUT}
          - name: init
            shell: "true"
            podTemplate:
              spec:
                initContainers:
                  - name: fetch
                    image: busybox:1.36
                    command: [sh, -c, "echo $URL; exit 1"]
                    envFrom: [{secretRef: {name: db}}]
                    terminationMessagePolicy: FallbackToLogsOnError
    """
    with web_server(host_address()) as web:
        web.pages["/hook"] = (200, "", {})
        secret(ns, "hook", URL=f"http://{web.address}/hook")
        run = ns.start(ns.workflow("leaks", spec))
        tasks = ns.finished(run)["status"]["tasks"]
        ns.wait(lambda: web.requests, "the notification")
    stored = ns.kubectl("get", "workflows,workflowruns,jobs,events,controllerrevisions", "-o", "json").stdout
    assert "Zq7" not in stored + repr(web.requests) + ns.logs(run, "python")
    assert ns.logs(run, "python").startswith("child ***\n")
    told = {name: task["message"] for name, task in tasks.items()}
    assert told["python"].endswith("RuntimeError: *** on 5432"), json.dumps(told, indent=1)
    assert told["busybox"] == "exit code 1\nat *** ***\n***\n***\n***"
    assert "+ test" in told["bash"]
    assert all("\nat ***" in told[name] for name in ("timeout", "sensor", "bare-shell"))
    assert "left out" in told["bare"] and "left out" in told["init"]
    assert tasks["output"]["reason"] == "OutputHoldsSecret"


@also_on_workers()
def test_python_and_scripts_run_as_written(ns):
    spec = """
        defaults: {image: "python:3.12-slim"}
        tasks:
          - name: stopped
            timeout: 3s
            python: |
              import logging, time
              try:
                  logging.info("working")
                  time.sleep(600)
              finally:
                  print("tidied")
          - name: shebang
            shell: |
              #!/usr/bin/env bash
              [[ a == a ]] && echo dump \\
              {% for table in ['a', 'b'] %}
                --table {{ table }} \\
              {% endfor %}
                --done
              sh -c 'printf "<%s>" {{ data_interval_start }} {{ "s3://lake/day=" ~ ds }}'
          - {name: head, image: "busybox:1.36", shell: "seq 200000 | sort -r | head -n 1"}
    """
    run = ns.start(ns.workflow("written", spec), logicalDate="2024-03-05")
    tasks = ns.finished(run)["status"]["tasks"]
    assert tasks["stopped"]["reason"] == "Timeout"
    before, tidied, after = ns.logs(run, "stopped").partition("tidied\n")
    # The container runtime keeps no order between stdout and stderr.
    assert tidied and (before + after).startswith("INFO:root:working\nThe task was stopped at:\n")
    printed = "dump --table a --table b --done\n<2024-03-05 00:00:00+00:00><s3://lake/day=2024-03-05>"
    assert ns.logs(run, "shebang").rstrip() == printed
    assert "broken pipe" in tasks["head"]["message"] and "pipefail" in tasks["head"]["message"]
