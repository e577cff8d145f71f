"""sharded_topk in real processes. A function that takes a `rank` runs in each of them."""
