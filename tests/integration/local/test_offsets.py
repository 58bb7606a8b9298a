"""`tidemill test` starts the runs that a sensor's `offset` names."""

import pytest

from tests.integration.local.test_test_command import rehearse

FLOWS = """
from datetime import date, timedelta
from tidemill import Workflow, join, wait

SCHEDULE = {{"cron": "0 6 * * *", "end_date": date(2024, 12, 31)}}
with Workflow("feed", timezone="Europe/Berlin", schedule=SCHEDULE):
    join("a")
with Workflow("w", timezone="Europe/Berlin", schedule=SCHEDULE):
    wait.workflow("other", "feed", offset=timedelta(days={days}), timeout="1h")
"""


@pytest.mark.parametrize(
    ("date", "days", "awaited"), [("2024-03-31", 1, "2024-03-30T05:00:00Z"), ("2024-10-26", -1, "2024-10-27T05:00:00Z")]
)
def test_across_a_clock_change(tmp_path, date, days, awaited):
    (file := tmp_path / "flows.py").write_text(FLOWS.format(days=days))
    done = rehearse(file, "--workflow", "w", "--logical-date", f"{date} 06:00", "--fast-forward")
    assert [run["phase"] for run in done.runs] == ["Succeeded"] * 2, done.stderr
    assert awaited in [run["logicalDate"] for run in done.runs]
