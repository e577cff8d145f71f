"""The number of CPU threads; forks; and Ctrl-C."""

import os

import numpy as np
import pytest
import threadpoolctl
from support.devices import using_threads
from support.process import run_python

import pytopk

needs_linux = pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="uses Linux's process calls")


@needs_linux
def test_the_default_is_the_cores_that_the_process_may_use():
    pin = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
    assert run_python("-c", f"{pin}; import pytopk; print(pytopk.get_num_threads())").strip() == "1"
    assert pytopk.get_num_threads() == len(os.sched_getaffinity(0))


@pytest.mark.parametrize(
    ("n", "error"),
    [(n, ValueError) for n in (0, -1, 10**30)] + [(n, TypeError) for n in (2.0, True, np.array([2]))],
)
def test_a_bad_number_changes_nothing(n, error):
    with using_threads(np.int64(3)):
        with pytest.raises(error, match=str(n)):
            pytopk.set_num_threads(n)
        assert pytopk.get_num_threads() == 3


@pytest.mark.parametrize("user_api", [None, "pytopk"])
def test_threadpoolctl_limits_and_restores(user_api):
    x = np.broadcast_to(np.float32(0), (64, 10**6))
    with using_threads(5):
        with threadpoolctl.threadpool_limits(2, user_api):
            assert pytopk.get_num_threads() == pytopk.explain(x, 10).threads == 2
        assert pytopk.get_num_threads() == 5


@pytest.mark.parametrize("limit", [0, -1, 5000])
def test_threadpoolctl_may_pass_any_limit(limit):
    with threadpoolctl.threadpool_limits(limit, "pytopk"):
        assert 1 <= pytopk.get_num_threads() <= 4096


EXIT_DURING_A_CALL = """
import threading, time, numpy as np, pytopk

class SlowToDie:
    def __del__(self, sleep=time.sleep):
        sleep(0.4)

last_object = SlowToDie()
x = np.broadcast_to(np.float32(0), 2**45)
threading.Thread(target=pytopk.topk, args=(x, 3), daemon=True).start()
time.sleep(0.05)
print("exiting")
"""


def test_python_exits_cleanly_during_a_daemon_threads_call():
    assert run_python("-c", EXIT_DURING_A_CALL).strip() == "exiting"


IN_A_FORKED_CHILD = """
import os, numpy as np, pytopk
pytopk.set_num_threads(4)
x = np.arange(2**23, dtype=np.int32)
assert pytopk.explain(x, 2).threads > 1
pytopk.topk(x, 2)
if os.fork() == 0:
    print(pytopk.topk(x, 2).indices, flush=True)
    os._exit(0)
os.wait()
"""


@needs_linux
def test_a_forked_child_uses_threads_too():
    assert run_python("-c", IN_A_FORKED_CHILD).strip() == "[8388607 8388606]"


# Each call would take hours.
INTERRUPTED = """
import signal, numpy as np, pytopk
signal.signal(signal.SIGALRM, signal.default_int_handler)
x = np.broadcast_to(np.zeros(64, np.float32), (2**40, 64))
for threads in (1, 3):
    pytopk.set_num_threads(threads)
    for view, axis in [(x, 0), (x, None), (x.T[::4], 1)]:
        signal.setitimer(signal.ITIMER_REAL, 0.02)
        try:
            pytopk.topk(view, 3, axis)
        except KeyboardInterrupt:
            print(pytopk.explain(view, 3, axis).strategy)
print(pytopk.topk([1, 3, 2], 1).indices)
"""

INTERRUPTED_FAMILY = """
import signal, numpy as np, pytopk
signal.signal(signal.SIGALRM, signal.default_int_handler)
x = np.broadcast_to(np.float32(0), (2**18, 2**22))
calls = [
    lambda: pytopk.kthvalue(x, 2**20),
    lambda: pytopk.kthvalue(x, 2**38, None),
    lambda: pytopk.kthvalue(x[:, :30_000], np.broadcast_to(9000, len(x))),
    lambda: pytopk.topk(x, 3, lengths=np.broadcast_to(2**21, len(x))),
    lambda: pytopk.segmented_topk(x.reshape(-1), np.array([0, 5, x.size]), 3),
]
for threads in (1, 3):
    pytopk.set_num_threads(threads)
    for call in calls:
        signal.setitimer(signal.ITIMER_REAL, 0.02)
        try:
            call()
        except KeyboardInterrupt:
            print("stopped")
"""


@needs_linux
def test_ctrl_c_stops_every_strategy():
    printed = run_python("-c", INTERRUPTED).split()
    assert printed == ["columns", "rows", "rows", "columns", "parts", "rows", "[1]"]


@needs_linux
def test_ctrl_c_stops_the_rest_of_the_family():
    assert run_python("-c", INTERRUPTED_FAMILY).split() == ["stopped"] * 10
