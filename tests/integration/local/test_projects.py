"""`tidemill test` on a project."""

import json
import subprocess
import sys

from tests.projects import REAL_CODE, REAL_OUTPUTS, write


def tidemill(folder, *words):
    return subprocess.run([sys.executable, "-m", "tidemill", *words], cwd=folder, capture_output=True, text=True)


def outputs(result):
    assert result.returncode == 0, result.stderr
    (run,) = json.loads(result.stdout)["items"]
    return {name: task.get("output") for name, task in run["status"]["tasks"].items()}


def test_what_init_writes_passes(tmp_path):
    tidemill(tmp_path, "init", "My Project")
    assert outputs(tidemill(tmp_path / "My Project", "test", "-o", "json"))["report"] == 400


def test_a_function_uses_whatever_its_module_does(tmp_path):
    result = tidemill(write(tmp_path, REAL_CODE), "test", "flows/orders.py", "-o", "json")
    assert outputs(result).items() >= REAL_OUTPUTS.items()
    assert 'flows/orders.py", line 27, in audit' in result.stderr


def test_a_self_contained_function_has_its_real_lines_and_does_not_run_its_module(tmp_path):
    source = """
        import os
        import beside
        from tidemill import Workflow, call, task

        assert "TIDEMILL_CODE" not in os.environ

        @task(
            allow_failure=True,
        )
        def fail(unused: Workflow = None):
            import beside
            raise ValueError(beside.value())

        with Workflow("w", defaults={"image": "python"}):
            fail()
            call("called", beside.value)
        """
    write(tmp_path, {"flows/w.py": source, "flows/beside.py": "def value(): return 7"})
    result = tidemill(tmp_path, "test", "-o", "json")
    assert outputs(result)["called"] == 7
    assert 'flows/w.py", line 12, in fail' in result.stderr and "ValueError: 7" in result.stderr


def test_each_function_of_a_loop_runs_once_though_a_pod_loops_in_another_order(tmp_path):
    source = """
        import os
        from dataclasses import dataclass
        from pathlib import Path
        from tidemill import Workflow, task

        IN_POD = "TIDEMILL_CODE" in os.environ

        @dataclass
        class Source:
            file: Path

        def loader(source, where):
            @task(allow_failure=True)
            def load():
                return where and source.file.name
            return load

        def machine_bound(text):
            @task
            def bound():
                return text[0]
            return bound

        with Workflow("w"):
            for region in ["us", "eu"] if IN_POD else ["eu", "us"]:
                @task
                def greet(region=region):
                    return region
                greet()
            for name in "ba" if IN_POD else ["ignored", "a", "b"]:
                loader(Source(Path(__file__).parent / name), os.getcwd())()
            for letter in "xy":
                machine_bound(f"{letter}{IN_POD}")()
        """
    result = tidemill(write(tmp_path, {"w.py": source}), "test", ".", "-o", "json")
    assert outputs(result) == {
        "greet": "eu",
        "greet_2": "us",
        "load": None,
        "load_2": "a",
        "load_3": "b",
        "bound": "x",
        "bound_2": "y",
    }
    assert 'does not create the task "load"' in result.stderr
