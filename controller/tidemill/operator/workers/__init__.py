"""The operator's connections to workers and checkers, and what they have said."""
