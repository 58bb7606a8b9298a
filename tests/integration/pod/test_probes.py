import subprocess
import sys
import time

import pytest

from tests.e2e.servers import LOOPBACK, PASSWORD, s3_server, web_server
from tidemill.pod.limit import within
from tidemill.pod.quiet import Listing


def aged(listing):
    """As if nothing had changed for a day before that check."""
    seen = Listing.read(listing)
    return str(seen._replace(quiet_since=seen.quiet_since - 86_400))


def test_a_value_is_never_a_glob(check, tmp_path):
    (tmp_path / "a.csv").touch()
    wait = {"file": {"path": f"{tmp_path}/{{{{ v }}}}.c*"}}
    assert "nothing matches" in check(wait, v="*").not_yet
    (tmp_path / "*.csv").touch()
    assert check(wait, v="*").yes == {"match": f"{tmp_path}/*.csv"}


def test_quiet_for_looks_inside_a_folder(check, tmp_path):
    folder = tmp_path / "in"
    folder.mkdir()
    (folder / "part").touch()
    wait = {"file": {"path": str(folder), "quietFor": "1h"}}
    listing = aged(check(wait).listing)
    assert check(wait, listing=listing).yes == {"match": str(folder)}
    (folder / "part").write_text("more")
    assert "in/part changed" in check(wait, listing=listing).not_yet


@pytest.mark.parametrize("condition", ["file", "shell"])
def test_poke_loops_until_yes_or_until_it_is_stopped(start, tmp_path, condition):
    flag = tmp_path / "flag"
    wait = {condition: {"path": str(flag)} if condition == "file" else f"test -e {flag}"}
    for end, code in ((lambda process: process.terminate(), 143), (lambda _: flag.touch(), 0)):
        process = start(wait | {"mode": "poke", "interval": "1s"})
        assert process.stdout.readline().startswith("not yet: ")
        end(process)
        assert process.wait(60) == code


def test_a_scripts_exit_code_is_its_answer(check):
    assert check({"shell": 'test {{ v }} = "a; b"; echo 7 >"$TIDEMILL_OUTPUT"'}, v="a; b").yes == 7
    assert check({"shell": "false; true"}).not_yet == "the script exited 1"
    assert check({"shell": "echo broken; exit 2"}).error == "broken"


def test_a_check_that_hangs_is_stopped():
    with pytest.raises(TimeoutError):
        within(0.05, lambda: time.sleep(600))


def test_a_file_check_imports_no_models_and_no_drivers():
    code = "import sys, tidemill.pod.check, tidemill.pod.conditions.file; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pydantic", "tidemill.engine", "requests", "obstore"}.intersection(loaded)


def test_http_answers(check, web, down):
    web.pages["/big"] = (200, "x" * (64 * 1024 - 3) + "prêt", {"Content-Type": "text/plain"})
    url = f"http://{web.address}"
    assert check({"http": {"url": f"{url}/big", "contains": "prêt"}}).yes == {"status": 200}
    assert "without 'done'" in check({"http": {"url": f"{url}/big", "contains": "done"}}).not_yet
    assert "404" in check({"http": {"url": f"{url}/none?token={PASSWORD}"}}).not_yet
    assert check({"http": {"url": f"{url}/none", "status": 404}}).yes == {"status": 404}
    assert "401" in check({"http": {"url": f"http://bob:{PASSWORD}@{web.address}/private"}}).error
    assert "is not available" in check({"http": {"connection": "c"}}, {"URL": f"http://{down}/{PASSWORD}"}).not_yet


def test_credentials_go_only_to_the_connections_server(check, web):
    secret = {"URL": f"http://ann:{PASSWORD}@{web.address}/private?key=1\n"}
    with web_server(LOOPBACK) as other:
        other.pages["/"] = (200, "", {})
        web.pages["/private/a"] = (302, "", {"Location": f"http://{other.address}/"})
        assert check({"http": {"connection": "c", "url": "/a?b=2"}}, secret).yes
        assert "another server" in check({"http": {"connection": "c", "url": f"http://{other.address}/"}}, secret).error
    assert [request.path for request in web.requests] == ["/private/a?key=1&b=2"]
    assert [(request.path, request.headers["Authorization"]) for request in other.requests] == [("/", None)]


@pytest.fixture(scope="module")
def s3():
    with s3_server(LOOPBACK) as server:
        for key in ("day/_SUCCESS", "day/eu/part-1.csv", "day/part-2.csv", "odd/[a]* é%/x", "empty/", "empty/sub/"):
            server.put(key)
        yield server


@pytest.mark.parametrize(
    ("key", "match"),
    [
        ("day/_SUCCESS", "day/_SUCCESS"),
        ("day/", "day/_SUCCESS"),
        ("day/eu", "day/eu/part-1.csv"),
        ("day/part-*.csv", "day/part-2.csv"),
        ("**/part-1.*", "day/eu/part-1.csv"),
        ("odd/{{ '[a]* é%' }}/x", "odd/[a]* é%/x"),
        ("odd/{{ '[a]* é%' }}/*", "odd/[a]* é%/x"),
        ("day/**", "day/_SUCCESS"),
        ("day/*.{tsv,csv}", "day/part-2.csv"),
        ("{night,day}/part-{1..3}.csv", "day/part-2.csv"),
        ("day/part-{{ '{1,2}' }}.csv", None),
        ("empty", None),
        ("empty/", None),
        ("empty/**", None),
        ("e*", None),
        ("day/_SUCC", None),
        ("*/part-1.csv", None),
        ("day/{{ '*' }}", None),
    ],
)
def test_keys_prefixes_and_globs(check, s3, key, match):
    result = check({"object": {"url": f"s3://lake/{key}"}}, s3.secret)
    assert result.yes == {"match": f"s3://lake/{match}"} if match else "nothing matches" in result.not_yet


def test_a_listing_goes_past_its_first_page(check, s3, monkeypatch):
    monkeypatch.setenv("MOTO_S3_DEFAULT_MAX_KEYS", "1")
    assert check({"object": {"url": "s3://lake/*/*/x"}}, s3.secret).yes


def test_an_object_that_the_last_check_did_not_see_has_just_arrived(check, s3):
    """S3 dates an upload in parts by its start."""
    wait = {"object": {"url": "s3://lake/slow/*", "quietFor": "1s"}}
    nothing = aged(check(wait, s3.secret).listing)
    s3.put("slow/part")
    time.sleep(1.1)
    seen = check(wait, s3.secret, listing=nothing)
    assert "must be quiet" in seen.not_yet
    assert check(wait, s3.secret, listing=aged(seen.listing)).yes == {"match": "s3://lake/slow/part"}


def test_a_stores_errors_and_outages(check, s3, down):
    wait = {"object": {"url": "s3://lake/day/*", "quietFor": "1h"}}
    assert "must be quiet" in check(wait, s3.secret).not_yet
    assert "NoSuchBucket" in check({"object": {"url": "s3://pond/key"}}, s3.secret).error
    assert "not available" in check(wait, s3.secret | {"AWS_ENDPOINT_URL": f"http://{down}"}).not_yet
    with s3.checking_keys():
        assert "403" in check(wait, s3.secret).error
