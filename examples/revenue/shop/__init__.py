"""Plain Python, which knows nothing of Tidemill."""
