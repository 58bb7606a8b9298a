"""The page and its scripts and styles, which are the same for everybody."""

from pathlib import Path
from typing import NamedTuple

from aiohttp import web

from tidemill.api.names import digest

STATIC = Path(__file__).parent / "static"
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
# In the order of the cascade.
_STYLES = ("theme", "frame", "controls", "notices", "tables", "runs", "calendar", "graph", "timeline", "text", "task")
_FOR_GOOD = {"Cache-Control": "private, max-age=31536000, immutable"}


class PageFiles(NamedTuple):
    """The router's resources."""

    static: object
    page: object


def stylesheet(*names: str) -> str:
    return "".join((STATIC / "styles" / f"{name}.css").read_text() for name in names)


def add_page_files(app: web.Application) -> PageFiles:
    """The page names its files under their digest, so a browser fetches them once and not for each link it opens."""
    paths = sorted(path for path in STATIC.rglob("*") if path.suffix in (".js", ".svg"))
    files = {path.relative_to(STATIC).as_posix(): path.read_bytes() for path in paths}
    files["styles.css"] = stylesheet(*_STYLES).encode()
    folder = f"@{digest(*files.items())}/"
    # A browser would otherwise learn of each module only from the one that imports it.
    preloads = "".join(f'<link rel="modulepreload" href="/static/{name}">' for name in files if name.endswith(".js"))
    html = (STATIC / "index.html").read_text().replace("</head>", f"{preloads}</head>")
    html = html.replace('"/static/', f'"/static/{folder}')

    async def page(request: web.Request) -> web.Response:
        return web.Response(text=html, content_type="text/html")

    async def static(request: web.Request) -> web.Response:
        if (name := request.match_info["name"]) not in files:
            raise web.HTTPNotFound
        # During an upgrade, the page may have come from a replica with other files.
        headers = _FOR_GOOD if request.match_info["folder"] == folder else None
        return web.Response(body=files[name], content_type=_TYPES[Path(name).suffix], headers=headers)

    return PageFiles(
        app.router.add_get(r"/static/{folder:(?:@\w+/)?}{name:.+}", static).resource,
        app.router.add_get("/{page:.*}", page).resource,
    )
