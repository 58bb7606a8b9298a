import json
import subprocess
import sys

import pytest

from tests.e2e.servers import LOOPBACK, PASSWORD, smtp_server

BODY = "load failed: <b>x</b> & é\ntidemill logs orders-1 load"


def notify(url, to=(), title="orders failed", **fields):
    notification = {"title": title, "body": BODY, "type": "failure", "to": to, **fields}
    env = {"TIDEMILL_NOTIFICATION": json.dumps(notification), "TIDEMILL_CONNECTION_URL": url}
    command = [sys.executable, "-m", "tidemill.pod", "notify"]
    result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert PASSWORD not in result.stdout + result.stderr and "Traceback" not in result.stderr
    print(result)
    return result


@pytest.fixture
def smtp():
    with smtp_server(LOOPBACK) as server:
        yield server


@pytest.mark.parametrize("url", ["smtp://{}\n", "mailto://{}?from=tidemill@example.com"])
def test_mail_arrives_once_for_each_recipient_as_plain_text(smtp, url):
    to = ["ann+data@example.com", "bob@example.com"]
    assert notify(url.format(smtp.address), to, "orders\nBcc: eve@example.com").returncode == 0
    assert sorted(name for message in smtp.messages for name in message.recipients) == to
    mail = smtp.messages[0].mail
    assert (mail.get_content_type(), mail["Bcc"]) == ("text/plain", None)
    assert mail.get_content().splitlines() == BODY.splitlines()


def test_a_password_is_not_sent_without_tls(smtp):
    result = notify(f"smtp://ann:{PASSWORD}@{smtp.address}", ["ann@example.com"])
    assert result.returncode == 1 and "STARTTLS" in result.stderr and not smtp.messages


def test_mail_needs_a_recipient(smtp):
    result = notify(f"smtp://{smtp.address}")
    assert result.returncode == 1 and "recipient" in result.stderr and not smtp.messages


def test_a_plain_webhook_keeps_its_path_query_and_login(web):
    web.pages["/private/Hook"] = (200, "", {})
    assert notify(f"http://ann:{PASSWORD}@{web.address}/private/Hook?format=a%2Bb&Key=1").returncode == 0
    [request] = web.requests
    assert request.path == "/private/Hook?format=a%2Bb&Key=1"
    assert json.loads(request.body).items() >= {"title": "orders failed", "message": BODY, "type": "failure"}.items()


def test_one_failure_stops_no_other_url_and_gives_its_cause(web, down):
    web.pages["/ok"] = (200, "", {})
    urls = f"http://{down}/{PASSWORD}, json://{web.address}/{PASSWORD}\nnone://{PASSWORD} http://{web.address}/ok"
    result = notify(urls)
    last = result.stderr.splitlines()[-1]
    assert result.returncode == 1 and web.requests[-1].path == "/ok"
    assert "refused" in last and "404" in last and "URL 3 of 4: it is not one" in last


def test_a_retry_leaves_out_the_urls_that_were_reached_unless_their_number_has_changed(web, down):
    web.pages["/a"] = web.pages["/b"] = (200, "", {})
    urls = f"http://{web.address}/a http://{down}/ http://{web.address}/b"
    assert notify(urls).stderr.endswith("; it has reached URL 1, 3 of 3\n")
    assert notify(urls, sentTo="1 of 3").stderr.endswith("; it has reached URL 1, 3 of 3\n")
    assert notify(f"http://{web.address}/a", sentTo="1, 3 of 3").returncode == 0
    assert [request.path for request in web.requests] == ["/a", "/b", "/b", "/a"]
