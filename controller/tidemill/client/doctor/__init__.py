"""`tidemill doctor`: checking an installation from the user's side. `checks.py` lists the checks."""
