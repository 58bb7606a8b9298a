import asyncio
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from tidemill.client.presence import absent_operator
from tidemill.kube.errors import ApiError
from tidemill.kube.lease import Lease


def held_lease(*watched):
    """The Lease as an operator of these namespaces writes it."""
    written = []

    async def get(*_):
        return None

    async def create(kind, namespace, body):
        written.append(body)
        return body | {"metadata": body["metadata"] | {"resourceVersion": "1"}}

    asyncio.run(Lease(SimpleNamespace(get=get, create=create), "system", "tidemill", "me", watched=watched).acquire())
    return written[0]


def absent(leases, seconds_later=0):
    async def listed(kind, *, labels, everywhere):
        if leases is None:
            raise ApiError(403, "no permission")
        return [each for each in leases if labels in each["metadata"]["labels"]]

    now = datetime.now(UTC) + timedelta(seconds=seconds_later)
    return asyncio.run(absent_operator(SimpleNamespace(namespace="data", all=listed), now))


@pytest.mark.parametrize("watched", [(), ("data",), ("web", "data")])
def test_an_operator_counts_until_its_lease_is_stale_or_given_up(watched):
    lease = held_lease(*watched)
    assert absent([lease]) is None
    assert absent([lease], seconds_later=60).message == "no operator is running for namespace data"
    lease["spec"]["holderIdentity"] = None
    assert absent([lease])


def test_an_operator_of_other_namespaces_does_not_count():
    assert absent([held_lease("database")])


def test_a_user_who_may_not_list_leases_is_told_nothing():
    assert absent(None) is None
