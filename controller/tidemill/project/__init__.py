"""A user's project: its files, the workflows that they define, and deploying both."""
