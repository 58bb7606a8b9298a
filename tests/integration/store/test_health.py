"""Every tenant may read the server's health, so it names nothing of another's."""

import json

import pytest

from tidemill.kube.errors import ApiError
from tidemill.server.health import Health
from tidemill.server.metrics import Metrics
from tidemill.store.errors import StoreError
from tidemill.store.objects import damaged
from tidemill.store.store import Store


@pytest.fixture
def health(tmp_path):
    return Health(Store.open(str(tmp_path)), Metrics(None))


@pytest.mark.parametrize(("code", "cause"), [(403, "forbidden"), (422, "forbidden"), (404, None), (500, None)])
def test_it_quotes_no_error_of_kubernetes(health, code, cause):
    health.note_watch("/api/v1/namespaces/payroll/pods", ApiError(code, 'cannot get pods in the namespace "payroll"'))
    assert health.report().get("cause") == cause
    assert "payroll" not in json.dumps(health.report())


async def test_it_names_no_damaged_object(health):
    async def read():
        raise damaged("logs/uid/payroll")

    with pytest.raises(StoreError, match="payroll"):
        await health.until_it_works(read)
    assert health.report() == {"ok": True}
