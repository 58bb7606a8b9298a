"""Validating a Workflow's spec and turning it into a plan, for the operator and for `tidemill lint`."""
