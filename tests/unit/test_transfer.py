"""A pod's downloads and uploads, against a server on loopback that gives prepared answers."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tidemill.runner import transfer
from tidemill.runner.archive import pack
from tidemill.runner.transfer import Refused, download, upload


def answer(status, body, size=None):
    body = json.dumps({"message": body}).encode() if isinstance(body, str) else body
    return b"HTTP/1.0 %d X\r\nContent-Length: %d\r\n\r\n%s" % (status, size or len(body), body)


def frame(data, index=None):
    return json.dumps({"index": index, "size": len(data), "sha256": sha(data)}).encode() + b"\n" + data


def sha(data):
    return hashlib.sha256(data).hexdigest()


END = b'{"end": null}\n'


@pytest.fixture
def data(tmp_path):
    (tmp_path / "made").mkdir()
    (tmp_path / "made/a").write_bytes(b"x" * 5000)
    return b"".join(pack(tmp_path / "made"))


@pytest.fixture
def served(tmp_path, monkeypatch):
    """Gives the settings for a server with these answers, and then the bodies that it got."""
    answers, bodies = [], []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            bodies.append(self.rfile.read(int(self.headers.get("Content-Length", 0))))
            self.wfile.write(answers.pop(0))

        do_PUT = do_GET

    def served(*given, **settings):
        answers.extend(given)
        return {"server": f"http://127.0.0.1:{server.server_port}", "patience": 900, **settings}, bodies

    for name in ("IDENTITY_FOLDER", "CODE_FOLDER", "TASKS_FOLDER"):
        monkeypatch.setattr(transfer, name, str(tmp_path / name.partition("_")[0].lower()))
    monkeypatch.setattr(transfer, "_FIRST_PAUSE", 0.001)
    (tmp_path / "identity").mkdir()
    (tmp_path / "identity/token").write_text("token")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield served
        server.shutdown()


def test_a_download_starts_again_wherever_it_was_cut(served, data, tmp_path):
    whole = frame(data, 0) + frame(data, 2) + END
    cuts = [answer(200, whole[:at], len(whole)) for at in (0, 20, 3000, len(frame(data, 0)), len(whole) - len(END))]
    busy = answer(200, frame(data, 1) + b'{"error": "busy", "status": 503}\n')
    settings, _ = served(b"", answer(503, "starting"), *cuts, busy, answer(200, whole), tasks=[["t", None]])
    download(settings)
    found = {str(path.relative_to(tmp_path)): path.stat().st_size for path in tmp_path.glob("tasks/*/*/*")}
    assert found == {"tasks/t/0/a": 5000, "tasks/t/2/a": 5000}


def test_an_upload_is_sent_whole_again(served, data, tmp_path):
    settings, bodies = served(b"", answer(503, "busy"), answer(200, b"{}"), files=str(tmp_path / "made"))
    upload(settings)
    assert bodies == [data] * 3


def test_a_refusal_is_not_repeated(served, tmp_path):
    expired = answer(200, b'{"error": "they have expired", "status": 410}\n')
    settings, _ = served(answer(507, "the quota is full"), expired, files=str(tmp_path / "none"), tasks=[["t", 1]])
    with pytest.raises(Refused, match="cannot upload the task's files: the quota is full"):
        upload(settings)
    with pytest.raises(Refused, match="cannot download the files of t: they have expired"):
        download(settings)


def test_code_with_another_hash_is_refused(served, data):
    with pytest.raises(Refused, match="does not have the SHA-256"):
        download(served(answer(200, data), code=sha(b"other"))[0])


def test_patience_ends(served):
    with pytest.raises(Refused, match=r"cannot download the code: the server at .* does not answer.*startTimeout"):
        download(served(b"", code="a", patience=0)[0])
