"""What `tidemill test` shows of scripts and functions, which is what a cluster would."""

from tests.integration.local.test_test_command import rehearse

PROGRAM = '''
from tidemill import Workflow, python, shell, task

@task
def progress():
    print("progress...", end="")
    return "x" * 5000

with Workflow("w", defaults={"image": "busybox:1.36"}):
    progress()
    python("spaced", """\x20
        print("indented")
        """)
    shell("head", "seq 200000 | sort -r | head -n 1")
    shell("masked", "false | cat")
'''


def test_pipelines_unended_lines_and_a_space_after_the_quotes(tmp_path):
    (tmp_path / "w.py").write_text(PROGRAM)
    done = rehearse(tmp_path / "w.py")
    assert "│ progress...\n" in done.stderr
    assert "│ indented\n" in done.stderr
    assert done.tasks["masked"]["phase"] == "Failed"
    assert "broken pipe. Under pipefail" in done.tasks["head"]["message"]
