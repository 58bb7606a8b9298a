// The members of `Reason` in api/reasons.py that the pages branch on.

export const Reason = {
  APPROVAL: "Approval",
  CANCELLED: "Cancelled",
  INVALID: "Invalid",
  MAX_ACTIVE_RUNS: "MaxActiveRuns",
  SUSPENDED: "Suspended",
  TASK_FAILED: "TaskFailed",
  WAITING_FOR_DATASETS: "WaitingForDatasets",
};
