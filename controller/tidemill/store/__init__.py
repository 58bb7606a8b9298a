"""The store: runs, their revisions and their logs, in a folder or a bucket."""
