"""Credentials in a process that lasts, as the operator and the UI do, and calls that the server puts off."""

import asyncio
import json
import os
import resource
import subprocess
import sys
import time
from contextlib import aclosing
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
import uvloop
import yaml

from dev.shell import run
from dev.tools import require
from tests.integration.kubeconfig.mocks import FRESH_ID_TOKEN, Mock, Provider, client_pair
from tests.integration.kubeconfig.table import NOW, V1, config, oidc, prints
from tidemill.kube import connection
from tidemill.kube.connection import Connection
from tidemill.kube.errors import ApiError, NoCredentials, Unreachable
from tidemill.kube.transport import HttpTransport
from tidemill.operator.watch.kopf_session import open_session


class Laptop:
    def __init__(self, folder, api):
        self.folder, self.api, self.kubeconfig, self.skipped = folder, api, folder / "config", 0

    def user(self, user):
        self.kubeconfig.write_text(json.dumps(config(user, host=f"127.0.0.1:{self.api.port}")))

    def plugin(self, script):
        (self.folder / "plugin").write_text(f"cd {self.folder}; echo >> runs\n{script}")
        self.user({"exec": {"apiVersion": V1, "command": "sh", "args": [str(self.folder / "plugin")]}})

    def runs(self):
        return len((self.folder / "runs").read_text())

    def sent(self, what="authorization"):
        return [each.get(what, "").removeprefix("Bearer ") for each in self.api.seen]

    def run(self, work, retries=0):
        async def connected():
            async with aclosing(HttpTransport(Connection.load(), retries)) as transport, asyncio.timeout(60):
                await work(lambda method="GET": transport.request(method, "/"))

        uvloop.run(connected())


@pytest.fixture
def laptop(tmp_path, monkeypatch):
    with Mock() as api:
        made = Laptop(tmp_path, api)
        monkeypatch.setenv("KUBECONFIG", str(made.kubeconfig))
        monkeypatch.setattr(connection, "time", SimpleNamespace(time=lambda: time.time() + made.skipped))
        yield made


def in_seconds(seconds):
    return (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat()


def test_a_short_lived_token_is_fetched_once_and_kept_until_it_expires(laptop):
    async def work(call):
        await asyncio.gather(*(call() for _ in range(10)))
        laptop.plugin(prints(token="second"))
        laptop.skipped = 100
        await call()
        laptop.skipped = 201
        await call()

    laptop.plugin(prints(token="first", expirationTimestamp=in_seconds(200)))
    laptop.run(work)
    assert (laptop.runs(), laptop.sent()) == (2, ["first"] * 11 + ["second"])


def test_a_renewed_certificate_is_shown_though_a_connection_is_open(laptop):
    def issue(name):
        certificate, key = client_pair(name)
        laptop.plugin(prints(clientCertificateData=certificate, clientKeyData=key, expirationTimestamp=in_seconds(200)))

    async def work(call):
        await call()
        issue("second")
        laptop.skipped = 201
        await call()

    issue("first")
    laptop.run(work)
    assert laptop.sent("certificate") == ["first", "second"]


def test_a_replaced_token_file_is_read_within_a_minute(laptop):
    async def work(call):
        for token in ("first", "second"):
            (laptop.folder / "token").write_text(token)
            await call()
            laptop.skipped += 61

    laptop.user({"tokenFile": "token"})
    laptop.run(work)
    assert laptop.sent() == ["first", "second"]


def test_a_refusal_renews_a_token_that_names_no_expiry(laptop):
    async def work(call):
        with pytest.raises(ApiError):
            await call()
        laptop.plugin(prints(token="second"))
        laptop.skipped = 6
        await call()

    laptop.api.reset([(401, {})])
    laptop.plugin(prints(token="revoked"))
    laptop.run(work)
    assert laptop.sent() == ["revoked", "second"]


def test_a_failing_plugin_sends_nothing_and_is_tried_again_later(laptop):
    async def work(call):
        for _ in range(3):
            with pytest.raises(NoCredentials, match=r'user "c": sh failed with exit code 1'):
                await call()
        laptop.plugin(prints(token="mended"))
        laptop.skipped = 6
        await call()

    laptop.plugin("exit 1")
    laptop.run(work)
    assert (laptop.runs(), laptop.sent()) == (2, ["mended"])


def test_kopf_is_told_of_a_failing_plugin_as_of_a_lost_connection(laptop):
    async def ask():
        loaded = Connection.load()
        async with open_session(loaded, lambda _, error: reported.append(error), None) as session:
            await session.get(loaded.server)

    reported = []
    laptop.plugin("exit 1")
    with pytest.raises(Exception, match="exit code 1") as raised:
        uvloop.run(ask())
    assert (raised.typename, [type(each) for each in reported]) == ("ClientConnectionError", [NoCredentials])


def test_a_slow_plugin_holds_up_no_other_work_and_outlasts_a_cancelled_call(laptop):
    async def work(call):
        first = asyncio.create_task(call())
        while not (laptop.folder / "runs").exists():
            await asyncio.sleep(0.01)
        first.cancel()
        (laptop.folder / "go").touch()
        await call()

    laptop.plugin(f"for i in $(seq 600); do [ -e go ] && break; sleep 0.05; done; [ -e go ] && {prints(token='t')}")
    laptop.run(work)
    assert (laptop.runs(), laptop.sent()) == (1, ["t"])


def test_a_plugin_prompts_on_the_terminal_while_the_output_is_piped(laptop):
    laptop.plugin(f"echo PIN? >&2; read pin\n{prints(token='$pin')}".replace("'END'", "END"))
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"1234\n")
    command = [sys.executable, "-m", "tidemill", "list", "pools"]
    done = subprocess.run(command, stdin=terminal, capture_output=True, text=True, timeout=60)
    os.close(keyboard)
    os.close(terminal)
    assert (done.stderr.splitlines()[0], laptop.sent()) == ("PIN?", ["1234"])


