"""Well-known mistakes on a cluster: each works, or shows as a warning."""

import yaml

SPEC = """
params: {mode: {default: quick}}
vars: {file: "/in/{{ ds }}.csv"}
defaults: {image: "busybox:1.36"}
tasks:
  - name: each
    forEach: ["/in/{{ ds }}.csv"]
    shell: echo {{ item }} {% for n in [1, 2] %}{{ loop.cycle('a', 'b') }}{% endfor %}
  - {name: quoted, when: "'{{ params.mode }}' == 'quick' and logical_date == '2024-03-05'", join: true}
  - {name: phase, dependsOn: [each], when: "tasks.each.phase != 'success'", join: true}
  - {name: refused, shell: "true", resources: {limits: {memory: 2GB}}, allowFailure: true}
"""


def test_likely_mistakes_work_or_are_warned_of(ns):
    ns.workflow("mistakes", yaml.safe_load(SPEC))
    run = ns.start("mistakes", logicalDate="2024-03-05T06:00:00Z")
    tasks = ns.finished(run)["status"]["tasks"]
    assert [tasks[name]["phase"] for name in ("quoted", "phase", "refused")] == ["Succeeded", "Skipped", "Failed"]
    assert ns.logs(run, "each") == "/in/2024-03-05.csv ab\n"
    in_vars, in_memory = ns.list("workflows")[0]["status"]["warnings"]
    assert "vars is not a template" in in_vars and "Write 2Gi" in in_memory
    ns.wait(lambda: sum(each["reason"] == "LintWarning" for each in ns.list("events")) == 2, "an Event for each")
