"""Images with no registry: stand-ins made from Debian's packages, and the real Dockerfile built over one."""

import hashlib
import json
import platform
import shutil
import tarfile
from collections.abc import Collection
from pathlib import Path
from tempfile import TemporaryDirectory

from dev.cluster import BUSYBOX_IMAGE, PYTHON_IMAGE
from dev.native.config import PAUSE_IMAGE
from dev.shell import CACHE, attempt, run, say

STORE = CACHE / "images"
PYTHON_PACKAGES = "python3,python3-venv,python-is-python3,ca-certificates,tzdata,libstdc++6,netbase"
RECIPE = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()  # stand-ins are made again when this file changes
CA_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"
BUILDAH = ("buildah", "--root", STORE / "storage", "--runroot", STORE / "run")


def stand_ins() -> list[str]:
    """Make the images that pods and the Dockerfile expect to pull, once, and return their names."""
    recipes = {
        PAUSE_IMAGE: (_busybox_root, ["sh", "-c", "trap 'exit 0' TERM INT; sleep 2147483647 & wait"]),
        BUSYBOX_IMAGE: (_busybox_root, ["sh"]),
        PYTHON_IMAGE: (_python_root, ["python3"]),
    }
    for name, (make_root, command) in recipes.items():
        if RECIPE not in attempt(*BUILDAH, "inspect", "--type=image", name).stdout:
            say(f"Making a stand-in for {name}")
            with TemporaryDirectory() as folder:
                _commit(name, make_root(Path(folder)), command)
    return list(recipes)


def build(name: str, sources: Path) -> None:
    # With the host's certificates, pip reaches the package index wherever the host does.
    options = ("--isolation=chroot", "--pull-never", "--layers", f"--volume={CA_BUNDLE}:{CA_BUNDLE}:ro")
    run(*BUILDAH, "build", *options, "--tag", name, sources)


def export(name: str, archive: Path, without: Collection[str]) -> None:
    """Write an OCI archive, less the blobs with the given digests, so that a new top layer loads in a moment."""
    layout = STORE / "layout"
    (layout / "index.json").unlink(missing_ok=True)
    run(*BUILDAH, "push", "--disable-compression", name, f"oci:{layout}:{name}")
    [entry] = json.loads((layout / "index.json").read_text())["manifests"]
    manifest = json.loads((layout / _blob(entry["digest"])).read_text())
    digests = {part["digest"] for part in (entry, manifest["config"], *manifest["layers"])}
    with tarfile.open(archive, "w") as tar:
        for member in ("oci-layout", "index.json", *map(_blob, digests.difference(without))):
            tar.add(layout / member, member)


def _blob(digest: str) -> str:
    return f"blobs/{digest.replace(':', '/')}"


def _commit(name: str, root: Path, command: list[str]) -> None:
    container = run(*BUILDAH, "from", "scratch").strip()
    run(*BUILDAH, "add", container, root, "/")
    path = "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
    run(*BUILDAH, "config", "--cmd", json.dumps(command), "--env", path, "--env", "LANG=C.UTF-8", container)
    run(*BUILDAH, "config", "--label", f"recipe={RECIPE}", container)
    run(*BUILDAH, "commit", "--rm", container, name)


def _busybox_root(folder: Path) -> Path:
    for name in ("bin", "etc", "tmp"):
        (folder / name).mkdir()
    (folder / "tmp").chmod(0o1777)
    shutil.copy("/bin/busybox", folder / "bin")
    for applet in set(run("/bin/busybox", "--list").split()) - {"busybox"}:
        (folder / "bin" / applet).symlink_to("busybox")
    return folder


def _python_root(folder: Path) -> Path:
    """The host's own release, from the host's own mirrors: its Python may be another version than the tag says."""
    release = platform.freedesktop_os_release()
    sources = Path(f"/etc/apt/sources.list.d/{release['ID']}.sources")
    archive = folder / "root.tar"
    run(
        *("mmdebstrap", "--variant=essential", f"--include={PYTHON_PACKAGES}"),
        *("--dpkgopt=path-exclude=/usr/share/doc/*", "--dpkgopt=path-exclude=/usr/share/locale/*"),
        *(release["VERSION_CODENAME"], archive, sources if sources.exists() else "/etc/apt/sources.list"),
    )
    return archive
