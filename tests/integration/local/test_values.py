"""`test` and `render` show the values that a cluster will."""

import json
import subprocess
import sys

import pytest

WORKFLOW = """\
apiVersion: tidemill.dev/v1
kind: Workflow
metadata: {name: w}
spec:
  params: {ratio: {default: 1.0}, columns: {default: {zone: text, amount: real}}, given: {type: object}}
  defaults: {image: busybox}
  tasks:
    - {name: version, shell: echo 1.10 > $TIDEMILL_OUTPUT}
    - name: show
      dependsOn: [version]
      env:
        B: "{{ tasks.version.output }} {{ params.ratio }} {{ params.columns | join(',') }} {{ params.given }}"
        A: $(B)!
      shell: echo "$A"
"""
SHOWN = "1.10 1 amount,zone {'a': 2, 'z': 1}"


@pytest.fixture
def tidemill(tmp_path):
    def tidemill(command, *words):
        (file := tmp_path / "w.yaml").write_text(WORKFLOW)
        words = [sys.executable, "-m", "tidemill", command, file, "-p", 'given={"z": 1, "a": 2.0}', *words]
        return subprocess.run(words, capture_output=True, text=True, timeout=60, input="", check=True).stdout

    return tidemill


def test_in_a_run_on_this_machine(tidemill):
    assert f"│ {SHOWN}!\n" in tidemill("test")


def test_in_a_rendered_job(tidemill):
    job = json.loads(tidemill("render", "--task", "show", "--output-of", "version=1.10", "-o", "json"))
    env = job["spec"]["template"]["spec"]["containers"][0]["env"]
    assert env[-2:] == [{"name": "B", "value": SHOWN}, {"name": "A", "value": "$(B)!"}]
