"""Manifests as files: loading them as kubectl does, linting them, and writing them as YAML."""
