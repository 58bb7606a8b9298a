"""Reading a large run whole, while its pages come and go."""

import asyncio

import pytest

from tidemill.api import kinds
from tidemill.client.task_pages import PageReader
from tidemill.kube.errors import ApiError

QUEUED, RUNNING, DONE = ({"phase": phase} for phase in ("Queued", "Running", "Succeeded"))
VALUES = {"name": "values", "bytes": 1}


def run(*pages, uid="u", **tasks):
    stored = [VALUES, *({"name": name, "bytes": 1, "tasks": 1} for name in pages)]
    return {"metadata": {"namespace": "n", "name": "r", "uid": uid}, "status": {"stored": stored, "tasks": tasks}}


class Api:
    def __init__(self, live=None, forbidden=False, **pages):
        self.live, self.forbidden, self.pages, self.reads = live, forbidden, pages, []

    async def get(self, kind, namespace, name):
        self.reads.append(name)
        if self.forbidden:
            raise ApiError(403, "no permission")
        return self.live if kind is kinds.RUN else name in self.pages and {"data": {"tasks": self.pages[name]}}


def whole(api, *runs, warn=None):
    async def read():
        reader = PageReader(api)
        return [await reader.whole(each, warn) for each in runs][-1]

    return asyncio.run(read())


def test_later_pages_and_the_status_overrule_earlier_pages():
    api = Api(one={"c": QUEUED, "b": QUEUED, "a": QUEUED}, two={"a": DONE})
    status = whole(api, run("one", "two", b=RUNNING))["status"]
    assert list(status["tasks"].items()) == [("a", DONE), ("b", RUNNING), ("c", QUEUED)]
    assert status["stored"] == [VALUES]


def test_each_page_is_read_once_and_a_small_run_costs_no_read():
    api = Api(one={"a": DONE}, two={"b": DONE})
    whole(api, run(), run("one"), run("one"), run("one", "two"))
    assert api.reads == ["one", "two"]


def test_a_run_that_has_ended_and_deleted_its_pages_is_read_again():
    ended = run(a=DONE, b=DONE)
    assert whole(Api(ended), run("one", b=RUNNING)) == ended


@pytest.mark.parametrize("live", [None, run("one", "two"), run(uid="other", z=DONE)])
def test_a_page_that_is_gone_for_good_leaves_the_others_readable(live):
    assert whole(Api(live, two={"b": DONE}), run("one", "two"))["status"]["tasks"] == {"b": DONE}


def test_a_user_who_may_not_read_pages_is_warned():
    warnings, given = [], run("one", b=RUNNING)
    assert whole(Api(forbidden=True), given, warn=warnings.append) == given
    assert warnings == ["the finished and queued tasks of r are left out: no permission"]
    with pytest.raises(ApiError):
        whole(Api(forbidden=True), given)
