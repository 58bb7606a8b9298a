"""What runs in task pods. It travels in the Job as source, so it needs only the standard library of Python 3.6."""
