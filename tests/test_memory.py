"""Temporary memory on the CPU, and running out of it."""

import sys

import numpy as np
import pytest
from support.data import make
from support.devices import CPU
from support.oracle import assert_same
from support.process import run_python

import pytopk

WITH_A_TENTH_FREE = """
import resource
import numpy as np
import pytopk

x = np.zeros((1024, 2**18), np.float32)
pytopk.topk(x[:1], 2048)
with open("/proc/self/statm") as sizes:
    limit = int(sizes.read().split()[0]) * resource.getpagesize() + x.nbytes // 10
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
assert (pytopk.topk(x, 2048).indices == np.arange(2048)).all()
assert pytopk.kthvalue(x, 2**27, None).indices == 2**27 - 1
print(pytopk.topk(x.reshape(-1)[::2], 3).indices)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="limits the address space in Linux's way")
def test_a_tenth_of_the_input_is_room_enough():
    assert run_python("-c", WITH_A_TENTH_FREE).strip() == "[0 1 2]"


def test_out_of_memory_leaves_the_library_usable():
    with pytest.raises(MemoryError):
        pytopk.topk(np.broadcast_to(np.float32(0), 2**50), 2**50)
    CPU.check(make((3, 100)), 5)


@pytest.mark.parametrize(
    "shape", [(2048, 2100), (30, 150_000), (150_000, 30), (2, 2_200_000), (130, 200, 170)]
)
def test_a_large_transposed_array_is_flattened_in_little_memory(shape):
    tied, seldom_tied = (make(shape, "int32") >> 26).T, (make(shape, "int32", "random_bits") >> 12).T
    for x, k, order in [(tied, 7, {}), (tied, 300, {"largest": False, "by": "abs"}), (seldom_tied, 3000, {})]:
        assert_same(pytopk.topk(x, k, None, **order), pytopk.reference.topk(x, k, None, **order))
        assert pytopk.explain(x, k, None).scratch_bytes < x.nbytes / 20 + 2**20 * pytopk.get_num_threads()
