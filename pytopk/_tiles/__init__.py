"""Calls on host arrays that run a tile at a time: on mapped files, and on their way to a GPU."""
