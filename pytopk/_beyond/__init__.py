"""Top-k of data that is never in one array."""
