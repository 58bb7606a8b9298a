"""The shared UI from the chart: two tenants, a real provider, two replicas, and two browsers."""

import json
import re
import secrets
import ssl
import textwrap
from contextlib import ExitStack, closing, suppress
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest
import requests
from playwright.sync_api import expect
from websocket import ABNF, WebSocketBadStatusException, WebSocketConnectionClosedException, create_connection

from dev.firefox import open_firefox
from dev.ingress import open_ingress
from dev.kube import create_namespace
from dev.oidc import CLIENT_ID, oidc_provider
from dev.operators import ChartOperator
from dev.release import Release
from tests.e2e import ui
from tests.e2e.namespace import TIMEOUT, Namespace
from tests.pages import confirm, press, run_is, tab
from tidemill.api.names import STORED_ANNOTATION
from tidemill.ui.actions import ACTIONS
from tidemill.ui.views import VIEWS

browser = ui.browser

PAGE = "<script>document.title = 'ran'</script>"
# Whatever has this word in it belongs to one tenant.
PRIVATE = "private"
PROJECT = {
    "jobs.py": f"""\
        import os, pathlib

        def make():
            print("a {PRIVATE} line")
            pathlib.Path(os.environ["TIDEMILL_FILES"], "{PRIVATE}.html").write_text({PAGE!r})
        """,
    "flow.yaml": f"""\
        apiVersion: tidemill.dev/v1
        kind: Workflow
        metadata: {{name: orders}}
        spec:
          description: {PRIVATE} orders
          tags: [{PRIVATE}]
          tasks: [{{name: make, image: "python:3.12-slim", call: {{function: "jobs:make"}}}}]
        """,
}
GATED = 'tasks: [{name: gate, wait: {approval: {groups: ["sso:anns"]}}}]'


@pytest.fixture(scope="module")
def team(cluster, tmp_path_factory):
    """`shop` has a pruned run. vera views it, sam starts runs, ann is its author, and otto `bank`'s."""
    name = f"shared-{secrets.token_hex(3)}"
    with ExitStack() as stack:
        shop, bank = (Namespace(create_namespace(f"{name}-{each}").namespace) for each in ("shop", "bank"))
        stack.callback(shop.remove)
        stack.callback(bank.remove)
        ingress = stack.enter_context(open_ingress())
        provider = stack.enter_context(oidc_provider(cluster.host_address(), f"{ingress.url}/auth/callback"))
        oidc = {"issuerUrl": provider.issuer, "clientId": CLIENT_ID, "groupsPrefix": "sso:"}
        values = {
            "watchNamespaces": [shop.name, bank.name],
            "server": {"url": ingress.url},
            "ui": {"enabled": True, "replicas": 2, "oidc": oidc | {"clientSecret": "oidc", "caConfigMap": "oidc"}},
        }
        operator = ChartOperator(cluster, name, values)
        stack.callback(operator.remove)
        home, metadata = Namespace(operator.kube.namespace), {"name": "oidc"}
        home.create({"kind": "Secret", "metadata": metadata, "stringData": {"client-secret": provider.client_secret}})
        home.create({"kind": "ConfigMap", "metadata": metadata, "data": {"ca.crt": provider.ca_file.read_text()}})
        for login, tenant, role in (
            ("vera", shop, "--clusterrole=view"),
            ("sam", shop, f"--role={home.name}:{operator.name}:starter"),
            ("ann", shop, "--clusterrole=edit"),
            ("otto", bank, "--clusterrole=edit"),
        ):
            provider.set_person(login, f"{login}s")
            tenant.kubectl("create", "rolebinding", login, role, f"--group=sso:{login}s")
        shop.workflow("release", GATED)
        shop.apply({"apiVersion": "tidemill.dev/v1", "kind": "Dataset", "metadata": {"name": PRIVATE}, "spec": {}})
        bank.workflow("payroll", GATED)
        project = tmp_path_factory.mktemp("project")
        for file, text in PROJECT.items():
            (project / file).write_text(textwrap.dedent(text))
        operator.start()
        operator.server.start()
        shop.tidemill("deploy", str(project))
        run = shop.start("orders")
        shop.wait(lambda: shop.get("workflowrun", run)["metadata"]["annotations"][STORED_ANNOTATION], "the mark")
        shop.delete("workflowrun", run)
        ingress.reach(home, replicas=2)
        yield SimpleNamespace(shop=shop, bank=bank, home=home, run=run, ingress=ingress, provider=provider)
        assert "traceback" not in home.kubectl("logs", "--tail=-1", "-l", "app.kubernetes.io/name=tidemill-ui").stdout


