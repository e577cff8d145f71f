"""How each device holds a job's arrays and times a call. All times are in µs."""

from functools import partial

import numpy as np
import torch

import pytopk


class CpuBench:
    """NumPy arrays, except for PyTorch's ways. Wall time, on one input."""

    has_numpy = True

    def __init__(self, threads):
        from cpu import contest

        self._contest = contest
        self.name = f"{threads} CPU thread(s)"
        self.title = f"Wall time of a call on {self.name}"
        torch.set_num_threads(threads)
        pytopk.set_num_threads(threads)

    def hold(self, job):
        # In memory from NumPy, which unlike PyTorch asks for huge pages.
        self._x = job.x.numpy().copy()
        self._arguments = job.arguments

    def bind(self, function, takes_numpy):
        if not takes_numpy:
            return partial(function, torch.from_numpy(self._x), **self._arguments)
        arguments = {
            name: each.numpy() if torch.is_tensor(each) else each for name, each in self._arguments.items()
        }
        return partial(function, self._x, **arguments)

    def time(self, call):
        return self._contest.median_time(call)

    def wall_time(self, call, wait):
        return self.time(lambda: wait(call()))

    def time_read(self):
        return self._contest.read_time(self._x.reshape(-1).view(np.uint8))


class GpuBench:
    """PyTorch tensors. GPU time, in a graph that meets several copies of x."""

    has_numpy = False
    MOST_COPIES, MOST_BYTES = 8, 2**25

    def __init__(self):
        import timing

        self._timer = timing.GpuTimer(repeats=5)
        self.wall_time = partial(timing.wall_time, calls=20)
        self.name = self._timer.gpu.name
        self.title = f"GPU time of a call on {self.name}"

    def hold(self, job):
        more = min(self.MOST_COPIES, self.MOST_BYTES // job.x.nbytes) - 1
        self._copies = [job.x, *(job.x.clone() for _ in range(more))]
        self._arguments = job.arguments

    def bind(self, function, takes_numpy):
        return lambda x=self._copies[0]: function(x, **self._arguments)

    def time(self, call):
        return self._timer.time(call, self._copies)

    def time_read(self):
        return self._timer.time_read(self._copies)
