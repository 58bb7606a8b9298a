"""The Backfill reconciler: runs for a range of past intervals."""
