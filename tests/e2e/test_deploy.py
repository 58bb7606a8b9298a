"""`tidemill deploy`, as an author with the role `edit` uses it."""

import json

import yaml

from tests.projects import REAL_CODE, REAL_OUTPUTS, dataset, edit, workflow, write


def actions(result):
    return {each["name"]: each["action"] for each in json.loads(result.stdout)["objects"]}


def test_a_run_keeps_its_code_until_it_is_rerun_with_the_latest(ns, deploy, tmp_path):
    project = write(tmp_path / "shop", REAL_CODE)
    first = deploy(project)
    assert "added    Workflow orders" in first.stdout and "Left out .env" in first.stderr
    run = ns.start("orders")
    tasks = ns.finished(run)["status"]["tasks"]
    assert {name: tasks[name].get("output") for name in REAL_OUTPUTS} == REAL_OUTPUTS
    assert 'src/shop/money.py", line 12, in check\n    raise ValueError' in ns.logs(run, "audit")

    (project / "src/shop/rates.csv").write_text("3\n")
    printed = next(each for each in yaml.safe_load_all(deploy(project, "--print").stdout) if each["kind"] == "Workflow")
    second = deploy(project)
    assert "changed  Workflow orders" in second.stdout and "Uploaded" not in second.stderr
    assert ns.get("workflow", "orders")["spec"] == printed["spec"]
    for flags, output in (((), 2), (("--latest",), 3)):
        ns.tidemill("rerun", run, "script", "--watch", *flags)
        assert ns.get("workflowrun", run)["status"]["tasks"]["script"]["output"] == output


def test_deploying_changes_and_removes_only_what_it_should(ns, deploy, tmp_path):
    values = "vars: {none: null, list: [null], whole: 1.0, large: 9007199254740993, huge: 1e30, part: 1.10}"
    files = {"a.yaml": workflow("a", values), "b.yaml": workflow("b"), "data.yaml": dataset("d", "{uri: x}")}
    ours = write(tmp_path / "ours", files)
    theirs = write(tmp_path / "theirs", {"all.yaml": workflow("c", "schedule: {datasets: {all: [d]}}")})
    assert "+++ deployed Workflow a" in deploy(ours, "--dry-run").stdout and not ns.list("workflows")
    deploy(ours)
    deploy(theirs)

    ns.patch(
        "workflow", "a", {"metadata": {"annotations": {"tidemill.dev/suspended": "true"}}, "spec": {"suspend": True}}
    )
    generation = ns.get("workflow", "a")["metadata"]["generation"]
    assert set(actions(deploy(ours, "-o", "json")).values()) == {"unchanged"}
    assert ns.get("workflow", "a")["metadata"]["generation"] == generation

    edit(ours / "a.yaml", "1.10", "2.50, added: null")
    pool = "{apiVersion: tidemill.dev/v1, kind: Pool, metadata: {name: p}, spec: {slots: 1}}"
    write(ours, {"c.yaml": workflow("c"), "pool.yaml": pool})
    assert "Workflow c belongs to the project theirs" in deploy(ours, code=1).stderr
    assert ns.get("workflow", "a")["metadata"]["generation"] == generation and not ns.list("pools")

    for name in ("b.yaml", "c.yaml", "pool.yaml", "data.yaml"):
        (ours / name).unlink()
    assert actions(deploy(ours / "a.yaml", "--prune", "-o", "json")) == {"a": "changed"}
    ns.kubectl("create", "--filename=-", stdin=(ours / "a.yaml").read_text().replace("{name: a}", "{name: twin}"))
    changed = ns.get("workflow", "a")
    assert changed["spec"] == ns.get("workflow", "twin")["spec"] | {"suspend": True}
    assert changed["spec"]["vars"].items() >= {"none": None, "added": None, "large": 2**53 + 1}.items()
    assert changed["metadata"]["annotations"]["tidemill.dev/suspended"] == "true"

    assert "removed  Workflow b" in deploy(ours, "--prune", "--dry-run").stdout
    assert actions(deploy(ours, "--prune", "-o", "json")) == {"a": "unchanged", "b": "removed", "d": "kept"}
    assert {each["metadata"]["name"] for each in ns.list("workflows")} == {"a", "c", "twin"}
