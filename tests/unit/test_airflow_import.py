"""What the importer sees in a task's script and code, and the schedules that it fits to custom timetables."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise
from textwrap import dedent
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest

from tidemill.airflow_import import database_use
from tidemill.airflow_import.convert import convert
from tidemill.airflow_import.dump import Dump, File, Function, Opaque, Record, Sampled, XCom
from tidemill.airflow_import.fitting import fitted
from tidemill.airflow_import.loading import Source
from tidemill.airflow_import.reads import Reads
from tidemill.airflow_import.scope import DagFile, Options
from tidemill.airflow_import.user_code import UserCode
from tidemill.engine import template
from tidemill.runner.airflow.composer import COMPOSERS_KUBECONFIG, use_own_cluster


def operator(name, *upstream, size=None, group=None, **values):
    kind = "BashOperator" if "bash_command" in values else "PythonOperator"
    described = {"id": name, "type": kind, "operator": kind, "classes": [kind], "upstream": [*upstream]}
    empty = {"params": {}, "changed": [], "overrides": [], "methods": [], "own_values": {}, "expand": None}
    return described | empty | {"size": size, "group": group, "values": {"trigger_rule": "all_success", **values}}


def imported(folder, tasks, groups=(), version="3.0.0", **options):
    dag = {"id": "d", "timezone": "UTC", "timetable": None, "params": {}, "values": {}, "changed": []}
    found = File(path=str(folder / "dag.py"), dags=[dag | {"groups": [*groups], "tasks": tasks}])
    dump = Dump(version=version, packages={}, files=[found], common_settings=[], mutates_pods=False)
    source = Source(folder, folder)
    _, converted, failures = convert(
        [DagFile(found, dump, source, Options(**options), Reads([], source), code(folder))]
    )
    assert failures == {}
    return converted[0]


def code(folder):
    return UserCode([folder])


def problems(result):
    return [note.text for note in result.notes if note.level == "needs work"]


def functions(folder, source, **modules):
    """Each top-level function of a DAG file with this source, as a task's `python_callable`."""
    for name, text in {"dag": source, **modules}.items():
        (path := folder / f"{name.replace('_', '/', 1) if name.startswith('lib_') else name}.py").parent.mkdir(
            exist_ok=True
        )
        path.write_text(dedent(text))
    lines = enumerate(dedent(source).splitlines(), 1)
    return [Function(str(folder / "dag.py"), number) for number, line in lines if line.startswith("def ")]


@pytest.mark.parametrize(
    ("first", "second", "folder"),
    [
        ("echo 1 > /tmp/x.csv", "cat /tmp/x.csv", "/tmp"),
        ("export-tool --to=/tmp/{{ ds }}.csv", "load '/tmp/{{ ds }}.csv'", "/tmp"),
        ("F=/var/tmp/x; date >$F", 'wc -l "/var/tmp/x"', "/var/tmp"),
        ("mkdir -p /data/raw && fetch", "load /data/raw/a.csv", "/data"),
        ("gsutil cp gs://b/a.csv /data/raw/a.csv", "gzip /data/raw/*.csv", "/data/raw"),
        ("cd /tmp && fetch", "cd /tmp && load", "/tmp"),
        ("fetch >> /tmp/all", "fetch >> /tmp/all", "/tmp"),
    ],
)
def test_scripts_that_share_a_disk_need_a_mount(tmp_path, first, second, folder):
    tasks = [operator("a", bash_command=first), operator("m", "a", bash_command="true")]
    tasks.append(operator("b", "m", bash_command=second))
    [problem] = problems(imported(tmp_path, tasks))
    assert problem.endswith(f"which a leaves on its own pod's disk; give --mount {folder}=CLAIM")
    assert problems(imported(tmp_path, tasks, claims={folder: "shared"})) == []


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("/usr/bin/env load /etc/shop.conf > /dev/null", "/usr/bin/env load /etc/shop.conf 2>/dev/null"),
        ("curl -o /tmp/x https://shop/a && load /tmp/x", "curl -o /tmp/x https://shop/b && load /tmp/x"),
        ("echo 1 > /tmp/a", "echo 1 > /tmp/ab; cat /tmp/ab"),
        ("aws s3 cp a s3://lake/tmp/x", "aws s3 cp s3://lake/tmp/x a"),
        ("dump > /work/x && upload /work/x", "true"),
    ],
)
def test_scripts_that_keep_to_their_own_disk_convert(tmp_path, first, second):
    tasks = [operator("a", bash_command=first), operator("b", "a", bash_command=second)]
    assert problems(imported(tmp_path, tasks)) == []


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("dump > /exports/{{ ds }}.csv", "would be lost with its pod; give --mount /exports=CLAIM"),
        ("python /opt/airflow/dags/job.py", "no pod has /opt/airflow/dags"),
        ("true && airflow dags trigger other", "the command `airflow dags` needs Airflow's database"),
    ],
)
def test_a_script_that_needs_airflows_own_machines(tmp_path, script, words):
    [problem] = problems(imported(tmp_path, [operator("a", bash_command=script)]))
    assert words in problem