@pytest.fixture
def sign_in(team, browser):
    errors = []
    with ExitStack() as stack:

        def sign_in(login, path="/"):
            context = stack.enter_context(browser.new_context(base_url=team.ingress.url, ignore_https_errors=True))
            context.set_default_timeout(TIMEOUT * 1000)
            page = context.new_page()
            page.on("pageerror", lambda error: errors.append(error.stack))
            page.goto(path)
            page.get_by_label("Login").fill(login)
            press(page, "Go on")
            expect(page.locator("header.top")).to_contain_text(f"{login}@example.com")
            return page

        yield sign_in
    assert not errors


class Caller(requests.Session):
    """Asks as a page would, on a new connection each time, so that the replicas take turns."""

    def __init__(self, ingress):
        super().__init__()
        self.url, self.trust_env, self.tls = ingress.url, False, ingress.tls
        self.mount("https://", _Trusting(ingress.tls))
        self.headers.update({"Origin": self.url, "Connection": "close"})

    def request(self, method, path, **options):
        return super().request(method, path if "://" in path else self.url + path, timeout=TIMEOUT, **options)

    def feed(self, view, origin=None, **query):
        cookie = "; ".join(f"{each.name}={each.value}" for each in self.cookies)
        address = f"{self.url.replace('https', 'wss')}/live/{view}?{urlencode(query)}"
        options = {"cookie": cookie, "origin": origin or self.url, "sslopt": {"context": self.tls}}
        return closing(create_connection(address, TIMEOUT, http_no_proxy=["127.0.0.1"], **options))

    def view(self, view, **query):
        with self.feed(view, **query) as feed:
            return news(feed)


def news(feed):
    """An empty message is only a sign of life."""
    return json.loads(next(filter(None, (feed.recv() for _ in range(TIMEOUT)))))


class _Trusting(requests.adapters.HTTPAdapter):
    def __init__(self, tls: ssl.SSLContext):
        self._tls = tls
        super().__init__()

    def init_poolmanager(self, *arguments, **options):
        super().init_poolmanager(*arguments, ssl_context=self._tls, **options)


def caller(team, login=None):
    team.ingress.tls.load_verify_locations(team.provider.ca_file)
    session = Caller(team.ingress)
    if login:
        assert session.get(session.get("/").url, params={"login": login}).url == f"{team.ingress.url}/"
    return session


