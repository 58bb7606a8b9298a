"""`notify` and `alertAfter`: each message is sent once, and none changes a run's result."""

import json
from random import Random

import pytest

from dev.operators import Metrics
from dev.sim import Behaviour, Faults, Simulation, crash_points
from tidemill.api import kinds
from tidemill.kube.errors import ApiError
from tidemill.protocol import NOTIFICATION_VARIABLE

HOUR = 3600
EVENTS = ("TaskRetrying", "TaskFailed", "RunFailed", "RunSucceeded")


def behave(job):
    if job.task.startswith("bad"):
        return Behaviour(exit_code=3, log="disk full\n")
    return Behaviour(duration=5 * HOUR) if job.task == "slow" else Behaviour(output="7")


def task(name, **fields):
    return {"name": name, "shell": "work", **fields}


def rule(*events, **fields):
    return {"events": list(events), "connection": "mail", **fields}


def sent(sim):
    """What reached the outside, in order."""
    texts = [each.job.env.get(NOTIFICATION_VARIABLE) for each in sim.containers if each.succeeded]
    return [json.loads(text) for text in texts if text]


def titles(sim):
    return sorted(message["title"] for message in sent(sim))


def play(tasks, *rules, faults=None, seed=0, behave=behave, **spec):
    with Simulation(behave, faults=faults, seed=seed) as sim:
        sim.workflow("w", tasks, notify=list(rules), **spec)
        run = sim.start_run("w")
        sim.finish(run)
        sim.run_for(2 * HOUR)
        return sim, run


def test_the_default_message_names_the_place_the_cause_and_the_command():
    sim, run = play([task("bad")], rule("RunFailed", to=["ann@example.com"]))
    body = f"Workflow: default/w\nRun: {run}\nDate: 2024-03-05\nTask: bad\nCause: exit code 3\ndisk full\n"
    assert sent(sim) == [
        {
            "title": "w: the run failed",
            "body": f"{body}\ntidemill logs {run} bad -n default",
            "to": ["ann@example.com"],
            "type": "failure",
        }
    ]


def test_a_task_with_no_log_points_to_the_status():
    sim, run = play([{"name": "a", "wait": {"approval": {}, "timeout": "1m"}}], rule("TaskFailed"))
    assert sent(sim)[0]["body"].endswith(f"tidemill status {run} -n default")


def test_an_own_message_is_a_template_and_a_broken_one_loses_nothing():
    sim, _ = play(
        [task("count"), task("bad", dependsOn=["count"])],
        rule("TaskFailed", message="{{ task }} of {{ workflow }} after {{ tasks.count.output }} rows"),
        rule("RunFailed", message="{{ tasks.count.output.rows }}"),
    )
    bodies = {message["title"]: message["body"] for message in sent(sim)}
    assert bodies["w: task bad failed"] == "bad of w after 7 rows"
    assert "disk full" in bodies["w: the run failed"]
    assert "own message could not be used" in bodies["w: the run failed"]


def test_a_rule_can_be_limited_to_a_group():
    tasks = [task("bad1", group="load.eu"), task("bad2")]
    sim, _ = play(tasks, rule("TaskFailed", "RunFailed", tasks=["load"]), groups=[{"name": "load.eu"}])
    assert titles(sim) == ["w: task bad1 failed", "w: the run failed"]


ONCE_EACH = ["w: task bad failed", "w: task bad failed and will be retried", "w: the run failed"]


def test_each_is_sent_once_after_a_crash_at_any_write():
    def story(faults):
        sim, _ = play([task("bad", retries=1)], rule(*EVENTS), faults=faults)
        assert titles(sim) == ONCE_EACH, faults
        return sim

    for faults in crash_points(story):
        story(faults)


@pytest.mark.parametrize("seed", range(45))
def test_each_is_sent_once_under_random_faults_with_nothing_kept(seed):
    history = {"failed": 0, "jobs": 0} if seed % 2 else {"jobs": 0}
    sim, _ = play(
        [task("bad", retries=1)], rule(*EVENTS), faults=Faults.drawn(Random(seed)), seed=seed, history=history
    )
    assert titles(sim) == ONCE_EACH


def test_one_that_cannot_be_sent_is_retried_shown_and_counted():
    def refusing(job):
        return Behaviour(exit_code=2, log="connection refused") if NOTIFICATION_VARIABLE in job.env else Behaviour()

    with Simulation(refusing) as sim:
        sim.workflow("w", [task("a")], notify=[rule("RunSucceeded")])
        run = sim.start_run("w")
        sim.run_for(HOUR)
        status, scrape = sim.status(kinds.RUN, run), Metrics("".join(sim.operators[0].metrics.text()))
    counts = [scrape("tidemill_notifications_total", result=result) for result in ("Retrying", "Failed")]
    delivery = status["notifications"][0]["delivery"]
    assert (status["phase"], delivery["phase"], delivery["attempt"], counts) == ("Succeeded", "Failed", 6, [5, 1])
    assert "connection refused" in delivery["message"]
    assert any("giving up" in event["message"] for event in sim.history(kinds.EVENT))


