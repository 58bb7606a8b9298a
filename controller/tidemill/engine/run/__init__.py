"""The WorkflowRun reconciler: starting a run, requests, its tasks, and its result."""
