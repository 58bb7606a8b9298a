"""The pages for somebody who is not signed in. They have no script, and load nothing."""

import base64
import hashlib
from urllib.parse import urlencode

import jinja2
from aiohttp import web

from tidemill.ui.page_files import STATIC, stylesheet

SIGN_IN, SIGNED_OUT = "/auth/sign-in", "/auth/signed-out"

_STYLE = stylesheet("theme", "controls", "sign-in")
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
_ICON = base64.b64encode((STATIC / "icon.svg").read_bytes()).decode()
_POLICY = (
    f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; img-src data:; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
_PAGE = jinja2.Template(
    """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{{ title }} · Tidemill</title>
<link rel="icon" href="data:image/svg+xml;base64,{{ icon }}">
<style>{{ style | safe }}</style>
<main class="fields">
  <b class="muted">Tidemill</b>
  <h1>{{ title }}</h1>
  {% if fault %}<p class="fault" role="alert">{{ fault[:1] | upper }}{{ fault[1:] }}.</p>{% endif %}
  {% if asks_token %}
  <form class="fields" method="post" action="{{ sign_in }}">
    <label class="field"><span class="label">Kubernetes token</span>
      <input name="token" type="password" autocomplete="off" required autofocus></label>
    <p class="muted">For a service account, <code>kubectl create token NAME -n NAMESPACE</code> prints one.</p>
    <button class="button primary">Sign in</button>
  </form>
  {% else %}
  <a class="button primary" href="{{ sign_in }}">Sign in</a>
  {% endif %}
  {% if provider %}
  <p class="muted">On a shared computer, also <a href="{{ provider }}">sign out of the provider</a>.</p>
  {% endif %}
</main>
</html>
""",
    autoescape=True,
)


def sign_in_path(next_path: str) -> str:
    return f"{SIGN_IN}?{urlencode({'next': next_path})}"


def page(
    title: str, next_path: str, *, status: int = 200, fault: str = "", asks_token: bool = False, provider: str = ""
) -> web.Response:
    """`provider` is where to sign out of it."""
    values = {"fault": fault, "asks_token": asks_token, "provider": provider}
    text = _PAGE.render(values, title=title, style=_STYLE, icon=_ICON, sign_in=sign_in_path(next_path))
    return web.Response(
        status=status, text=text, content_type="text/html", headers={"Content-Security-Policy": _POLICY}
    )
