"""Counting a workflow's results by day."""

import asyncio
from datetime import timedelta

import pytest

from tests.served_store import EPOCH, a_run, served_store
from tidemill.kube.errors import ApiError
from tidemill.store.days import live_entry
from tidemill.store.records import RunFilter

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
MARCH = RunFilter("orders", EPOCH - DAY, EPOCH + 30 * DAY)


def test_each_logical_date_counts_once_in_its_zone(tmp_path):
    late = EPOCH + 40 * DAY
    stored = [
        a_run("night", EPOCH + 4 * HOUR),
        a_run("morning", EPOCH + 5 * HOUR, "Failed"),
        failed := a_run("failed", EPOCH + 2 * DAY, "Failed"),
        a_run("mended", EPOCH + 2 * DAY, ended=late),
        a_run("duplicate", EPOCH + 2 * DAY, "Cancelled", ended=late + DAY),
        reopened := a_run("reopened", EPOCH + 3 * DAY, "Failed"),
        # New York's 10 March has 23 hours.
        a_run("short", EPOCH + 10 * DAY + 3 * HOUR),
        a_run("next", EPOCH + 10 * DAY + 4 * HOUR),
        a_run("beyond", late),
        a_run("foreign", workflow="other"),
    ]
    going = reopened | {"status": {"phase": "Running", "logicalDate": reopened["status"]["logicalDate"]}}
    live = [live_entry(run) for run in (failed, going, a_run("unstored", EPOCH + 4 * HOUR + DAY))]

    async def story():
        async with served_store(tmp_path) as world:
            for run in stored:
                await world.stored.put_run(run)
            assert await world.server.count_days(MARCH, "America/New_York", live) == {
                "2024-02-29": {"Succeeded": 1},
                "2024-03-01": {"Failed": 1, "Succeeded": 1},
                "2024-03-02": {"Succeeded": 1},
                "2024-03-03": {"Running": 1},
                "2024-03-10": {"Succeeded": 1},
                "2024-03-11": {"Succeeded": 1},
            }
            assert (await world.server.count_days(MARCH, "UTC", []))["2024-03-04"] == {"Failed": 1}
            await world.stored.put_run(reopened | {"status": reopened["status"] | {"phase": "Succeeded"}})
            assert (await world.server.count_days(MARCH, "UTC", [], "later"))["2024-03-04"] == {"Succeeded": 1}
            for zone, entries, cause in (("Mars/Olympus", [], "zone"), ("UTC", [live[0]._replace(date="x")], "body")):
                with pytest.raises(ApiError, match=cause):
                    await world.server.count_days(MARCH, zone, entries)

    asyncio.run(story())
