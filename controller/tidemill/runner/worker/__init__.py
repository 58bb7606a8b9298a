"""The program of a worker: shell scripts, and the Python process that its Python tasks fork from."""
