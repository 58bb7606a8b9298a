"""The archive of code, environments and files."""

import io
import os
import tarfile

import pytest

from tidemill.runner import archive
from tidemill.runner.archive import ArchiveError, Reader, pack, read, unpack

TREE = {
    "a/b.txt": b"one",
    "a-b": b"",
    "a.b/grüße": b"x" * 512,
    "large": bytes(range(256)) * 9000,
    f"{'long' * 40}/{'name' * 40}": b"two",
}


@pytest.fixture
def tree(tmp_path):
    root = tmp_path / "tree"
    for name, content in TREE.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    (root / "empty").mkdir()
    (root / "a-b").chmod(0o700)
    return root


def made(*entries):
    """An archive of entries that are each a name, a type and a size, with no content."""
    blocks = []
    for name, kind, size in entries:
        info = tarfile.TarInfo(name)
        info.type, info.size, info.linkname = kind, size, "elsewhere"
        blocks.append(info.tobuf(tarfile.GNU_FORMAT))
    return b"".join(blocks) + bytes(1024)


@pytest.mark.parametrize("step", [313, 512, 2**20])
def test_a_tree_arrives_whole_in_chunks_of_any_size(tree, tmp_path, step):
    data = b"".join(pack(tree))
    unpack((data[at : at + step] for at in range(0, len(data), step)), tmp_path / "copy")
    assert {name: (tmp_path / "copy" / name).read_bytes() for name in TREE} == TREE
    assert (tmp_path / "copy/empty").is_dir()
    assert [name for name in TREE if os.access(tmp_path / "copy" / name, os.X_OK)] == ["a-b"]
    assert b"".join(pack(tmp_path / "copy")) == data


def test_it_is_a_tar_whose_size_and_offsets_are_known(tree):
    packed = pack(tree)
    data = b"".join(packed)
    assert len(data) == packed.size
    with tarfile.open(fileobj=io.BytesIO(data)) as tar:
        assert {each.name: tar.extractfile(each).read() for each in tar if each.isfile()} == TREE
    files = [entry for entry, piece in read([data]) if not piece and not entry.is_folder]
    assert {each.name: data[each.offset : each.offset + each.size] for each in files} == TREE


def test_chosen_names_bring_their_folders(tree):
    assert [entry.name for entry, piece in read(pack(tree, ["a/b.txt"])) if not piece] == ["a", "a/b.txt"]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: path.symlink_to(path.parent.parent), "a/odd is a link"),
        (os.mkfifo, "a/odd is a pipe"),
        (lambda path: path.with_name("new\nline").touch(), "control character"),
    ],
)
def test_only_files_and_folders_are_packed(tree, make, message):
    make(tree / "a/odd")
    with pytest.raises(ArchiveError, match=message):
        pack(tree)


@pytest.mark.parametrize("change", ["grow", "shrink", "link"])
def test_a_file_that_changes_is_refused(tree, change):
    packed, path = pack(tree), tree / "a/b.txt"
    if change == "link":
        path.rename(tree.parent / "moved")
        (tree.parent / "outside").write_bytes(b"out")
        path.symlink_to(tree.parent / "outside")
    else:
        path.write_bytes(b"longer" if change == "grow" else b"s")
    with pytest.raises(ArchiveError, match=r"a/b\.txt changed"):
        list(packed)


FILE, FOLDER = tarfile.REGTYPE, tarfile.DIRTYPE


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (made(("../up", FILE, 0)), "not a plain path"),
        (made(("/root", FILE, 0)), "not a plain path"),
        (made(("link", tarfile.SYMTYPE, 0)), "neither a plain file"),
        (made(("link", tarfile.LNKTYPE, 0)), "neither a plain file"),
        (made(("holes", tarfile.GNUTYPE_SPARSE, 0)), "neither a plain file"),
        (made(("a", FILE, 0), ("a", FILE, 0)), "repeated"),
        (made(("a", FILE, 0), ("a/b", FILE, 0)), "does not follow its folder"),
        (made(("a/b/c", FOLDER, 0)), "does not follow its folder"),
        (made(("a" * 1500, FILE, 0)), "longer than"),
        (made(("a", FILE, 2**40)), "cut short"),
        (made(("a", FILE, 0))[:512], "cut short"),
        (made() + made(("a", FILE, 0)), "after its end"),
        (b"\x1f\x8b" + b"gzip" * 300, "not a plain tar"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_archive_is_refused(tmp_path, data, message):
    with pytest.raises(ArchiveError, match=message):
        unpack([data], tmp_path / "into")
    assert [each.name for each in tmp_path.iterdir()] == ["into"]


def test_a_link_in_the_target_is_not_followed(tree, tmp_path):
    (tmp_path / "into").mkdir()
    (tmp_path / "outside").mkdir()
    (tmp_path / "into/a").symlink_to(tmp_path / "outside")
    with pytest.raises(FileExistsError):
        unpack(pack(tree), tmp_path / "into")
    assert not list((tmp_path / "outside").iterdir())


def test_entries_are_counted(tree, monkeypatch):
    data = b"".join(pack(tree))
    monkeypatch.setattr(archive, "MAX_ENTRIES", 3)
    for too_many in (lambda: pack(tree), lambda: Reader().feed(data)):
        with pytest.raises(ArchiveError, match="more than 3 files"):
            too_many()
