"""The watches that feed the cache: kopf's for Tidemill's five kinds, and plain ones for the rest."""
