"""Puts values into globs and URLs so that they stay text."""

import re
from collections.abc import Sequence
from urllib.parse import quote

from tidemill.engine.template.errors import TemplateError
from tidemill.engine.template.shell.script import outline_of
from tidemill.engine.template.values import Piece

_STORE = re.compile(r"(s3|gs|az)://[^/*?\[@:\s]+(/|\Z)", re.IGNORECASE)
_WEB = re.compile(r"https?://[^/?#\s]", re.IGNORECASE)
_SCHEME = re.compile(r"[^/?#]*://")
_IN_HOST = re.compile(r"[^/?#]*://[^/?#]*")
_HOST_PART = re.compile(r"[A-Za-z0-9._-]*")
_GLOB_SIGN = re.compile(r"[*?\[{},]")
_RAW = "Make the whole URL one value, or add | raw to a part that you trust."


def as_glob(pieces: Sequence[Piece]) -> str:
    return "".join(_GLOB_SIGN.sub(r"[\g<0>]", piece.text) if piece.is_value else piece.text for piece in pieces)


def as_object_url(pieces: Sequence[Piece]) -> str:
    """A URL whose key is a glob."""
    _require_fixed_host(pieces)
    url = as_glob(pieces).strip()
    if not _STORE.match(url):
        raise TemplateError("The URL must start with s3://, gs:// or az://, and then the name of a bucket.")
    return url


def as_http_url(pieces: Sequence[Piece], *, has_base: bool) -> str:
    _require_fixed_host(pieces, may_be_path=has_base)
    if len(pieces) == 1:
        url = pieces[0].text.strip()
    else:
        url = "".join(quote(piece.text, safe="") if piece.is_value else piece.text for piece in pieces).strip()
        if _dot_segments(url) > _dot_segments(outline_of(pieces)):
            raise TemplateError(f'A value makes "." or ".." a part of the path, which would lead elsewhere. {_RAW}')
    if not _WEB.match(url) and (_SCHEME.match(url) or not has_base):
        raise TemplateError("The URL must start with http:// or https:// and a host, or be a path below a connection.")
    return url


def _require_fixed_host(pieces: Sequence[Piece], *, may_be_path: bool = False) -> None:
    if len(pieces) < 2:
        return
    if pieces[0].is_value and (not may_be_path or _SCHEME.match("".join(piece.text for piece in pieces))):
        raise TemplateError(f"A value starts the URL, where it would choose the server. {_RAW}")
    before = ""
    for piece in pieces:
        if piece.is_value and _IN_HOST.fullmatch(before) and not _HOST_PART.fullmatch(piece.text):
            raise TemplateError(f'A value in a host or bucket may hold only letters, digits, ".", "_" and "-". {_RAW}')
        if not _SCHEME.match(before) or _IN_HOST.fullmatch(before):
            before += piece.text


def _dot_segments(url: str) -> int:
    return sum(segment in (".", "..") for segment in re.split("[?#]", url)[0].split("/"))
