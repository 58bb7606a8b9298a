"""Copying runs and their logs into the store. All of it follows from what the cluster and the store hold."""
