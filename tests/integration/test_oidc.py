"""The shared UI's sign-in against a real provider, with no cluster."""

import asyncio
from dataclasses import replace
from functools import partial

import pytest
import requests
from yarl import URL

from dev.oidc import CLIENT_ID, oidc_provider
from tidemill.ui.shared.oidc import Provider
from tidemill.ui.shared.options import ProviderOptions
from tidemill.ui.shared.person import AUTHENTICATED, Person, Refused

CALLBACK = "https://127.0.0.1:1/auth/callback"


@pytest.fixture(scope="module")
def server():
    with oidc_provider("127.0.0.1", CALLBACK) as server:
        yield server


@pytest.fixture
def options(server):
    server.set_person("ann", "data", "system:masters")
    return ProviderOptions(server.issuer, CLIENT_ID, server.client_secret, server.ca_file)


def log_in(server, provider):
    """The attempt, and the query with which the provider sends the browser back."""
    address, attempt = asyncio.run(provider.begin(CALLBACK))
    with requests.Session() as session:
        session.trust_env = False
        get = partial(session.get, verify=server.ca_file, timeout=60)
        address = f"{get(address).url}?login=ann"
        while not address.startswith(CALLBACK):
            address = get(address, allow_redirects=False).headers["Location"]
    return attempt, dict(URL(address).query)


def test_a_new_id_token_brings_new_groups_until_the_provider_drops_the_person(server, options):
    provider = Provider(options)
    proven = asyncio.run(provider.finish(CALLBACK, *log_in(server, provider)))
    assert proven.person == Person("ann@example.com", ("data", AUTHENTICATED))
    server.set_person("ann", "other")
    proven = asyncio.run(Provider(options).confirm(proven.proof))
    assert proven.person.groups == ("other", AUTHENTICATED)
    server.change(people={})
    with pytest.raises(Refused, match="invalid_grant"):
        asyncio.run(provider.confirm(proven.proof))


@pytest.mark.parametrize(
    ("changed", "answered", "cause"),
    [
        ({"nonce": "another"}, {}, "nonce"),
        ({"verifier": "v" * 48}, {}, "invalid_grant"),
        ({}, {"code": "another"}, "invalid_grant"),
        ({}, {"iss": "https://127.0.0.1:2"}, "another provider"),
    ],
)
def test_an_answer_to_another_attempt_is_refused(server, options, changed, answered, cause):
    attempt, answer = log_in(server, provider := Provider(options))
    with pytest.raises(Refused, match=cause):
        asyncio.run(provider.finish(CALLBACK, attempt._replace(**changed), answer | answered))


def test_wrong_settings_are_named(server, options, caplog):
    with pytest.raises(Refused, match="invalid_client"):
        asyncio.run(
            (provider := Provider(replace(options, client_secret="x"))).finish(CALLBACK, *log_in(server, provider))
        )
    for wrong, cause in (({"ca_file": None}, "CERTIFICATE_VERIFY"), ({"issuer": f"{server.issuer}/"}, "calls itself")):
        with pytest.raises(Refused):
            asyncio.run(Provider(replace(options, **wrong)).begin(CALLBACK))
        assert cause in caplog.text
