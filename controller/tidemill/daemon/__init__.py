"""What the operator and the server share as programs that run for good."""
