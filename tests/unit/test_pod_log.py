"""Reading a log over many requests, from a kubelet that cuts its answers anywhere."""

import asyncio
from datetime import UTC, datetime
from random import Random

import pytest

from tidemill.kube import pod_log
from tidemill.kube.errors import ApiError
from tidemill.kube.log_place import ROTATED, Place
from tidemill.kube.pod_log import PodLog

SECOND = 10**9
START = 1_700_000_000 * SECOND


def stamp(moment):
    return f"{datetime.fromtimestamp(moment // SECOND, UTC):%Y-%m-%dT%H:%M:%S}.{moment % SECOND:09}Z ".encode()


def stamped(text):
    return b"".join(stamp(START) + line for line in text.splitlines(keepends=True))


def answer(messages, since=None):
    """As the kubelet does it: each message is kept or left out by its own time, also in the middle of a line."""
    earliest = datetime.fromisoformat(since).timestamp() * SECOND if since else 0
    body, is_new_line = [], True
    for moment, text in messages:
        if moment >= earliest:
            body.append(stamp(moment) * is_new_line + text)
        is_new_line = text.endswith(b"\n")
    return b"".join(body)


def awkward_log(random):
    """Its messages, and what is to be read."""
    messages, expected, moment = [], b"", START
    for _ in range(random.randrange(60)):
        moment += random.choice([0, 0, 1, 1000, SECOND, 40 * SECOND])
        text = random.choice([b"", b"t", b"tidemill-out", stamp(START), random.randbytes(50).replace(b"\n", b"")])
        if random.random() < 0.15:
            messages.append((moment, text + b"tidemill-output:" + b"aGk=" * random.choice([1, 1000]) + b"\n"))
        else:
            text += random.choice([b"\n", b"\n", b"\r\n", b" "])
            is_stderr_behind = random.random() < 0.2 and messages and messages[-1][0] == moment
            messages.append((moment - len(messages) * 7 - 1001 if is_stderr_behind else moment, text))
        expected += text
    return messages, expected


@pytest.mark.parametrize("seed", range(100))
def test_every_byte_is_read_once_wherever_a_request_or_the_reader_stops(seed):
    random = Random(seed)
    messages, expected = awkward_log(random)
    place, read = Place(), b""
    for is_last in [False] * 8 + [True]:
        if random.random() < 0.5:
            place = Place(str(place))
        body = answer(messages, place.since_time)
        body = body if is_last else body[: random.randrange(len(body) // 2 + 1)]
        place.rewind()
        while body:
            size = random.choice([1, 7, 31, 500, 100_000])
            read, body = read + place.take(body[:size]), body[size:]
        assert not place.was_rotated
    assert read + place.rest() == expected


class Kubelet:
    """Gives one answer to each request. None in an answer is a silence that never ends."""

    def __init__(self, *answers):
        self.answers = list(answers)

    async def stream(self, path, query):
        yield b""
        for block in self.answers.pop(0):
            yield await asyncio.Future() if block is None else block


def read_all(kubelet, *follows, place=None):
    async def read():
        log = PodLog(kubelet, "a", "p", place)
        return b"".join([block for follow in follows async for block in log.read(follow=follow)])

    place = place or Place()
    return asyncio.run(read()), place.gap


OLD_FILE, NEW_FILE = stamp(START) + b"old\n", stamp(START + SECOND) + b"new\n"


@pytest.mark.parametrize(("now_there", "expected"), [([NEW_FILE], b"new\n"), ([], b"")])
def test_a_place_that_was_rotated_away_is_a_gap(now_there, expected):
    read_all(Kubelet([OLD_FILE]), True, place=(place := Place()))
    assert read_all(Kubelet(now_there), False, place=Place(str(place))) == (expected, ROTATED)


def test_a_follower_that_the_kubelet_left_on_the_old_file_goes_on_with_the_new(monkeypatch):
    monkeypatch.setattr(pod_log, "_SILENCE_AFTER_BURST", 0.01)
    burst = (b"x" * 1000 + b"\n") * 1100
    assert read_all(Kubelet([stamped(burst), None], [NEW_FILE]), True, True) == (burst + b"new\n", "")
    assert read_all(Kubelet([OLD_FILE], [NEW_FILE]), True, False) == (b"old\nnew\n", "")


@pytest.mark.parametrize(("behind", "gap"), [(0, ""), (30, ROTATED)])
def test_a_long_pause_is_a_gap_only_if_the_follower_was_that_far_behind(monkeypatch, behind, gap):
    clock = iter([0, 1 + behind, 21 + behind])
    monkeypatch.setattr(pod_log, "time", type("Clock", (), {"time": lambda: START / SECOND + next(clock)}))
    blocks = [stamp(START + SECOND) + b"x" * (1 << 20) + b"\n", stamp(START + 21 * SECOND) + b"later\n"]
    assert read_all(Kubelet(blocks), True)[1] == gap


def test_a_new_file_may_begin_before_the_old_one_ends():
    earlier = stamp(START - 1000) + b"earlier\n"
    assert read_all(Kubelet([OLD_FILE], [earlier, NEW_FILE]), True, False) == (b"old\nearlier\nnew\n", "")
    assert read_all(Kubelet([OLD_FILE], [earlier]), True, False) == (b"old\n", ROTATED)


def test_the_rest_of_a_huge_line_that_begins_a_file_is_not_read_twice():
    line = b"x" * (2 << 20) + b"\n"
    kubelet = Kubelet([stamp(START) + line], [stamp(START + SECOND) + b"xx", b"x\n" + stamp(START + SECOND) + b"end"])
    assert read_all(kubelet, True, False) == (line + b"end", ROTATED)


def test_the_kubelets_complaint_is_not_part_of_the_log():
    with pytest.raises(ApiError, match=r"^unable to retrieve container logs"):
        read_all(Kubelet([b"unable to retrieve container logs for containerd://1"]), False)


@pytest.mark.parametrize("lasts", [0, 12])
@pytest.mark.parametrize("size", [1, 10, 1000])
@pytest.mark.parametrize("is_split", [False, True])
@pytest.mark.parametrize("kubelet_then", ["skips", "goes on", "stops"])
def test_a_file_that_was_held_open_is_read_once(kubelet_then, is_split, size, lasts):
    """containerd ends a file wherever the rotation finds it: within a line, and after the next file has begun."""
    end = b"" if is_split else b"\n"
    first, second, third = (
        [
            (START + at * SECOND, b"%d a\n" % at),
            (START + at * SECOND + lasts * SECOND // 4 + 1, b"more\n"),
            (START + (at + lasts) * SECOND + 2, b"%d b" % at + end),
        ]
        for at in (0, 12, 24)
    )
    whole = answer(first + {"skips": third, "goes on": second + third, "stops": []}[kubelet_then])
    begun = len(answer(first[:1]))
    blocks = [whole[:begun], *(whole[at : at + size] for at in range(begun, len(whole), size))]
    kubelet = Kubelet(blocks, [answer(second)], [answer(second)], *[[answer(third)]] * 3)

    async def read():
        log = PodLog(kubelet, "a", "p", place)
        blocks = log.read(follow=True)
        text = await anext(blocks)
        await log.held_files.hold_newest()
        await log.held_files.hold_newest()
        assert len(log.held_files) == 1
        text += b"".join([block async for block in blocks])
        while b"24 b" not in text:
            text += b"".join([block async for block in log.read(follow=False)])
        return text

    place = Place()
    assert (asyncio.run(read()), place.gap) == (b"".join(text for _, text in first + second + third), "")
