"""The same with a real S3 server as the store, where the server also has to win its Lease back."""

from tests.e2e import test_copying

STORE = "s3"


def test_logs_and_runs_outlast_a_kill_a_rotation_and_deletions(ns, server, monkeypatch):
    test_copying.test_logs_and_runs_outlast_a_kill_a_rotation_and_deletions(ns, server, monkeypatch)
