"""A worker's log gives each attempt exactly what it printed, however the log is split."""

from collections import defaultdict
from random import Random

import pytest

from tidemill.runner.worker_log import Cutter
from tidemill.runner.worker_protocol import PREFIX, GrantId, Listed, Parser, Result

SECRET = "5ec2e7"
PRINTED = [
    b"",
    b"one\n",
    b"no newline",
    b"\n\n",
    b"\xff\x00\r\n",
    f"\n{PREFIX}other end t.4.1.1 0 1 2 - 0 .\n".encode(),
]


def line(text):
    return f"{PREFIX}{SECRET} {text} .\n".encode()


def attempt(index, printed, code=0, task="t"):
    """With reports from stderr at the worst places: within a line, and between a mark and its newline."""
    id, report = f"{task}.{index}.1.1", line(f"begun {task}.{index}.1.1 100")
    start, end = line(f"log {id} 100"), line(f"end {id} {code} 100 250 - 0")
    return b"".join([report, b"\n", start, printed[:2], report, printed[2:], b"\n", report, end])


def cut(blocks, *, is_saved=False):
    cutter, logs, last = Cutter(SECRET), defaultdict(bytes), {}
    for block in blocks:
        for section in cutter.feed(block):
            assert section.offset == len(logs[section.id.map_index])
            logs[section.id.map_index] += section.text
            last[section.id.map_index] = section
        cutter = Cutter(SECRET, str(cutter)) if is_saved else cutter
    return list(logs.values()), last


@pytest.mark.parametrize("is_saved", [False, True])
def test_any_split_gives_the_same_logs(is_saved):
    log, random = b"".join(attempt(*each, code=3) for each in enumerate(PRINTED)), Random(0)
    for count in (0, 1, 5, 50, len(log) - 1):
        ends = [0, *sorted(random.sample(range(1, len(log)), count)), len(log)]
        logs, last = cut([log[ends[at] : ends[at + 1]] for at in range(count + 1)], is_saved=is_saved)
        assert logs == PRINTED
        assert {(each.ending.code, each.ending.at.timestamp(), each.lacks_start) for each in last.values()} == {
            (3, 2.5, False)
        }


def test_a_log_that_begins_within_an_attempt_learns_whose_it_is():
    logs, last = cut([b"late\n", b"\n" + line("end t.0.1.1 0 1 2 - 0"), line("running t.0.1.1 1"), attempt(1, b"x")])
    assert (logs, last[0].lacks_start, last[1].lacks_start) == ([b"late\n", b"x"], True, False)
    logs, last = cut([b"late\n", line("running t.7.1.1 1"), b"more"])
    assert (logs, last[7].ending) == ([b"late\nmore"], None)


def test_an_attempt_whose_end_was_rotated_away_is_closed():
    logs, last = cut([line("log t.0.1.1 1") + b"begun" + attempt(5, b"x")])
    assert (logs[1], last[0].lacks_end, last[5].lacks_end) == (b"x", True, False)


def test_a_follower_gets_a_line_as_soon_as_it_is_whole():
    cutter = Cutter(SECRET)
    assert cutter.feed(line("log t..1.1 1") + b"first\n", promptly=True)[0].text == b"first\n"
    assert cutter.feed(b"\n", promptly=True)[0].text == b""
    assert cutter.feed(line("end t..1.1 0 1 2 - 0"), promptly=True)[0].text == b""


def test_the_parser_gives_no_result_or_listing_whose_start_it_missed():
    parts = line("part t..1.1 0 YQ==") + line("part t..1.1 1 Yg==")
    rest = line("result t..1.1 0 1 2 - 0 output 2") + line("holds t..1.1") + line("listed 4")
    result, listed = Parser(SECRET).feed(line("listing") + b"part of a line" + parts + rest)
    assert (type(result), result.message, listed) == (Result, "ab", Listed(4, (GrantId("t", None, 1, 1),)))
    assert Parser(SECRET).feed(parts[10:] + rest) == []
    assert Parser(SECRET).feed(line("begun ../x 1") + line(f"begun t..1.1 {10**40}") + line("part t..1.1 x y")) == []
