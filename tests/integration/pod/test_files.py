"""What a file sensor matches, and when that is quiet."""

import os
import shutil
import time

import pytest

from tidemill.pod.conditions.file import check
from tidemill.pod.globs import alternatives
from tidemill.pod.outcome import Failure, NotYet
from tidemill.protocol import CLOCK_LEAD_VARIABLE

HOUR = 3600


@pytest.fixture
def data(tmp_path):
    for path in ("up/b.tsv", "up/{x,y}", "up/{z}", "deep/sub/a.csv", "hidden/.a.part"):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).touch()
        os.utime(tmp_path / path, (0, 0))
    (tmp_path / "empty/sub").mkdir(parents=True)
    (tmp_path / "up/link.json").symlink_to("absent")
    return tmp_path


def not_yet(pattern, quiet_for=HOUR, listing=""):
    with pytest.raises(NotYet) as raised:
        check(str(pattern), quiet_for, listing)
    return raised.value


@pytest.mark.parametrize(
    ("pattern", "match"),
    [
        ("up/*.{csv,tsv}", "up/b.tsv"),
        ("{none,up}/b.{c,{t,u}}sv", "up/b.tsv"),
        ("up/[{]x[,]y[}]", "up/{x,y}"),
        ("up/{z}", "up/{z}"),
        ("deep/", "deep/"),
        ("deep/**", "deep/"),
        ("empty", "empty"),
        *((each, None) for each in ("empty/", "empty/**", "e*/", "hidden/**", "up/*.json", "up/{x,y}", "absent/**")),
    ],
)
def test_what_matches(data, pattern, match):
    if match:
        assert check(f"{data}/{pattern}", 0) == {"match": f"{data}/{match}"}
    else:
        assert "nothing matches" in str(not_yet(f"{data}/{pattern}", 0))


def test_empty_folders_can_be_ignored(check, data):
    def answer(path):
        return check({"file": {"path": f"{data}/{path}", "ignoreEmptyFolders": True}})

    assert answer("empty").not_yet and answer("deep").yes and answer("up/b.tsv").yes


def test_braces_expand_as_in_bash_up_to_a_limit():
    assert alternatives("p{08..10}{,.gz}") == ["p08", "p08.gz", "p09", "p09.gz", "p10", "p10.gz"]
    assert alternatives("a{b,{c,d}") == ["a{b,c", "a{b,d"]
    assert alternatives("a},[{,]{}") == ["a},[{,]{}"]
    for pattern in ("{a,b}" * 500, "{1..999999999}"):
        with pytest.raises(Failure, match="1,000 alternatives"):
            alternatives(pattern)


def test_a_value_keeps_its_braces_and_commas(check, data):
    wait = {"file": {"path": f"{data}/up/{{{{ v }}}}"}}
    assert check(wait, v="{x,y}").yes == {"match": f"{data}/up/{{x,y}}"}
    assert check({"file": {"path": f"{data}/up/b.{{csv,{{{{ v }}}}}}"}}, v="x,tsv").not_yet


def test_a_copy_with_an_old_date_has_just_arrived(data):
    shutil.copy2(data / "up/b.tsv", data / "empty")
    assert "b.tsv changed" in str(not_yet(data / "empty/*.tsv"))


def test_a_moved_folder_has_just_arrived_but_a_neighbour_does_not_count(data):
    # A file system's clock moves in ticks.
    time.sleep(0.05)
    (data / "deep/sub/other.log").touch()
    assert "/a.csv changed" in str(not_yet(data / "deep/*/*.csv"))
    (data / "deep").rename(data / "in")
    assert "/in changed" in str(not_yet(data / "in/*/*.csv"))


def test_a_later_check_goes_by_what_the_one_before_saw(data, monkeypatch):
    os.utime(data / "up/b.tsv", (0, time.time() + 9 * HOUR))
    listing = not_yet(data / "up/*").listing
    monkeypatch.setenv(CLOCK_LEAD_VARIABLE, str(HOUR))
    # As the kubelet does at each mount with fsGroup.
    (data / "up/b.tsv").chmod(0o660)
    assert check(f"{data}/up/*", HOUR, listing)
    (data / "up/{z}").unlink()
    assert "must be quiet" in str(not_yet(data / "up/*", HOUR, listing))


def test_everything_below_a_folder_is_not_just_an_empty_folder(tmp_path):
    (tmp_path / "day").mkdir()
    with pytest.raises(NotYet):
        check(f"{tmp_path}/**/*", 0)
    (tmp_path / "day" / "a.csv").touch()
    assert check(f"{tmp_path}/**/*", 0)["match"].startswith(f"{tmp_path}/day")
