"""Random cases by the hundred thousand. `python tests/soak --help` says how to run them."""
