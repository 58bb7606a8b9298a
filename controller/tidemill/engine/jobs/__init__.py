"""One attempt as a Kubernetes Job: its manifest, following its pod, its verdict, and the retry that may follow."""