def test_programs_that_share_a_refresh_token_spend_it_once(laptop):
    async def log_in():
        return await asyncio.gather(*(Connection.load().log_in() for _ in range(4)))

    with Mock(Provider) as provider:
        laptop.user(oidc(issuer=f"127.0.0.1:{provider.port}"))
        target = laptop.kubeconfig.rename(laptop.folder / "dotfile")
        target.chmod(0o600)
        laptop.kubeconfig.symlink_to(target)
        expected = json.loads(target.read_text())
        assert [each.headers for each in uvloop.run(log_in())] == [[("Authorization", f"Bearer {FRESH_ID_TOKEN}")]] * 4
    expected["users"][0]["user"]["auth-provider"]["config"] |= {
        "id-token": FRESH_ID_TOKEN,
        "refresh-token": "refresh-1+",
    }
    assert yaml.safe_load(target.read_text()) == expected
    assert (len(provider.seen), target.stat().st_mode & 0o777) == (1, 0o600)
    assert sorted(each.name for each in laptop.folder.iterdir()) == ["config", "dotfile"]


def test_kubectl_still_reads_text_as_text_after_a_renewal(laptop):
    texts = ["089123456789", "y", "N", "1e3", "0o17", "-1E3", "+.5", "on", "2026-01-02", "plain"]
    require("kubectl")
    with Mock(Provider) as provider:
        laptop.user(oidc(issuer=f"127.0.0.1:{provider.port}") | {"as": "ann", "as-groups": texts})
        laptop.run(lambda call: call())
    read = json.loads(run("kubectl", "--kubeconfig", laptop.kubeconfig, "config", "view", "-o", "json"))
    assert (read["users"][0]["user"]["as-groups"], len(provider.seen)) == (texts, 1)


def test_a_full_disk_leaves_the_kubeconfig_whole(laptop):
    with Mock(Provider) as provider:
        # With no ID token yet, the file has to grow.
        laptop.user(oidc(issuer=f"127.0.0.1:{provider.port}", id_token=""))
        laptop.kubeconfig.write_text(before := yaml.safe_dump(json.loads(laptop.kubeconfig.read_text())))
        done = subprocess.run(
            [sys.executable, "-B", "-m", "tidemill", "list", "pools"],
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (len(before), len(before))),
            capture_output=True,
            text=True,
        )
    assert "File too large" in done.stderr
    assert laptop.kubeconfig.read_text() == before


@pytest.mark.parametrize("way", ["a redirect", "an endpoint without TLS"])
def test_a_refresh_token_goes_nowhere_else(laptop, way):
    class Astray(Provider):
        def do_GET(self):
            return super().do_GET() if way == "a redirect" else self.reply(200, {"token_endpoint": elsewhere})

        def do_POST(self):
            self.body()
            self.reply(307, {}, {"Location": elsewhere})

    with Mock(Astray) as provider, Mock(names=()) as other:
        elsewhere = f"http://127.0.0.1:{other.port}/token"
        laptop.user(oidc(issuer=f"127.0.0.1:{provider.port}"))
        with pytest.raises(NoCredentials, match="refresh-token"):
            laptop.run(lambda call: call())
    assert other.seen == []


def test_a_password_in_the_address_is_in_no_message(laptop):
    laptop.kubeconfig.write_text(json.dumps(config({}, host=f"ann:hunter2@127.0.0.1:{laptop.api.port}")))
    assert "hunter2" not in str(Connection.load().unreachable(TimeoutError()))


@pytest.mark.parametrize(
    ("method", "refusal", "retries"),
    [("POST", (504, NOW), 10), ("GET", (429, {"Retry-After": "3600"}), 10), ("GET", (429, NOW), 0)],
    ids=["a write that may have landed", "a pause of an hour", "the operator, which has its own back-off"],
)
def test_what_is_not_sent_again(laptop, method, refusal, retries):
    laptop.user({"token": "t"})
    laptop.api.reset([refusal])
    with pytest.raises(ApiError):
        laptop.run(lambda call: call(method), retries)
    assert laptop.sent() == ["t"]


@pytest.mark.parametrize("body", ["Forbidden", ["denied"], None, {"error": "denied"}])
def test_a_gateway_may_refuse_with_any_json(laptop, body):
    class Gateway(Provider):
        def do_GET(self):
            self.reply(403, body)

    with Mock(Gateway) as laptop.api:
        laptop.user({"token": "t"})
        with pytest.raises(ApiError, match="403 Forbidden"):
            laptop.run(lambda call: call())


def test_a_throttled_write_is_sent_again(laptop):
    laptop.user({"token": "t"})
    laptop.api.reset([(429, NOW)])
    laptop.run(lambda call: call("POST"), 10)
    assert laptop.sent() == ["t", "t"]


def test_credentials_do_not_follow_a_redirect_to_another_server(laptop):
    with Mock() as other:
        laptop.user({"token": "t"})
        laptop.api.reset([(302, {"Location": f"https://127.0.0.1:{other.port}/login"})])
        with pytest.raises(Unreachable, match="redirects to"):
            laptop.run(lambda call: call())
    assert not other.seen
