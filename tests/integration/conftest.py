import pytest

from dev import shell
from dev.tools import require


@pytest.fixture(params=["helm-3", "helm"], ids=["helm3", "helm4"])
def each_helm(request, tmp_path_factory, monkeypatch):
    """Makes `helm` stand for each major version in turn."""
    require(request.param, "kubectl")
    programs = tmp_path_factory.mktemp("programs")
    (programs / "helm").symlink_to(shell.PROGRAMS / request.param)
    (programs / "kubectl").symlink_to(shell.PROGRAMS / "kubectl")
    monkeypatch.setattr(shell, "PROGRAMS", programs)
