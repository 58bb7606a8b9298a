"""The Dataset reconciler: the log of a Dataset's events, and each consumer's cursor in it."""
