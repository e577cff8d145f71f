"""Calls inside XLA programs, and under JAX's transformations."""
