"""One pass over an object: ask the engine, store the status, then carry out the actions."""
