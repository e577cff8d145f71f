"""Top-k of a Dask array: the checks at the call, the graph, and the tasks in it."""
