"""Notifications, from the real image to real servers."""

import json

from tests.e2e.servers import host_address, smtp_server, web_server

# The chart knows the image of the helper pods.
HELM_VALUES = {"checksPerSecond": 2}


def connection(ns, name, url):
    ns.apply({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"URL": url}})


def delivery(ns, run, phase):
    return ns.wait(lambda: (found := ns.status(run)["notifications"][0]["delivery"])["phase"] == phase and found, phase)


def test_a_failures_mail_arrives_once_across_a_killed_operator(ns, operator):
    with smtp_server(host_address()) as smtp:
        connection(ns, "smtp", f"smtp://{smtp.address}")
        spec = """
            notify: [{events: [TaskFailed], connection: smtp, to: [team@example.com]}]
            tasks: [{name: load, image: "busybox:1.36", shell: "echo 'Größe: $(HOME) $$ <b>'; exit 3"}]
        """
        run = ns.start(ns.workflow("orders", spec))
        ns.wait(lambda: len(ns.pods(run)) == 2, "the pod that sends")
        operator.kill()
        ns.wait(lambda: smtp.messages, "the mail")
        operator.start()
        assert delivery(ns, run, "Succeeded")["attempt"] == 1
        (message,) = smtp.messages
    assert message.recipients == ["team@example.com"]
    assert message.mail["Subject"] == "orders: task load failed"
    text = message.mail.get_body().get_content()
    for part in (f"Run: {run}", "exit code 3", "Größe: $(HOME) $$ <b>", f"tidemill logs {run} load -n {ns.name}"):
        assert part in text


def test_a_refused_webhook_is_shown_counted_and_retried(ns, operator):
    with web_server(host_address()) as web:
        web.pages["/hook"] = (503, "", {})
        connection(ns, "hook", f"http://{web.address}/hook")
        spec = """
            notify: [{events: [RunSucceeded], connection: hook, message: "{{ workflow }} is done"}]
            tasks: [{name: end, join: true}]
        """
        run = ns.start(ns.workflow("orders", spec))
        assert "503" in delivery(ns, run, "Retrying")["message"]
        web.pages["/hook"] = (200, "", {})
        delivery(ns, run, "Succeeded")
    assert [json.loads(request.body)["message"] for request in web.requests] == ["orders is done"] * 2
    assert ns.status(run)["phase"] == "Succeeded"
    ns.wait(lambda: any(event["reason"] == "NotificationFailed" for event in ns.list("events")), "the Event")
    ns.wait(lambda: operator.metrics()("tidemill_notifications_total", namespace=ns.name) == 2, "both to be counted")
