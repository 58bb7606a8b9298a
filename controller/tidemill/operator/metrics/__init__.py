"""What `/metrics` serves."""
