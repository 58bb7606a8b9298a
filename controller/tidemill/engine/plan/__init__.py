"""A Workflow's spec in the form that runs follow: each task with all that it inherits, in the order of its graph."""
