"""What pruning has left in the cluster because it waits for the store, and how near that is to its limits."""

from tidemill.api.limits import MAX_UNSTORED_BYTES, MAX_UNSTORED_JOBS, MAX_UNSTORED_RUNS


class Unstored:
    def __init__(self) -> None:
        self._runs: dict[str, tuple[int, int]] = {}
        """The number and the bytes of each Workflow's runs, by its UID."""
        self._bytes = 0
        self.jobs = 0

    def room(self, workflow_uid: str) -> int:
        """What the others leave, or else an equal share, so that one busy workflow costs no other its runs."""
        _, own = self._runs.get(workflow_uid, (0, 0))
        return max(MAX_UNSTORED_BYTES - self._bytes + own, MAX_UNSTORED_BYTES // (len(self._runs) + (not own)))

    def record(self, workflow_uid: str, runs: int = 0, size: int = 0) -> None:
        self._bytes += size - self._runs.pop(workflow_uid, (0, 0))[1]
        if runs:
            self._runs[workflow_uid] = runs, size

    def over_its_share(self) -> str | None:
        """The UID of the Workflow that must make room, if all together keep too much."""
        return max(self._runs, key=lambda uid: self._runs[uid][1]) if self._bytes > MAX_UNSTORED_BYTES else None

    def ratio(self) -> float:
        most_runs = max((runs for runs, _ in self._runs.values()), default=0)
        return min(
            1, max(most_runs / MAX_UNSTORED_RUNS, self._bytes / MAX_UNSTORED_BYTES, self.jobs / MAX_UNSTORED_JOBS)
        )
