"""Templates in scripts and command lines, where a value must stay text and never become shell code."""
