"""The worker program, as process 1 of its own namespaces."""

import shutil

import pytest

from dev.tools import has_busybox
from dev.worker import LocalWorker

SHELLS = [*filter(shutil.which, ["dash", "bash"]), *(["busybox"] if has_busybox() else [])]


@pytest.fixture
def start_worker(tmp_path_factory):
    workers = []

    def start(shell=SHELLS[0], greeted=True, **options):
        workers.append(LocalWorker(tmp_path_factory.mktemp("worker"), shell, **options))
        if greeted:
            workers[-1].hello()
        return workers[-1]

    yield start
    for worker in workers:
        worker.close()


@pytest.fixture(params=SHELLS)
def shell(request):
    return request.param


@pytest.fixture
def worker(start_worker, shell):
    return start_worker(shell)
