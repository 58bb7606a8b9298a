"""Attempts that share Jobs. `executor.py` grants them, and `worker.py` follows one worker."""
