"""The same with a real S3 server as the store, where the server also has to win its Lease back."""

from tests.e2e.test_copying import test_logs_and_runs_outlast_a_kill_a_rotation_and_deletions

STORE = "s3"
__all__ = ["test_logs_and_runs_outlast_a_kill_a_rotation_and_deletions"]
