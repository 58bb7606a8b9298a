"""A date means the day that it names, on a real cluster."""

from tests.e2e.test_backfills import backfill

# The clocks of Berlin went forward on 31 March 2024. The dates have no quotes, as people write them.
BOUNDS = "timezone: Europe/Berlin\nschedule: {every: 1d, logicalDate: End, catchup: true, startDate: %s, endDate: %s}\n"
WAITER = """
tasks:
  - {name: yesterday, wait: {workflow: {name: feed, offset: 1d}}}
  - {name: tomorrow, wait: {workflow: {name: feed, offset: -1d}}}
  - {name: epoch, join: true, when: "logical_date.strftime('%s') == '1711857600'"}
"""
NIGHTLY = """
    schedule: {cron: "30 2 * * *", startDate: 2024-01-09, endDate: 2024-01-09, catchup: true}
    tasks: [{name: a, wait: {until: "{{ 'never' if ds == '2024-01-09' else ds }}"}}]
"""
QUEUED = """
    schedule: {every: 4s, maxLateness: 2s}
    maxActiveRuns: 1
    tasks: [{name: a, wait: {until: "{{ '2999-01-01' if ds == '2024-01-01' else ds }}"}}]
"""


def runs(ns, workflow):
    found = [run.get("status", {}) for run in ns.list("workflowruns", f"tidemill.dev/workflow={workflow}")]
    return sorted(found, key=lambda status: status.get("logicalDate", ""))


def test_days_follow_the_zone_across_a_clock_change(ns):
    ns.workflow("feed", BOUNDS % ("2024-03-30 06:00", "2024-04-01") + "tasks: [{name: a, join: true}]")
    ns.workflow("w", BOUNDS % ("2024-03-31 06:00", "2024-03-31") + WAITER)
    ns.wait(lambda: [run.get("phase") for run in runs(ns, "w")] == ["Succeeded"], "the run to find its neighbours")
    assert runs(ns, "w")[0]["tasks"]["epoch"]["phase"] == "Succeeded"
    assert [run["logicalDate"][5:13] for run in runs(ns, "feed")] == ["03-30T05", "03-31T04", "04-01T04"]


def test_a_weeks_backfill_runs_seven_days_and_hides_no_later_failure(ns):
    ns.workflow("w", NIGHTLY)
    ns.wait(lambda: [run.get("phase") for run in runs(ns, "w")] == ["Failed"], "the night's failure")
    assert backfill(ns, "2024-01-01", "2024-01-07")["succeeded"] == 7
    ns.wait(lambda: ns.get("workflow", "w")["status"]["activeRuns"] == 0, "the workflow to see it")
    assert "Failed" in ns.kubectl("get", "twf").stdout
    assert "Failed" in ns.tidemill("list", "workflows").stdout


def test_a_run_that_queues_behind_a_backfill_is_skipped_at_max_lateness(ns):
    ns.workflow("w", QUEUED)
    ns.tidemill("backfill", "w", "--from", "2024-01-01", "--to", "2024-01-01 00:00:03", "--detach")

    def skipped():
        return [run for run in runs(ns, "w") if run.get("reason") == "MaxLateness"]

    ns.wait(skipped, "a skipped run")
    assert "startedAt" not in skipped()[0]
    ns.wait(lambda: "Missed" in str(ns.get("workflow", "w")["status"].get("ledger")), "its entry in the ledger")
    status = ns.get("workflow", "w")["status"]
    del status["totals"]  # It counts runs by the phase that kubectl shows.
    assert "Cancelled" not in str(status)
