"""Tidemill's version. A test keeps it equal to those in pyproject.toml and the chart."""

VERSION = "0.2.0"
# The one release whose CRDs and Lease carry no version.
FIRST_VERSION = "0.1.0"
# The title of each CRD's schema is this and the version. Every user may read a schema, and few may read a CRD.
SCHEMA_TITLE_PREFIX = "Tidemill "
