"""What code, environments and files add to a Job, and how the pod's statuses then read."""

import json
from datetime import UTC, datetime

import pytest

from tests.unit.engine.test_job_manifest import run
from tests.unit.engine.test_observed import METADATA, RUNNING, exited
from tidemill.api import names
from tidemill.engine.cluster.observed import pod_of, transfer_failure
from tidemill.engine.cluster.view import Installation
from tidemill.engine.common.problems import Invalid
from tidemill.engine.compile.compile import compile_workflow
from tidemill.engine.jobs.manifest import JobKey, task_job
from tidemill.engine.template import TemplateError
from tidemill.manifests.preview import preview_job

SHA = "a" * 64
CODE = {"code": {"archive": SHA}}
MAKER = {"name": "make", "shell": "touch $TIDEMILL_FILES/a"}
MANY = MAKER | {"name": "many", "forEach": [1, 2]}


def plan_of(task, **spec):
    own = {"name": "t", **({} if "dependsOnEach" in task else {"dependsOn": ["make", "many"]}), **task}
    return compile_workflow({"defaults": {"image": "i"}, "tasks": [MAKER, MANY, own], **spec})


def pod(task, output="", **spec):
    job = preview_job(
        plan_of(task, **spec), "t", {"workflow": "w"}, "n", datetime(2024, 3, 5, tzinfo=UTC), {"make": output}
    )
    return job["spec"]["template"]["spec"]


def settings_of(spec):
    return json.loads(
        next(each["value"] for each in spec["containers"][0]["env"] if each["name"] == "TIDEMILL_TRANSFER")
    )


def containers_of(spec):
    return [each["name"].removeprefix("tidemill-") for each in (*spec.get("initContainers", ()), *spec["containers"])]


@pytest.mark.parametrize(
    "task",
    [
        {"shell": "echo {{ tasks.make.phase }}"},
        {"command": ["true"]},
        {"shell": "ls $TIDEMILL_FILES", "env": {"TIDEMILL_FILES": "/mine"}},
        {"shell": "ls $TIDEMILL_FILES", "files": False},
        {"call": {"function": "a:b"}, "code": False, "files": False},
    ],
)
def test_a_task_that_moves_nothing_gets_nothing(task):
    spec = pod(task, **CODE)
    assert (containers_of(spec), "volumes" in spec, "TIDEMILL_TRANSFER" in str(spec)) == (["main"], False, False)


@pytest.mark.parametrize(
    ("task", "containers", "moved"),
    [
        ({"shell": "ls $TIDEMILL_FILES"}, "main upload", "files"),
        ({"args": [], "files": True}, "download main upload", "files"),
        ({"shell": "ls {{ tasks.make.files }}"}, "download main", "tasks"),
        ({"command": ["$(TIDEMILL_CODE)/run"]}, "download main", "code"),
        (
            {"wait": {"shell": "ls $TIDEMILL_FILES"}, "environment": SHA},
            "download main upload",
            "code environment files",
        ),
        ({"python": "pass"}, "main", "code"),
        ({"call": {"function": "a:b"}}, "main", "code files"),
        ({"command": ["dbt"], "environment": SHA}, "main", "code environment"),
        ({"command": ["python3", "{{ tasks.make.files }}/a"]}, "main", "tasks"),
    ],
)
def test_only_an_image_that_may_lack_python_gets_more_containers(task, containers, moved):
    spec = pod(task, **CODE)
    assert containers_of(spec) == containers.split()
    assert [key for key in ("code", "environment", "tasks", "files") if key in settings_of(spec)] == moved.split()
    assert spec["automountServiceAccountToken"] is False


@pytest.mark.parametrize(
    ("task", "wanted"),
    [
        ({"shell": "ls {{ tasks.many.files }}"}, [["many", None]]),
        ({"shell": "ls {{ tasks.many.files }}/1/a {{ tasks.make.files }}/1"}, [["many", 1], ["make", None]]),
        ({"shell": "ls {{ tasks.many.files }}/1*"}, [["many", None]]),
        ({"shell": "ls {{ tasks.many.files }}; true", "dependsOnEach": "many"}, [["many", 0]]),
        ({"shell": "ls {{ item }}", "forEach": ["{{ tasks.make.files }}/a"]}, [["make", None]]),
        ({"shell": "ls {{ tasks[inputs.a].files }}", "inputs": {"a": "make"}}, [["make", None]]),
    ],
)
def test_a_pod_asks_for_the_files_whose_paths_it_was_given(task, wanted):
    assert settings_of(pod(task))["tasks"] == wanted


def test_a_table_of_another_run_is_refused():
    def passed(uid):
        table = {"__tidemill__": ["table", names.digest(uid), "pandas", "DataFrame"], "value": "/tidemill/tasks/make/t"}
        task = {"call": {"function": "a:b", "kwargs": {"a": "{{ tasks.make.output }}"}}}
        return pod(task, json.dumps(table, separators=(",", ":")))

    assert settings_of(passed("preview"))["tasks"] == [["make", None, "t"]]
    with pytest.raises(TemplateError, match="of another run"):
        passed("other")


