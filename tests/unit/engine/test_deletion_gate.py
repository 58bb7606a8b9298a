"""Nothing deletes a Job or a run without passing the conditions in `engine/cluster/deletion.py`."""

import ast
from pathlib import Path

import tidemill

SOURCE = Path(tidemill.__file__).parent


def files_calling(*endings):
    files = (*(SOURCE / "engine").rglob("*.py"), *(SOURCE / "operator").rglob("*.py"))
    return {
        file.relative_to(SOURCE).as_posix()
        for file in files
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(endings)
    }


def test_only_the_gate_decides_on_a_deletion():
    assert files_calling("DeleteJob", "DeleteRun") == {"engine/cluster/deletion.py"}


def test_the_operator_sends_deletions_only_for_actions_unused_revisions_and_checkers():
    of_revisions = {"operator/reconcile/revisions.py", "operator/reconcile/task_pages.py"}
    # A checker's Job belongs to no run, and holds no result that a repeated check would not give again.
    of_checkers = "operator/workers/checkers.py"
    assert files_calling("client.delete") == {"operator/reconcile/actions.py", of_checkers, *of_revisions}
