"""The shared checker: one pod that checks the conditions of many sensors."""
