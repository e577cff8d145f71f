"""Processes that form a torch.distributed group on loopback, and run what the tests send them."""

import datetime
import multiprocessing
import os

import pytest

from support import libraries

TIMEOUT_S = 60


class Rank:
    """What a function that runs in a process gets first."""

    def __init__(self, number, library):
        self.number, self.library = number, libraries.load(library)
        self.torch = self.library.module
        self.dist = self.torch.distributed


def _serve(pipe, number, size, backend, library, store):
    os.environ.update(GLOO_SOCKET_IFNAME="lo", NCCL_SOCKET_IFNAME="lo")
    rank = Rank(number, library)
    rank.torch.set_num_threads(1)
    timeout = datetime.timedelta(seconds=TIMEOUT_S)
    rank.dist.init_process_group(backend, store.as_uri(), timeout, size, number)
    for function, arguments, options in iter(pipe.recv, None):
        try:
            pipe.send(function(rank, *arguments, **options))
        except Exception as error:
            pipe.send(error)
    rank.dist.destroy_process_group()


class World:
    def __init__(self, size, backend, library, store):
        self.size, self._pipes, self._processes = size, [], []
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["torch", "pytest", "ml_dtypes"])  # imported once for all ranks
        for number in range(size):
            near, far = context.Pipe()
            process = context.Process(target=_serve, args=(far, number, size, backend, library, store))
            process.start()
            far.close()
            self._pipes.append(near)
            self._processes.append(process)

    def attempt(self, function, *arguments, **options):
        """What `function(rank, ...)` returns or raises on each rank. A hang ends the processes."""
        for pipe in self._pipes:
            pipe.send((function, arguments, options))
        for number, pipe in enumerate(self._pipes):
            if not pipe.poll(TIMEOUT_S):
                for process in self._processes:
                    process.kill()
                pytest.fail(f"rank {number} hangs")
        return [pipe.recv() for pipe in self._pipes]

    def run(self, function, *arguments, **options):
        outcomes = self.attempt(function, *arguments, **options)
        for outcome in outcomes:
            if isinstance(outcome, Exception):
                raise outcome
        return outcomes

    def close(self):
        for pipe, process in zip(self._pipes, self._processes, strict=True):
            if process.is_alive():
                pipe.send(None)
        for process in self._processes:
            process.join(TIMEOUT_S)
            process.kill()
