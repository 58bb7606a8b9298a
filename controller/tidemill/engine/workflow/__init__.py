"""The Workflow reconciler: readiness, the runs that ticks and dataset events ask for, and pruning."""