def test_a_viewer_a_starter_and_an_author_each_get_what_their_role_gives(team, sign_in):
    shop, path = team.shop, f"/runs/{team.shop.name}/{team.run}?task=make"
    vera = sign_in("vera", path)
    expect(vera.get_by_role("log")).to_have_text(f"a {PRIVATE} line")
    expect(vera.get_by_role("button", name="Mark failed").first).to_be_disabled()
    tab(vera, "Source")
    expect(vera.locator(".source .marked")).to_have_text("def make():")
    tab(vera, "Files")
    with vera.expect_download() as saved:
        vera.get_by_role("link", name=f"{PRIVATE}.html").click()
    assert saved.value.path().read_text() == PAGE
    [cookie] = vera.context.cookies(team.ingress.url)
    assert cookie["name"].startswith("__Host-")
    assert (cookie["httpOnly"], cookie["secure"], cookie["sameSite"]) == (True, True, "Lax")
    vera.goto("/")
    expect(vera.get_by_role("button", name="Run release")).to_be_disabled()
    expect(vera.get_by_text("payroll")).to_have_count(0)
    refused = caller(team, "vera").post(f"/do/start?namespace={shop.name}&name=release", data="{}")
    assert (refused.status_code, "you may not create workflowruns" in refused.text) == (403, True)

    sam = sign_in("sam")
    press(sam, "Run release")
    sam.get_by_label("Note").fill("for Monday")
    confirm(sam, "Start run")
    run_is(sam, "Running")
    expect(sam.locator(".acts")).to_have_text(re.compile("^sam@example.com started · .* for Monday$"))
    [started] = shop.list("workflowruns")
    gate = {"namespace": shop.name, "name": started["metadata"]["name"]}
    refused = caller(team, "sam").post("/do/steer", params=gate, json={"action": "Approve", "tasks": ["gate"]})
    assert (refused.ok, "sso:anns" in refused.text) == (False, True)
    sam.goto(path)
    run_is(sam, "Succeeded")
    expect(sam.locator(".panel")).to_contain_text("No permission")
    expect(sam.get_by_text(f"a {PRIVATE} line")).to_have_count(0)

    vera.get_by_role("row").get_by_role("link", name="Needs approval", exact=True).click()
    expect(vera.get_by_role("button", name="Approve", exact=True).first).to_be_disabled()
    ann = sign_in("ann", f"/runs/{shop.name}/{gate['name']}?task=gate")
    press(ann, "Approve")
    confirm(ann, "Approve")
    run_is(vera, "Succeeded")
    expect(vera.locator(".acts summary")).to_contain_text("ann@example.com approved gate")

    shop.kubectl("delete", "rolebinding", "vera")
    expect(vera.get_by_text("Your roles show no workflows")).to_be_visible()
    expect(vera.locator(".node")).to_have_count(0)


def test_another_tenant_and_the_anonymous_get_nothing_from_any_route(team):
    ann, otto, nobody = caller(team, "ann"), caller(team, "otto"), caller(team)
    subjects = [{"name": team.run, "of": "run"}, {"name": "orders"}, {"name": f"{PRIVATE[:-1]}x"}]
    asked = [each | {"namespace": team.shop.name, "task": "make"} for each in subjects]
    for view, at in {"workflows": 0, "yaml": 1, "files": 0, "source": 0, "datasets": 0, "dataset": 2}.items():
        assert PRIVATE in json.dumps(ann.view(view, **asked[at])), view
    for view in (*VIEWS, "log"):
        for query in asked:
            answer = otto.view(view, **query)
            assert PRIVATE not in json.dumps(answer), view
            assert view in ("session", "workflows", "datasets") or "error" in answer, view
    assert [row["name"] for row in otto.view("workflows")["data"]["rows"]] == ["payroll"]
    assert otto.view("workflows")["data"]["total"] == 1

    for path, query in (("/download", asked[0]), ("/file", asked[0] | {"path": f"{PRIVATE}.html"})):
        got = ann.get(path, params=query)
        assert (got.status_code, got.headers["Content-Disposition"][:10]) == (200, "attachment")
        assert got.headers["X-Content-Type-Options"] == "nosniff"
        assert [each.get(path, params=query).status_code for each in (otto, nobody)] == [404, 401]
        assert ann.get(path, params=query, headers={"Sec-Fetch-Site": "same-site"}).status_code == 403
    for action in ACTIONS:
        for query in asked[:2]:
            assert otto.post(f"/do/{action}", params=query, data="{}").status_code in (403, 404, 409), action
        assert nobody.post(f"/do/{action}", params=asked[1], data="{}").status_code == 401
    assert nobody.get("/static/main.js").status_code == 401

    for origin in ("https://127.0.0.1", "null", None):
        for path in ("/do/suspend", "/auth/sign-out"):
            assert ann.post(path, params=asked[1], data="{}", headers={"Origin": origin}).status_code == 403
    for session, origin, status in ((ann, "https://127.0.0.1", 403), (nobody, None, 401)):
        with pytest.raises(WebSocketBadStatusException) as refusal:
            session.feed("workflows", origin)
        assert refusal.value.status_code == status

    account = f"--as=system:serviceaccount:{team.home.name}:{team.home.name}-ui"
    for right in ("get secrets", "create jobs", "create workflows", "impersonate serviceaccounts", "patch storekeys"):
        assert team.shop.kubectl("auth", "can-i", account, *right.split(), check=False).stdout.strip() == "no"
    edit = team.shop.kubectl(
        "patch", "workflow", "release", account, "--type=merge", '-p={"spec":{"tags":["x"]}}', check=False
    )
    assert "only those who may create Jobs" in edit.stderr


