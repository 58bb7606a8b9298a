"""From Airflow's runs to `takeOver`, and the suspension of new workflows. It is 2024-03-10 12:00."""

import json
from datetime import UTC, datetime

import pytest

from tidemill.api.names import SUSPENDED_ANNOTATION
from tidemill.manifests.loader import Document
from tidemill.manifests.objects import Manifest
from tidemill.project.airflow.handover import Handover
from tidemill.project.changes import change_for
from tidemill.project.definitions import Definitions
from tidemill.project.errors import ProjectError

NOW = datetime(2024, 3, 10, 12, tzinfo=UTC)
DAILY = {"cron": "@daily", "startDate": "2024-03-01", "catchup": False}


def march(day, clock="00:00"):
    return f"2024-03-{day:02}T{clock}:00Z"


def run(day, state="success", kind="scheduled", clock="00:00", **more):
    date = march(day, clock)
    return {"dag_id": "My_DAG", "run_id": f"{kind}__{date}", "state": state, "execution_date": date, **more}


def handover(schedule=DAILY, *, resume=False, **spec):
    spec |= {"schedule": dict(schedule), "tasks": [{"name": "a", "join": True}]}
    body = {"kind": "Workflow", "metadata": {"name": "my-dag"}, "spec": spec}
    found = Definitions([Manifest("a.py", Document(body, 1, {}))], [], set(), of_dags={("Workflow", "my-dag")})
    return Handover(found, resume), body


def taken_over(tmp_path, text, schedule=DAILY, paused_at=None, encoding="utf-8", **spec):
    (file := tmp_path / "runs.json").write_text(text if isinstance(text, str) else json.dumps(text), encoding)
    asked, body = handover(schedule, **spec)
    remarks = list(asked.take_over([file] if text else [], paused_at, NOW))
    found = body["spec"]["schedule"].get("takeOver", {})
    return found.get("after"), [tuple(each.values()) for each in found.get("runs", ())], remarks


def test_neighbours_with_one_result_merge_and_a_gap_stays(tmp_path):
    rows = [run(6), run(4, "failed"), run(3), run(2), run(7, "running", "manual", "09:13")]
    assert taken_over(tmp_path, rows) == (
        march(7),
        [(march(2), march(4), "Succeeded"), (march(4), march(5), "Failed"), (march(6), march(7), "Succeeded")],
        [f"my-dag goes on from {march(7)}, with 3 runs due."],
    )


def test_a_backfill_ahead_of_the_schedule_leaves_the_intervals_between_to_be_run(tmp_path):
    after, runs, remarks = taken_over(tmp_path, [run(2), run(8, kind="backfill")])
    assert (after, runs[-1]) == (march(3), (march(8), march(9), "Succeeded"))
    assert "with 6 runs due" in remarks[0]


@pytest.mark.parametrize(
    ("schedule", "row", "after"),
    [
        (DAILY | {"logicalDate": "End"}, run(5, run_after=march(5)), march(5)),
        (DAILY | {"logicalDate": "End"}, run(4, run_after=march(5)), march(5)),
        (DAILY, run(4, run_after=march(5)), march(5)),
        ({"every": "6h", "startDate": "2024-03-01", "catchup": False}, run(5, clock="01:17"), march(5, "07:17")),
        ({"cron": "@once", "startDate": "2024-03-01"}, run(1), march(1)),
    ],
    ids=["dated by its firing", "a trigger with an interval", "an interval in Airflow 3", "off the grid", "once"],
)
def test_where_each_kind_of_schedule_goes_on(tmp_path, schedule, row, after):
    assert taken_over(tmp_path, [row], schedule)[0] == after


def test_the_last_interval_follows_the_zones_clock(tmp_path):
    assert taken_over(tmp_path, [run(9, clock="08:00")], DAILY | {"cron": "0 3 * * *"}, timezone="America/New_York")[
        0
    ] == march(10, "07:00")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_lists_may_follow_each_other_among_airflows_warnings(tmp_path, encoding):
    lines = ["[2024-03-10T12:00:00] {plugins.py:1} INFO - [x]", json.dumps([run(2, "running")], indent=2), "[]"]
    lines += ["No data found", f"\x1b[1m{json.dumps([run(2)])}\x1b[0m{json.dumps([run(3)])}"]
    assert taken_over(tmp_path, "\r\n".join(lines), encoding=encoding)[1] == [(march(2), march(4), "Succeeded")]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("dag_id | run_id | state", "has no list of runs"),
        ('[{"dag_id": "a", "run_id": "b",\n', "runs.json:2: the list of runs is not valid JSON"),
        ([{"dag_id": "a", "task_id": "t", "state": "success", "execution_date": march(1)}], "is no run as"),
        ([run(2) | {"execution_date": "yesterday"}], "a run of My_DAG: 'yesterday' is not a time"),
        ([run(2), run(3, "running")], "Let these runs finish"),
    ],
)
def test_what_cannot_be_taken_over_is_refused(tmp_path, text, said):
    with pytest.raises(ProjectError, match=said):
        taken_over(tmp_path, text)


def test_a_time_stands_for_all_that_was_due_by_then(tmp_path):
    assert taken_over(tmp_path, "", paused_at="2024-03-08 09:30")[:2] == (march(8), [(march(1), march(8), "Succeeded")])
    assert taken_over(tmp_path, [run(2)], paused_at="2024-03-08")[0] == march(3)
    assert taken_over(tmp_path, "", {"cron": "@once", "startDate": "2024-03-09"}, "2024-03-08")[0] is None
    with pytest.raises(ProjectError, match="is still to come"):
        taken_over(tmp_path, "", paused_at="2024-03-11")


def deployed(live, asked=None, **options):
    asked, body = asked or handover(**options)
    asked.amend(change := change_for(body, live, "shop", "a.py", "here"))
    return change.wanted


def suspension(workflow):
    return workflow["metadata"]["annotations"].get(SUSPENDED_ANNOTATION)


def test_a_later_deployment_neither_resumes_nor_suspends():
    new = deployed(None)
    assert suspension(new) and suspension(deployed(new))
    resumed = deployed(new, resume=True)
    assert not suspension(resumed) and not suspension(deployed(resumed))
    resumed["metadata"]["annotations"][SUSPENDED_ANNOTATION] = "true"
    assert suspension(deployed(resumed, resume=True))


def test_what_was_taken_over_outlives_later_deployments():
    live = deployed(None, handover(DAILY | {"takeOver": {"after": march(5)}}))
    assert deployed(live)["spec"] == live["spec"]


@pytest.mark.parametrize(("unsized", "slots"), [({"db"}, 8), (set(), 1)])
def test_a_pool_keeps_its_size_unless_another_is_known(unsized, slots):
    found = Definitions([], [], set(), of_dags={("Pool", "db")}, unsized_pools=unsized)
    pool = {"kind": "Pool", "metadata": {"name": "db"}, "spec": {"slots": 1}}
    assert deployed(pool | {"spec": {"slots": 8}}, (Handover(found, resume=False), pool))["spec"] == {"slots": slots}


def test_printed_manifests_stay_suspended_until_the_live_one_is_not():
    def printed(live, **options):
        asked, body = handover(**options)
        asked.amend_printed(body, live)
        return body

    assert (new := printed(None))["spec"]["suspend"] and printed(new)["spec"]["suspend"]
    assert "suspend" not in (resumed := printed(new, resume=True))["spec"] and "suspend" not in printed(resumed)["spec"]