def test_a_pod_template_keeps_its_containers_its_user_and_its_own_volume():
    own = {
        "initContainers": [{"name": "first", "image": "i"}],
        "containers": [{"name": "proxy", "image": "i"}, {"name": "main", "securityContext": {"runAsUser": 0}}],
        "volumes": [{"name": "tidemill", "ephemeral": {}}],
    }
    spec = pod({"shell": "cp -r {{ tasks.make.files }} $TIDEMILL_FILES", "podTemplate": {"spec": own}})
    assert containers_of(spec) == ["download", "first", "main", "proxy", "upload"]
    assert spec["volumes"][0] == own["volumes"][0]
    security = spec["containers"][-1]["securityContext"]
    assert (security["runAsUser"], security["runAsNonRoot"]) == (0, False)


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ({"shell": "ls $TIDEMILL_FILES"}, "needs the server"),
        ({"python": "pass", "packages": ["pandas"]}, "has no environment"),
        ({"python": "pass", "code": True}, "its workflow has none"),
    ],
)
def test_what_is_missing_is_named(task, message):
    plan = plan_of(task)
    with pytest.raises(TemplateError, match=message):
        task_job(JobKey(run(), "t", 1), plan.tasks["t"], {}, {}, {}, Installation("helper"), plan)


@pytest.mark.parametrize(
    ("maker", "reader", "message"),
    [
        ({"shell": "x"}, {"dependsOn": []}, "is not upstream"),
        ({"shell": "x", "files": False}, {}, "it has files: false"),
        ({"join": True}, {}, "it runs no script or command"),
        ({"shell": "x"}, {"shell": None, "wait": {"file": {"path": "{{ tasks.a.files }}"}}}, "Only a script"),
    ],
)
def test_lint_refuses_files_that_cannot_be_there(maker, reader, message):
    tasks = [{"name": "a", **maker}, {"name": "b", "dependsOn": ["a"], "shell": "ls {{ tasks.a.files }}", **reader}]
    with pytest.raises(Invalid, match=message):
        compile_workflow({"defaults": {"image": "i"}, "tasks": tasks})


@pytest.mark.parametrize(("tasks", "downloads"), [(None, None), ("20Mi", "256Mi"), ("2Gi", "2Gi")])
def test_a_download_may_use_as_much_memory_as_its_task(tasks, downloads):
    spec = pod({"shell": "ls {{ tasks.make.files }}", "resources": {"limits": {"memory": tasks}}})
    assert spec["initContainers"][0]["resources"]["limits"].get("memory") == downloads


def test_a_download_that_is_killed_has_failed():
    killed = [{"name": "tidemill-download", "state": exited(137, reason="OOMKilled")}]
    status = {"phase": "Failed", "initContainerStatuses": killed}
    failure = pod_of({"metadata": METADATA, "spec": {"containers": [{"name": "main"}]}, "status": status}).failure
    assert (failure.reason, "137 (OOMKilled)" in failure.message) == ("DownloadFailed", True)


def observed(main, upload, **metadata):
    states = [{"name": "main", "state": main}, {"name": "tidemill-upload", "state": upload}]
    status = {"phase": "Running", "containerStatuses": states}
    return pod_of({"metadata": METADATA | metadata, "spec": {"containers": [{"name": "main"}]}, "status": status})


def test_a_success_waits_for_its_upload():
    waiting = observed(exited(message="42"), RUNNING)
    assert (waiting.exit, waiting.uploading.reason, waiting.untold_exit_code) == (None, "Uploading", 0)
    ended = datetime.fromisoformat(exited()["terminated"]["finishedAt"]).timestamp()
    for told, again in ((1, 4), (20, 30)):
        nudged = observed(exited(), RUNNING, annotations={"tidemill.dev/exit-code": f"0 {ended + told:.0f}"})
        assert nudged.tell_again_at.timestamp() == ended + again
    assert observed(exited(message="42"), exited()).exit[:3] == (0, "", "42")


def test_a_failure_is_the_tasks_own_whatever_the_upload_does():
    failed = observed(exited(3), RUNNING)
    assert (failed.exit.code, failed.uploading, failed.untold_exit_code) == (3, None, 3)
    assert observed(exited(3), exited(1)).exit.code == 3


@pytest.mark.parametrize(
    ("upload", "message"),
    [
        (exited(1, message="tidemill-transfer:UploadFailed the quota is full"), "the quota is full"),
        (exited(137, reason="OOMKilled"), "the container that moves files ended with code 137 (OOMKilled)"),
    ],
)
def test_a_failed_upload_is_the_pods_exit(upload, message):
    assert transfer_failure(observed(exited(), upload).exit)[:2] == ("UploadFailed", message)
