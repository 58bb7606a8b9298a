"""Likely mistakes in a valid Workflow, with a module for each kind. `search.py` looks for them all."""
