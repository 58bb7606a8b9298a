"""`tidemill test` with tasks that ask for workers."""

import subprocess
import sys

WORKFLOW = """\
apiVersion: tidemill.dev/v1
kind: Workflow
metadata: {name: w}
spec:
  defaults: {image: busybox, workers: 2}
  tasks:
    - {name: square, forEach: [1, 2, 3], shell: "echo $(( {{ item }} * {{ item }} )) > $TIDEMILL_OUTPUT"}
    - {name: report, dependsOn: [square], shell: "echo sum {{ tasks.square.output | sum }}"}
"""


def test_each_task_runs_as_a_process_of_its_own(tmp_path):
    (file := tmp_path / "w.yaml").write_text(WORKFLOW)
    words = [sys.executable, "-m", "tidemill", "test", file]
    shown = subprocess.run(words, capture_output=True, text=True, timeout=60, input="", check=True)
    assert "│ sum 14\n" in shown.stdout
    assert "worker" not in shown.stdout + shown.stderr
