"""Outputs of every size, through real shells, the kubelet's log and the API server."""

from hashlib import sha256

from tests.e2e.namespace import also_on_workers

BUSYBOX, DEBIAN = "busybox:1.36", "python:3.12-slim"
LIMIT = 256 * 1024
# Eight bytes.
PIECE = "é<€$\n"


def text_of(size):
    return PIECE * (size // 8) + "x" * (size % 8)


def writer(how, size):
    if how == "python":
        source = f"""\
import os, sys
open(os.environ["TIDEMILL_OUTPUT"], "w", encoding="utf-8").write({PIECE!r} * {size // 8} + "x" * {size % 8})
print("no newline", end="")
print("nor here", end="", file=sys.stderr)
"""
        return {"image": DEBIAN, "python": source}
    script = f"""\
printf 'é<€$\\n%.0s' $(seq {size // 8}) > "$TIDEMILL_OUTPUT"
printf '{"x" * (size % 8)}' >> "$TIDEMILL_OUTPUT"
printf 'no newline'
"""
    return {"image": BUSYBOX if how == "busybox" else DEBIAN, "shell": script}


def outputs(ns, status):
    stored = {}
    for entry in status["stored"]:
        stored |= ns.get("controllerrevision", entry["name"])["data"]
    found = {key.partition("#")[0]: value for key, value in stored.items()}
    return found | {name: state["output"] for name, state in status["tasks"].items() if "output" in state}


@also_on_workers()
def test_each_size_from_each_kind_of_script(ns):
    cases = [(how, size) for how in ("busybox", "debian", "python") for size in (1000, 5000, LIMIT, LIMIT + 1)]
    tasks = [{"name": f"{how}-{size}", **writer(how, size)} for how, size in cases]
    status = ns.finished(ns.start(ns.workflow("sizes", {"tasks": tasks})))["status"]
    found = outputs(ns, status)
    for how, size in cases:
        name = f"{how}-{size}"
        if size > LIMIT:
            assert status["tasks"][name]["reason"] == "OutputTooLarge"
            assert "262,145 bytes, and the limit is 262,144" in status["tasks"][name]["message"]
        else:
            assert found[name] == text_of(size).removesuffix("\n"), name


@also_on_workers()
def test_results_of_calls_reach_later_tasks_or_say_why_not(ns):
    sizes = (1000, 5000, LIMIT, LIMIT + 1)
    largest = "{{ tasks.call262144.output }}"
    library = "def text(size):\n    return 'é' * (size // 2 - 1) + 'x' * (size % 2)\n"
    ns.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "code"}, "data": {"jobs.py": library}})
    tasks = [
        *({"name": f"call{size}", "call": {"function": "jobs:text", "kwargs": {"size": size}}} for size in sizes),
        {"name": "fits", "dependsOn": [f"call{LIMIT}"], "shell": f"printf %s {largest} | sha256sum"},
        {"name": "overflows", "dependsOn": [f"call{LIMIT}"], "shell": "true", "env": {"ALL": largest}},
    ]
    defaults = {"image": DEBIAN, "env": {"PYTHONPATH": "/code"}, "mounts": [{"configMap": "code", "path": "/code"}]}
    run = ns.start(ns.workflow("calls", {"defaults": defaults, "tasks": tasks}))
    status = ns.finished(run)["status"]
    assert outputs(ns, status) == {f"call{size}": "é" * (size // 2 - 1) for size in sizes[:3]}
    assert status["tasks"][f"call{LIMIT + 1}"]["reason"] == "OutputTooLarge"
    assert ns.logs(run, "fits").split()[0] == sha256("é".encode() * (LIMIT // 2 - 1)).hexdigest()
    assert "Linux allows an environment variable" in status["tasks"]["overflows"]["message"]


@also_on_workers()
def test_a_retry_gets_more_memory(ns):
    spec = """
        tasks:
          - name: grow
            image: python:3.12-slim
            python: print(len(b"x" * 80_000_000))
            resources: {limits: {memory: 48Mi}}
            onOutOfMemory: {multiply: 4, upTo: 160Mi}
            retries: 1
            retryDelay: 1s
    """
    run = ns.start(ns.workflow("memory", spec))
    assert ns.finished(run)["status"]["phase"] == "Succeeded"
    assert [pod["spec"]["containers"][0]["resources"]["limits"]["memory"] for pod in ns.pods(run)] == ["48Mi", "160Mi"]