@pytest.mark.parametrize(("given", "claim"), [({}, "composer-data"), ({"/home/airflow/gcs/data": "own"}, "own")])
def test_composers_data_folder_is_mounted(tmp_path, given, claim):
    tasks = [operator("a", bash_command="fetch --into=/home/airflow/gcs/data/a"), operator("b", "a")]
    result = imported(tmp_path, tasks, claims=given)
    mounts = [each["mounts"] for each in result.workflow["spec"]["tasks"]]
    assert (result.result, mounts) == ("converted", 2 * [[{"path": "/home/airflow/gcs/data", "claim": claim}]])
    assert ["composer-data" in note.text for note in result.notes] == ([] if given else [True])


@pytest.mark.parametrize(("file", "expected"), [(COMPOSERS_KUBECONFIG, (None, True)), ("/other", ("/other", None))])
def test_composers_kubeconfig_stands_for_the_pods_own_cluster(file, expected):
    use_own_cluster(task := SimpleNamespace(config_file=file, in_cluster=None))
    assert (task.config_file, task.in_cluster) == expected


def test_an_airflow_that_no_pod_can_run_serves_only_for_native_tasks(tmp_path):
    assert problems(imported(tmp_path, [operator("a", bash_command="true")], version="2.9.3")) == []
    assert problems(imported(tmp_path, [operator("a")], version="2.10.0")) == []
    [problem] = problems(imported(tmp_path, [operator("a")], version="2.9.3"))
    assert problem.startswith("its pods would run Airflow 2.9.3, and need 2.10 or later")


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        ("frame.to_csv(os.path.join(paths.BASE, f'{ds}.csv'))", "read_csv(f'/data/in/{ds}.csv')", "/data/in/*.csv"),
        ("paths.save(1)", "open(paths.OUT).read()", "it uses /tmp/out.json"),
        ("open('rows.txt', 'w').write('1')", "open('rows.txt').read()", "it uses rows.txt"),
        ("folder = tempfile.mkdtemp(); return {'at': folder}", "pass", "it hands on the path /tmp/"),
        ("ti.xcom_push(key='at', value='/tmp/' + ds)", "pass", "it hands on the path /tmp/*"),
        ("folder = tempfile.mkdtemp(); fill(folder)", "folder = tempfile.mkdtemp(); fill(folder)", None),
        ("sftp.open('/upload/a', 'w')", "sftp.open('/upload/a')", None),
        ("sftp.retrieve_file('/remote/a', '/tmp/a')", "sftp.delete_file('/remote/a')", None),
        ("return '/api/orders'", "hook.run('/api/orders')", None),
    ],
)
def test_functions_that_share_a_disk(tmp_path, first, second, words):
    paths = """
        import os
        from pathlib import Path
        BASE = os.environ.get("BASE", "/data/in")
        OUT = Path("/tmp") / "out.json"
        def save(value): OUT.write_text(value)
    """
    source = f"import os, tempfile\nfrom lib import paths\ndef a(ds, ti): {first}\ndef b(ds): {second}\n"
    a, b = functions(tmp_path, source, lib_paths=paths)
    found = problems(imported(tmp_path, [operator("a", python_callable=a), operator("b", "a", python_callable=b)]))
    assert words in found[-1] if words else found == []


@pytest.mark.parametrize(
    ("body", "use"),
    [
        ("from lib.queries import Runs; Runs().count()", "create_session (queries.py:5)"),
        ("lib.queries.decorated()", "provide_session (queries.py:6)"),
        ("starred()", "Var.set (queries.py:8)"),
        ("dag.get_last_dagrun()", "get_last_dagrun (dag.py:3)"),
        ("lib.queries.harmless()", None),
        ("decorated = 1; print(decorated)", None),
    ],
)
def test_database_use_is_followed_through_modules(tmp_path, body, use):
    queries = """\
        from airflow.models import Variable as Var
        from airflow.utils.session import create_session, provide_session
        from sqlalchemy.orm import Session
        class Runs:
            def count(self): create_session()
        @provide_session
        def decorated(session): pass
        def starred(): Var.set("a", 1)
        def harmless(): return Var.get("a"), Session(), harmless()
    """
    source = f"import lib.queries\nfrom lib.queries import *\ndef task(dag): {body}\n"
    found = code(tmp_path)
    reached = found.reached_from(functions(tmp_path, source, lib_queries=queries))
    assert database_use.in_code(found, reached, "d") == ([use] if use else [])


