"""Files between tasks under `tidemill test`, which runs the programs that pods run."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPTS = """\
apiVersion: tidemill.dev/v1
kind: Workflow
metadata: {name: scripts}
spec:
  defaults: {image: debian}
  tasks:
    - name: make
      retries: 1
      retryDelay: 0
      shell: |
        echo {{ attempt }} > "$TIDEMILL_FILES/try-{{ attempt }}"
        ls "$TIDEMILL_FILES"/* > "$TIDEMILL_OUTPUT"
        [ {{ attempt }} = 2 ]
    - name: by-path
      dependsOn: [make]
      forEach: tasks.make.output.splitlines()
      shell: cat {{ item }} > $TIDEMILL_OUTPUT
    - name: each
      dependsOn: [make]
      forEach: [a, missing/b, c]
      allowFailure: true
      command: [cp, -r, "{{ tasks.make.files }}", "$(TIDEMILL_FILES)/{{ item }}"]
    - name: pair
      dependsOnEach: each
      allowFailure: true
      shell: echo $(ls {{ tasks.each.files }}) of $(ls {{ tasks.each.files }}/..) > $TIDEMILL_OUTPUT
    - {name: skipped, when: "false", shell: "touch $TIDEMILL_FILES/never"}
    - name: all
      dependsOn: [each, skipped]
      triggerRule: all_done
      shell: |
        ls {{ tasks.skipped.files }} > $TIDEMILL_OUTPUT
        cd {{ tasks.each.files }}; echo $(find . -type f | sort) >> $TIDEMILL_OUTPUT
    - {name: link, allowFailure: true, skipExitCodes: [1], shell: "ln -s /etc $TIDEMILL_FILES/odd"}
    - {name: pipe, allowFailure: true, shell: "mkfifo $TIDEMILL_FILES/odd"}
    - {name: replaced, allowFailure: true, shell: "rmdir $TIDEMILL_FILES; ln -s /etc $TIDEMILL_FILES"}
    - name: unflushed
      python: |
        import os, sys
        file = open(os.environ["TIDEMILL_FILES"] + "/late", "w")
        file.write("whole")
        sys.exit(0)
    - {name: reads-unflushed, dependsOn: [unflushed], shell: "cat {{ tasks.unflushed.files }}/late > $TIDEMILL_OUTPUT"}
    - {name: stopped, allowFailure: true, timeout: 1s, files: true, python: "import time; time.sleep(100)"}
"""

FUNCTIONS = """\
from tidemill import Workflow, shell, task

@task
def tables():
    import pandas as pd, polars as pl, pyarrow as pa
    frame = pd.DataFrame({"a": [1, 2], "b": ["x", None]}, index=pd.date_range("2024-03-05", periods=2, tz="UTC"))
    return {
        "pandas": [frame, frame["a"], pd.Series([1.5]), pd.DataFrame([[1, 2]]), frame.groupby("b").agg(["min", "max"])],
        "polars": [pl.DataFrame({"a": [1]}), pl.Series("s", [2]), pl.LazyFrame({"a": [3]})],
        "arrow": [pa.table({"a": [1]}), pa.record_batch({"a": [2]})],
        "rows": 2,
    }

@task
def compare(got):
    import pandas as pd, polars as pl, pyarrow as pa
    frame = pd.DataFrame({"a": [1, 2], "b": ["x", None]}, index=pd.date_range("2024-03-05", periods=2, tz="UTC"))
    sent = [frame, frame["a"], pd.Series([1.5]), pd.DataFrame([[1, 2]]), frame.groupby("b").agg(["min", "max"])]
    for left, right in zip(sent, got["pandas"], strict=True):
        same = pd.testing.assert_series_equal if isinstance(left, pd.Series) else pd.testing.assert_frame_equal
        same(left, right, check_freq=False)
    table, series, lazy = got["polars"]
    assert table.equals(pl.DataFrame({"a": [1]})) and series.equals(pl.Series("s", [2]), check_names=True)
    assert lazy.collect().equals(pl.DataFrame({"a": [3]}))
    assert got["arrow"] == [pa.table({"a": [1]}), pa.record_batch({"a": [2]})]
    return "equal"

@task
def paths(name):
    import os
    from pathlib import Path
    Path("a").mkdir(); Path("b").mkdir()
    made = [Path("a/same"), Path("b/same"), Path(os.environ["TIDEMILL_FILES"], "own"), Path("/data", name)]
    for path in made:
        path.write_text(f"{name} {path.parent.name if not path.is_absolute() else path.name}")
    return {"files": made, "folder": Path("a"), "missing": Path("/no/such")}

@task
def read(made):
    texts = [path.read_text() for each in made for path in (*each["files"], each["folder"] / "same")]
    return [texts, str(made[0]["missing"]), "/tasks/" in str(made[0]["files"][3])]

@task
def parts():
    from pathlib import Path
    made = [Path("a b"), Path("empty"), Path("folder")]
    made[0].write_text("one"); made[1].touch(); made[2].mkdir(); (made[2] / "in").touch()
    return made

@task
def beside_it(path):
    return [path.read_text() if path.is_file() else None, len(list(path.parent.iterdir()))]

@task
def large(size, named=False):
    import datetime
    rows = [(n, datetime.date(2024, 3, 5), "$$, $(HOME)") for n in range(size)]
    return {"rows": rows, "count": size} if named else rows

@task
def last(rows):
    rows = rows["rows"] if isinstance(rows, dict) else rows
    return f"{len(rows)} {rows[-1]}"

@task(allow_failure=True)
def no_engine():
    import sys
    sys.modules["pyarrow"] = None
    import pandas
    return pandas.DataFrame({"a": [1]})

with Workflow("functions", defaults={"files": True, "mounts": [{"claim": "data", "path": "/data"}]}):
    compare(made := tables())
    read(mapped := paths.map(["eu", "us"]))
    whole, named = large(20_000), large.options(name="named")(20_000, named=True)
    last(whole), last.options(name="last-named")(named), last.options(name="last-medium")(medium := large(1800))
    no_engine()
    beside_it.map(listed := parts())
    # An output of this size takes all earlier ones out of the status with it.
    medium >> [made, mapped, whole, named, listed]
    debian = {"image": "debian", "allow_failure": True}
    shell("beside", f"echo {named['count']} {made['rows']} $(head -c4 {made['arrow'][0]}) >$TIDEMILL_OUTPUT", **debian)
    shell("loop", "true", for_each=whole, **debian)
    shell("part", f"echo {whole[0]}", **debian)
    shell("member", "echo {{ tasks.large.output.a | default(0) }}", depends_on=[whole], **debian)
    shell("length", "echo {{ tasks.large.output | length }}", depends_on=[whole], **debian)
"""


def tasks_of(folder, name, text, *words):
    (file := folder / name).write_text(text)
    command = [sys.executable, "-m", "tidemill", "test", file, "-o", "json", *words]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, input="", check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["items"][0]["status"]["tasks"]


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    return tasks_of(tmp_path_factory.mktemp("scripts"), "w.yaml", SCRIPTS)


@pytest.fixture(scope="module")
def functions(tmp_path_factory):
    return tasks_of(tmp_path_factory.mktemp("functions"), "w.py", FUNCTIONS)


def test_only_the_files_of_what_succeeded_arrive(scripts):
    assert scripts["all"]["output"] == "./0/a/try-2 ./2/c/try-2"


def test_a_counterpart_gets_only_its_own_items_files(scripts):
    assert [scripts["pair"]["instances"][index]["output"] for index in "02"] == ["a of 0", "c of 2"]


def test_a_path_in_an_output_brings_its_file(scripts):
    assert scripts["by-path"]["output"] == [2]


def test_files_are_taken_once_the_process_has_ended(scripts):
    assert scripts["reads-unflushed"]["output"] == "whole"
    assert scripts["stopped"]["reason"] == "Timeout"


@pytest.mark.parametrize(
    ("task", "cause"), [("link", "odd is a link"), ("pipe", "odd is a pipe"), ("replaced", "a link")]
)
def test_only_files_and_folders_are_kept(scripts, task, cause):
    assert (scripts[task]["phase"], scripts[task]["reason"]) == ("Failed", "UploadFailed")
    assert cause in scripts[task]["message"]


def test_one_task_alone_reads_a_folder_in_place_of_upstream_files(tmp_path):
    (tmp_path / "late").write_text("mine")
    words = "--task", "reads-unflushed", "--mount", f"/tidemill/tasks/unflushed={tmp_path}"
    assert tasks_of(tmp_path, "w.yaml", SCRIPTS, *words)["reads-unflushed"]["output"] == "mine"
    assert (tmp_path / "late").exists()


def test_one_task_alone_names_the_mount_for_upstream_files(tmp_path):
    (file := tmp_path / "w.yaml").write_text(SCRIPTS)
    command = [sys.executable, "-m", "tidemill", "test", file, "--task", "reads-unflushed"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, input="", check=False)
    assert "--mount /tidemill/tasks/unflushed=FOLDER" in done.stdout


def test_tables_arrive_as_they_left(functions):
    assert functions["compare"]["output"] == "equal"
    assert Path(functions["tables"]["output"]["pandas"][0]).match("tidemill/tasks/tables/table.parquet")
    assert "both tasks need pandas and pyarrow" in functions["no_engine"]["message"]


def test_paths_travel_unless_they_are_on_a_claim_or_name_nothing(functions):
    texts = [f"{name} {text}" for name in ("eu", "us") for text in ("a", "b", "own", name, "a")]
    assert functions["read"]["output"] == [texts, "/no/such", False]


def test_a_map_over_returned_files_gets_one_each(functions):
    assert functions["beside_it"]["output"] == [["one", 1], ["", 1], [None, 3]]


def test_large_values_arrive_as_they_left(functions):
    for task, size in (("last", 20_000), ("last-named", 20_000), ("last-medium", 1800)):
        assert functions[task]["output"] == f"{size} ({size - 1}, datetime.date(2024, 3, 5), '$$, $(HOME)')"


def test_templates_see_a_path_and_what_is_small_beside_it(functions):
    assert functions["beside"]["output"] == "20000 2 PAR1"
    for task in ("loop", "part", "member", "length"):
        assert "too large for an output, and templates see only this path" in functions[task]["message"]
