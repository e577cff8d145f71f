"""Top-k of data that is never in one array. All of it rests on the step in merging.py."""
