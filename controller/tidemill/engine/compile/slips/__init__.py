"""Well-known mistakes that a valid workflow can hold, one module for each kind. `warnings.py` looks for them."""