def test_a_session_follows_the_provider_as_id_tokens_expire(team):
    team.provider.set_person("rita", "anns")
    team.provider.change(seconds=1)
    try:
        rita = caller(team, "rita")
        team.provider.set_person("rita", "ottos")

        def shown():
            # A change of groups cuts off the feed that is open at that moment.
            with suppress(WebSocketConnectionClosedException, ConnectionError):
                return rita.view("workflows")["data"]["namespaces"]

        team.bank.wait(lambda: shown() == [team.bank.name], "her new groups")
        team.provider.set_person("rita", email_verified=False)
        team.bank.wait(lambda: rita.get("/static/main.js").status_code == 401, "her session to end")
    finally:
        team.provider.change(seconds=3600)


def test_firefox_keeps_its_session_through_a_restart_and_loses_it_at_sign_out(team):
    copy = caller(team)
    with open_firefox() as firefox:
        firefox.goto(f"{team.ingress.url}/runs/{team.shop.name}/{team.run}?task=make")
        firefox.shows("Login")
        firefox.evaluate("document.querySelector('input').value = 'ann'")
        firefox.click("Go on")
        firefox.shows(f"a {PRIVATE} line", "[role=log]")
        firefox.click("Files", ".tabs a")
        firefox.click(f"{PRIVATE}.html")
        team.shop.wait(
            lambda: [each.read_text() for each in firefox.downloads.glob("*.html")] == [PAGE], "the download"
        )

        team.home.request("DELETE", "pods", params={"labelSelector": "app.kubernetes.io/name=tidemill-ui"})
        firefox.shows("Not connected")
        team.ingress.reach(team.home, replicas=2)
        firefox.click("Mark failed")
        firefox.click("Mark failed", "dialog button:enabled")
        firefox.shows("Failed", ".heading .badge")

        copy.cookies.update(firefox.cookies())
        with copy.feed("session") as one, copy.feed("session") as other:
            assert [news(each)["data"]["person"] for each in (one, other)] == ["ann@example.com"] * 2
            firefox.click("Sign out")
            firefox.shows("You are signed out")
            for feed in (one, other):
                team.shop.wait(lambda feed=feed: _is_closed(feed), "the feed to end")
        assert [copy.get("/static/main.js").status_code for _ in range(2)] == [401, 401]
        assert not firefox.errors


def _is_closed(feed):
    try:
        return feed.recv_data()[0] == ABNF.OPCODE_CLOSE
    except (WebSocketConnectionClosedException, ConnectionError):
        return True


def test_the_administrators_ui_takes_tokens_and_reaches_a_teams_server(team):
    shop, release, off = team.shop, Release("everybody", team.bank.name), {"enabled": False}
    shop.kubectl("create", "serviceaccount", "tom")
    shop.kubectl("create", "rolebinding", "tom", "--clusterrole=view", f"--serviceaccount={shop.name}:tom")
    image = team.home.list("pods")[0]["spec"]["containers"][0]["image"]
    token = shop.kubectl("create", "token", "tom").stdout
    with open_ingress() as ingress, ExitStack() as stack:
        values = {"operator": off, "admissionPolicy": off, "aggregatedRoles": off, "crds": {"install": False}}
        stack.callback(release.uninstall)
        release.install(image, values | {"ui": {"enabled": True}, "server": {"url": ingress.url}}, wait=False)
        ingress.reach(team.bank, replicas=1)
        tom = Caller(ingress)
        for wrong in ("", "two words", token[:-9]):
            assert tom.post("/auth/sign-in", data={"token": wrong}).status_code == 401
        assert not tom.cookies
        done = tom.post("/auth/sign-in?next=//127.0.0.1:1/", data={"token": token}, allow_redirects=False)
        assert done.headers["Location"].startswith(f"{ingress.url}/")
        assert tom.view("workflows")["data"]["namespaces"] == [shop.name]
        log = tom.get("/download", params={"namespace": shop.name, "name": team.run, "task": "make"})
        assert log.text == f"a {PRIVATE} line\n"
