"""Files pass between the pods of a run, through the server."""

from tests.e2e.namespace import also_on_workers

ANY_IMAGE = """
defaults:
  image: busybox:1.36
  podTemplate:
    spec:
      securityContext: {runAsNonRoot: true, runAsUser: 4321, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: main
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
tasks:
  - name: make
    retries: 1
    retryDelay: 0
    connections: [db]
    shell: |
      echo "try {{ attempt }}" > "$TIDEMILL_FILES/try-{{ attempt }}"
      [ {{ attempt }} != 1 ]
  - name: each
    dependsOn: [make]
    forEach: [a, b]
    command: [cp, -r, "{{ tasks.make.files }}", "$(TIDEMILL_FILES)/{{ item }}"]
  - name: pair
    dependsOnEach: each
    shell: echo $(cd {{ tasks.each.files }}/.. && find . -type f) > $TIDEMILL_OUTPUT
  - name: probe
    wait: {shell: "echo seen > $TIDEMILL_FILES/probe"}
  - name: all
    dependsOn: [each, probe]
    image: python:3.12-slim
    env: {EACH: "{{ tasks.each.files }}", PROBE: "{{ tasks.probe.files }}"}
    python: |
      import glob, os
      found = sorted(glob.glob(os.environ["EACH"] + "/*/*/*") + glob.glob(os.environ["PROBE"] + "/*"))
      open(os.environ["TIDEMILL_OUTPUT"], "w").write(" ".join(found))
  - {name: link, allowFailure: true, shell: "ln -s /etc/passwd $TIDEMILL_FILES/odd"}
  - {name: bare-failure, allowFailure: true, files: true, command: [ls, /nowhere]}
"""

FUNCTIONS = """
from tidemill import Workflow, shell, task

@task
def make():
    import pathlib
    path = pathlib.Path("/tmp/rows.csv")
    path.write_text("1,2")
    return {"file": path, "rows": list(range(100_000)), "count": 7}

@task
def read(made):
    return [made["file"].read_text(), len(made["rows"])]

@task
def alone(path):
    return [each.read_text() for each in path.parent.iterdir()]

with Workflow("functions", defaults={"image": "python:3.12-slim"}):
    made = make.options(files=True)()
    read(made)
    alone(made["file"])
    shell("script", f"echo $(cat {made['file']}) {made['count']} > $TIDEMILL_OUTPUT", image="busybox:1.36")
"""


@also_on_workers(but=["make", "each", "pair", "probe", "link", "bare-failure"])
def test_any_image_gives_and_gets_files_under_restricted_pod_security(ns, server):
    ns.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": {"URL": "s3cr3t-value"}})
    ns.kubectl("label", "namespace", ns.name, "pod-security.kubernetes.io/enforce=restricted")
    run = ns.finished(ns.start(ns.workflow("files", ANY_IMAGE)))
    tasks = run["status"]["tasks"]

    assert run["status"]["phase"] == "Succeeded"
    assert tasks["pair"]["output"] == ["./0/a/try-2", "./1/b/try-2"]
    assert tasks["all"]["output"].replace("/tidemill/tasks/", "") == "each/0/a/try-2 each/1/b/try-2 probe/probe"
    assert (tasks["link"]["reason"], "odd is a link" in tasks["link"]["message"]) == ("UploadFailed", True)
    assert (tasks["bare-failure"]["reason"], tasks["bare-failure"]["exitCode"]) == ("Error", 1)
    (python,) = ns.pods(run, "all")
    assert (len(python["spec"]["containers"]), python["spec"].get("initContainers")) == (1, None)


@also_on_workers(but=["a", "script"])
def test_functions_return_files_and_a_task_outlasts_the_servers_absence(ns, server, tmp_path):
    (file := tmp_path / "functions.py").write_text(FUNCTIONS)
    ns.apply(ns.tidemill("build", str(file)).stdout)
    ns.workflow("script", {"tasks": [{"name": "a", "image": "busybox:1.36", "shell": "date > $TIDEMILL_FILES/now"}]})
    server.stop()
    functions, script = ns.start("functions"), ns.start("script")
    ns.wait(lambda: ns.status(script)["tasks"]["a"]["reason"] == "Uploading", "the upload to wait")
    ns.wait(lambda: "waiting for the server" in ns.tidemill("why", functions).stdout, "why to name the server")
    server.start()

    assert ns.finished(script)["status"]["phase"] == "Succeeded"
    tasks = ns.finished(functions)["status"]["tasks"]
    assert (tasks["read"]["output"], tasks["script"]["output"]) == (["1,2", 100_000], "1,2 7")
    assert (tasks["make"]["attempt"], tasks["alone"]["output"]) == (1, ["1,2"])
