import asyncio
from datetime import UTC, datetime, timedelta

from tidemill.api.kinds import RUN, WORKFLOW
from tidemill.engine.cluster.stored import Stored
from tidemill.operator.cache.check_limiter import CheckLimiter
from tidemill.operator.queue import Key, WorkQueue

NOW = datetime(2024, 3, 5, tzinfo=UTC)


def test_urgent_keys_never_starve_the_rest_however_many_timers_are_set():
    async def turns_until_served(timers_per_turn):
        queue, urgent, ordinary = WorkQueue(lambda: NOW), Key(RUN, "a", "urgent"), Key(WORKFLOW, "a", "ordinary")
        queue.set_timer(urgent, NOW + timedelta(days=1))
        queue.add(ordinary)
        for turn in range(1, 100):
            queue.add(urgent, urgent=True)
            if await queue.take() == ordinary:
                return turn
            for number in range(timers_per_turn):
                queue.set_timer(urgent, NOW + timedelta(hours=turn, seconds=number))
            queue.done(urgent)
        return None

    assert [asyncio.run(turns_until_served(timers)) for timers in range(5)] == [4] * 5


def test_a_key_comes_at_the_earliest_of_its_times():
    async def taken():
        queue, key = WorkQueue(lambda: NOW), Key(RUN, "a", "run")
        for seconds in (3600, 0.001, 3600):
            queue.add_within(key, seconds)
        return await asyncio.wait_for(queue.take(), 60) == key

    assert asyncio.run(taken())


def test_a_namespace_with_many_workflows_gets_no_more_checks_than_one_with_a_single_run():
    def run(namespace, workflow):
        metadata = {"namespace": namespace, "name": workflow, "uid": f"{namespace}/{workflow}"}
        metadata |= {"resourceVersion": "1", "creationTimestamp": NOW.isoformat()}
        return Stored.of(RUN, {"metadata": metadata, "spec": {"workflow": workflow}})

    async def shares():
        almost_the_next_window = NOW - timedelta(milliseconds=1)
        limiter = CheckLimiter(2, WorkQueue(lambda: NOW), lambda: almost_the_next_window)
        crowd, single = [run("crowd", f"w{number}") for number in range(100)], run("single", "w")
        limiter.record(crowd[0], started=20)
        for each in (*crowd, single):
            limiter.record(each, waiting=1000)
        while not limiter.allowance(single):
            await asyncio.sleep(0)
        return sum(map(limiter.allowance, crowd)), limiter.allowance(single)

    assert asyncio.run(shares()) == (10, 10)
