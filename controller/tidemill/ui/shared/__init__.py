"""The UI for a whole team, in the cluster: signing in, and giving each person only what RBAC gives them."""
