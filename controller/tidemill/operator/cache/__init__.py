"""What the operator knows of the cluster, and which objects need another pass when that changes."""
