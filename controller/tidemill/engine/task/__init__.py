"""The task state machine (`state`), and one handler for each kind of task (`handlers`), such as `sensors`."""
