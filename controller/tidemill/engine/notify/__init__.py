"""Notifications, and the lateness that they report."""
