import asyncio
import socket

import aiohttp
import pytest
from aiohttp import web

from tidemill.ui.guard import LOOPBACK, Guard


def ask(method="GET", path="/data?token={token}", **headers):
    """One request to a guarded server, after a first visit. `{port}`, `{token}` and `{cookie}` are filled in."""

    async def hello(request):
        return web.Response(text="inside")

    async def exchange():
        with socket.create_server((LOOPBACK, 0)) as listener:
            port, app = listener.getsockname()[1], web.Application()
            app.router.add_route("*", "/data", hello)
            guard = Guard(port, [app.router.add_get("/{page:.*}", hello).resource])
            guard.protect(app)
            runner = web.AppRunner(app)
            await runner.setup()
            await web.SockSite(runner, listener).start()
            try:
                async with aiohttp.request("GET", guard.url) as first:
                    cookie = first.cookies[f"tidemill-{port}"]
                    assert (cookie["httponly"], cookie["samesite"]) == (True, "Strict")
                known = {"port": port, "token": guard.url.partition("=")[2], "cookie": cookie.value}
                given = {"Cookie": "tidemill-{port}={cookie}", **headers}
                filled = {name.replace("_", "-"): text.format(**known) for name, text in given.items() if text}
                url = f"http://{LOOPBACK}:{port}{path.format(**known)}"
                async with aiohttp.request(method, url, headers=filled) as response:
                    assert (await response.text() == "inside") == (response.status == 200)
                    return response
            finally:
                await runner.cleanup()

    return asyncio.run(exchange())


def test_the_cookie_opens_the_page_and_nothing_else():
    assert ask(path="/runs/a/b?task=x").status == 200
    assert ask(path="/data").status == 401
    assert ask(path="/data?token={cookie}").status == 401
    assert ask("POST", "/data", Origin="http://127.0.0.1:{port}").status == 401


def test_a_link_on_another_site_leads_to_a_page_that_opens_nothing():
    link = {"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Dest": "document"}
    page, data = ask(path="/runs/a/b?token={token}", **link), ask(**link)
    assert (page.status, page.content_type, dict(page.cookies)) == (403, "text/html", {})
    assert (data.status, data.content_type) == (403, "text/plain")


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        ({}, 200),
        ({"Host": "localhost:{port}", "Sec_Fetch_Site": "same-origin"}, 200),
        ({"method": "POST", "Origin": "http://127.0.0.1:{port}"}, 200),
        ({"method": "POST", "Cookie": ""}, 200),
        ({"Cookie": "", "path": "/"}, 401),
        ({"Cookie": "tidemill-{port}=wrong", "path": "/"}, 401),
        ({"path": "/?token=wröng"}, 401),
        ({"Host": "tidemill.example:{port}"}, 403),
        ({"Host": "tidemill.example:{port}", "path": "/?token={token}"}, 403),
        ({"Origin": "https://tidemill.example"}, 403),
        ({"Sec_Fetch_Site": "same-site"}, 403),
        ({"method": "POST", "Origin": "http://127.0.0.1:1"}, 403),
        ({"method": "POST", "Origin": "null"}, 403),
        ({"Upgrade": "websocket", "Origin": "http://127.0.0.1:1"}, 403),
    ],
)
def test_who_is_let_in(request_, status):
    response = ask(**request_)
    assert response.status == status
    assert "default-src 'none'" in response.headers["Content-Security-Policy"]
