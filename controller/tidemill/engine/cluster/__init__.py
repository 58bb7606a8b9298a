"""What a reconciler reads of the cluster (`view`), and what it asks of it (`decision`)."""