@pytest.mark.parametrize(
    ("expression", "use"),
    [
        ("ti.xcom_pull('a', include_prior_dates=True)", "include_prior_dates"),
        ("ti.xcom_pull('a', include_prior_dates=False)", None),
        ("ti.xcom_pull(task_ids='a', dag_id='other')", "xcom_pull from the DAG other"),
        ("ti.xcom_pull(task_ids='a', dag_id='d')", None),
        ("dag_run.get_previous_dagrun()", "get_previous_dagrun"),
        ("context['inlet_events']", "inlet_events"),
        ("triggering_asset_events['a'][0].source_dag_run", "source_dag_run"),
        ("triggering_asset_events['a'][0].extra", None),
        ("params.source_dag_id", None),
    ],
)
def test_code_and_templates_that_look_beyond_their_run_need_work(tmp_path, expression, use):
    [function] = functions(tmp_path, f"def task(): return {expression}\n")
    tasks = [operator("a", python_callable=function), operator("b", op_args=[f"{{{{ {expression} }}}}"])]
    places = ("(dag.py:1)", "in a template") if use else ()
    expected = [f"{use} {place} needs Airflow's database, and there is none" for place in places]
    assert problems(imported(tmp_path, tasks)) == expected


THREE, TWO = XCom("three", "return_value"), XCom("each", "return_value")


@pytest.mark.parametrize(
    ("size", "count"),
    [
        ([2, THREE], 6),
        ([TWO], 2),
        ([Record("ZipXComArg", {"args": [THREE, TWO], "fillvalue": Opaque("ArgNotSet")})], 2),
        ([Record("ZipXComArg", {"args": [THREE, TWO], "fillvalue": None})], 3),
        ([Record("ConcatXComArg", {"args": [Record("MapXComArg", {"arg": THREE}), TWO]}), 2], 10),
    ],
)
def test_the_number_of_instances(tmp_path, size, count):
    tasks = [operator("three"), operator("each", size=[4]), operator("mapped", "each", "three", size=size)]
    result = imported(tmp_path, tasks)
    outputs = {"three": {"$length": 3}, "each": [{"return_value": 0}, {}, None, {"return_value": 1}]}
    names = {"tasks": {name: {"output": each} for name, each in outputs.items()}}
    assert problems(result) == []
    assert template.evaluate(result.workflow["spec"]["tasks"][2]["forEach"], names) == list(range(count))


def test_tasks_of_a_mapped_group_follow_their_counterparts(tmp_path):
    inside = [operator("a", group="g"), operator("b", "a", group="g"), operator("c", "a", "b", group="g")]
    group = {"id": "g", "type": "MappedTaskGroup", "parent": None, "size": [THREE]}
    result = imported(tmp_path, [operator("three"), *inside], [group])
    waits = [(each.get("dependsOn"), each.get("dependsOnEach")) for each in result.workflow["spec"]["tasks"][1:]]
    assert (result.result, waits) == ("converted", [(["three"], None), (None, "a"), (None, "b")])


def sampled(keep, zone="UTC", *, as_triggers=False):
    days = (datetime(2024, 1, 1, 6, tzinfo=ZoneInfo(zone)) + timedelta(days=each) for each in range(1500))
    ticks = [day.astimezone(UTC).timestamp() for day in days if keep(day)]
    return Sampled("Own", [[end if as_triggers else start, end, end] for start, end in pairwise(ticks)])


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (sampled(lambda day: day.toordinal() % 14 == 0), {"every": "336h"}),
        (sampled(lambda day: day.weekday() < 5, "Europe/Berlin"), {"cron": "0 6 * * 1,2,3,4,5"}),
        (sampled(lambda day: day.day in (1, 15), as_triggers=True), {"cron": "0 6 1,15 * *", "logicalDate": "End"}),
        (sampled(lambda day: (day + timedelta(days=1)).day == 1 and day.month % 3 == 0), {"cron": "0 6 L 3,6,9,12 *"}),
        (sampled(lambda day: day.weekday() < 5 and (day.year, day.month, day.day) != (2026, 12, 25)), None),
    ],
)
def test_a_timetable_gets_a_schedule_only_if_all_its_runs_fit(table, expected):
    found = fitted(table, "Europe/Berlin")
    assert (found and {name: each for name, each in found[0].items() if name != "startDate"}) == expected