def test_every_retry_is_told_which_urls_have_the_message():
    logs = iter([f"sent by JSON\n{'refused ' * 100}; it has reached URL 1, 3 of 3\n", "a crash"])

    def failing_twice(job):
        log = next(logs, "") if NOTIFICATION_VARIABLE in job.env else ""
        return Behaviour(exit_code=1, log=log) if log else Behaviour()

    with Simulation(failing_twice) as sim:
        sim.workflow("w", [task("a")], notify=[rule("RunSucceeded")])
        sim.start_run("w")
        sim.run_for(HOUR)
    assert [message["sentTo"] for message in sent(sim)] == ["1, 3 of 3"]


def test_many_failures_send_no_flood_and_retries_crowd_out_no_failure():
    sim, _ = play([task(f"bad{number}", retries=1) for number in range(40)], rule(*EVENTS))
    kinds_sent = [title.split(" ", 3)[-1] if "task" in title else "run" for title in titles(sim)]
    assert [kinds_sent.count(kind) for kind in ("failed and will be retried", "failed", "run")] == [20, 20, 1]
    assert sum("sends no more" in message["body"] for message in sent(sim)) == 2


def test_a_fan_out_tells_once_for_all_its_items():
    sim, _ = play([task("bad", retries=1, forEach=list(range(30)))], rule(*EVENTS))
    assert titles(sim) == ONCE_EACH


def test_a_rerun_tells_only_of_what_fails_again():
    with Simulation(behave) as sim:
        sim.workflow("w", [task("bad1"), task("bad2")], notify=[rule("TaskFailed", "RunLate")], alertAfter="1h")
        run = sim.start_run("w")
        sim.run_for(2 * HOUR)
        sim.request(run, "Rerun", tasks=["bad2"])
        sim.run_for(HOUR)
    assert titles(sim) == ["w: task bad1 failed", "w: task bad2 failed", "w: task bad2 failed"]


def test_a_run_that_cannot_start_tells_why_and_a_cancelled_one_is_silent():
    with Simulation(behave) as sim:
        sim.workflow("w", [task("slow")], notify=[rule(*EVENTS)], params={"table": {}})
        sim.start_run("w")
        cancelled = sim.start_run("w", params={"table": "eu"})
        sim.run_for(60)
        sim.request(cancelled, "Cancel")
        sim.run_for(HOUR)
    (message,) = sent(sim)
    assert "table" in message["body"]


def late_workflow(sim, name="slow", **spec):
    sim.workflow("w", [task(name)], notify=[rule("RunLate")], alertAfter="30m", **spec)


def test_a_late_run_is_reported_once_after_a_crash_at_any_write():
    def story(faults):
        with Simulation(behave, faults=faults) as sim:
            late_workflow(sim)
            assert sim.finish(sim.start_run("w"))["phase"] == "Succeeded"
        (message,) = sent(sim)
        assert "unfinished 30m after it was due: slow is Running" in message["body"]
        return sim

    for faults in crash_points(story):
        story(faults)


def test_a_run_for_a_future_date_is_due_then():
    with Simulation(behave) as sim:
        late_workflow(sim, "quick")
        assert "lateSince" not in sim.finish(sim.start_run("w", logicalDate="2024-03-05T18:00:00Z"))
        sim.run_for(HOUR)
    assert not sent(sim)


def test_a_run_not_yet_created_is_reported_once_and_not_again_when_it_is():
    def story(faults):
        with Simulation(behave, faults=faults) as sim:
            late_workflow(sim, schedule={"cron": "0 13,14 * * *"}, maxActiveRuns=1)
            sim.run_for(12 * HOUR)
        running, missing = (message["body"] for message in sent(sim))
        assert "slow is Running" in running
        assert "due at 2024-03-05T14:00:00Z has not been created" in missing
        assert "maxActiveRuns" in missing
        return sim

    for faults in crash_points(story):
        story(faults)


def test_a_run_that_the_api_server_refuses_is_late_too():
    def refuse(call):
        if call.verb == "create" and call.kind is kinds.RUN:
            raise ApiError(403, "exceeded quota")

    with Simulation(behave) as sim:
        sim.server.admission.append(refuse)
        late_workflow(sim, schedule={"cron": "0 13 * * *"})
        sim.run_for(2 * HOUR)
    (message,) = sent(sim)
    assert "exceeded quota" in message["body"]


def test_a_suspended_workflow_is_not_late():
    with Simulation(behave) as sim:
        late_workflow(sim, schedule={"cron": "@hourly"}, suspend=True)
        sim.run_for(5 * HOUR)
    assert not sim.containers


def test_a_long_catch_up_sends_no_flood():
    with Simulation(lambda job: Behaviour(duration=600 if job.task == "a" else 1)) as sim:
        late_workflow(
            sim, "a", schedule={"cron": "@daily", "startDate": "2024-01-01", "catchup": True}, maxActiveRuns=4
        )
        sim.run_for(6 * HOUR)
    assert sum(each.job.task == "a" for each in sim.containers) == 64
    assert 1 <= len(sent(sim)) <= 5
