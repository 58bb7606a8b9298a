"""One attempt as a Kubernetes Job: its manifest, following its pod, and its verdict."""
