"""Object sensors under what clouds add: injected variables, metadata servers and odd keys."""

import json

import pytest

from tests.e2e.servers import LOOPBACK, PASSWORD, s3_server
from tests.integration.own_network import in_own_network
from tidemill.pod.conditions import object as condition
from tidemill.pod.outcome import Failure, NotYet
from tidemill.protocol import CONNECTION_PREFIX

TOKEN = "/computeMetadata/v1/instance/service-accounts/default/token"
EMPTY_LISTING = (200, "<ListBucketResult></ListBucketResult>", {})


def on_aws(web):
    endpoints = dict.fromkeys(("AWS_ENDPOINT_URL", "AWS_METADATA_ENDPOINT"), f"http://{web.address}")
    return endpoints | {"AWS_ACCESS_KEY_ID": "test-key-id", "AWS_SECRET_ACCESS_KEY": PASSWORD}


def on_gke(web, metadata):
    hosts = dict.fromkeys(("GCE_METADATA_HOST", "GCE_METADATA_ROOT", "GCE_METADATA_IP"), metadata)
    return hosts | {"GOOGLE_BASE_URL": f"http://{web.address}"}


@pytest.fixture
def in_a_pod(monkeypatch):
    """Checks in this process, which has these variables meanwhile."""

    def check(url, variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        condition._open.cache_clear()
        return condition.check(url, 0)

    return check


@in_own_network
def test_a_check_waits_for_gkes_metadata_server(in_a_pod, web, down, monkeypatch):
    monkeypatch.setattr(condition, "_IDENTITY_PAUSES", (0.1,) * 3)
    with pytest.raises(NotYet, match="no credentials yet"):
        in_a_pod("gs://lake/key", on_gke(web, down))

    def come_up(_):
        web.pages[TOKEN] = (200, json.dumps({"access_token": "dummy", "expires_in": 3600}), {})

    monkeypatch.setattr(condition.time, "sleep", come_up)
    web.pages |= {TOKEN: (503, "", {}), "/lake": EMPTY_LISTING}
    with pytest.raises(NotYet, match="nothing matches"):
        in_a_pod("gs://lake/*", on_gke(web, web.address))
    assert web.requests[-1].headers["Authorization"] == "Bearer dummy"


@in_own_network
def test_missing_credentials_still_fail(check, web, down):
    wait = {"object": {"url": "s3://lake/key"}}
    no_server = {"AWS_ENDPOINT_URL": f"http://{web.address}", "AWS_METADATA_ENDPOINT": f"http://{down}"}
    assert "no credentials were found" in check(wait, no_server).error
    assert "no credentials were found" in check({"object": {"url": "gs://lake/*"}}, on_gke(web, web.address)).error


def test_the_secrets_region_wins_over_the_pods(in_a_pod, web):
    web.pages["/lake/"] = web.pages["/lake"] = EMPTY_LISTING
    secret = {f"{CONNECTION_PREFIX}AWS_DEFAULT_REGION": "eu-north-1", "AWS_DEFAULT_REGION": "us-west-2"}
    with pytest.raises(NotYet, match="nothing matches"):
        in_a_pod("s3://lake/*", on_aws(web) | secret | {"AWS_REGION": "us-west-2"})
    assert "/eu-north-1/s3/" in web.requests[0].headers["Authorization"]


def test_a_keys_words_do_not_decide_what_an_error_means(check, web, down):
    wait = {"object": {"url": "s3://lake/certificates/*"}}
    web.pages["/lake/"] = web.pages["/lake"] = (503, "", {})
    assert "is not available" in check(wait, on_aws(web)).not_yet
    assert "is not available" in check(wait, on_aws(web) | {"AWS_ENDPOINT_URL": f"http://{down}"}).not_yet
    web.pages["/lake/"] = web.pages["/lake"] = (403, "", {})
    assert "403" in check(wait, on_aws(web)).error


def test_keys_with_a_doubled_slash_hide_no_others(in_a_pod):
    good = ["in/a.csv", "in/b/c/d.csv", "in/b/e/0", "in/b/e/f.csv", "in/g/h.csv", "in/z.csv", "top/a.csv"]
    with s3_server(LOOPBACK) as s3:
        for key in (*good, "in/b/e//x.csv", "in/b/e//y.csv", "in/g//x.csv", "top//x.csv"):
            s3.put(key)
        for key in good:
            folder, name = key.partition("/")[0], key.rpartition("/")[2]
            assert in_a_pod(f"s3://lake/{folder}/**/{name}", s3.secret) == {"match": f"s3://lake/{key}"}
        with pytest.raises(NotYet, match="nothing matches"):
            in_a_pod("s3://lake/**/x.csv", s3.secret)
        with pytest.raises(Failure, match="holds // cannot be read"):
            in_a_pod("s3://lake/in/g//x.csv", s3.secret)
        s3.put("in//x.csv")
        with pytest.raises(Failure, match="both in// and in/b/e//"):
            in_a_pod("s3://lake/in/**/z.csv", s3.secret)
