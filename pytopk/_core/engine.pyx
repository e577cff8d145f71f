"""The calls into src/."""

from cpython.pythread cimport PyThread_get_thread_ident
from libc.string cimport memset
from libcpp cimport bool

from pytopk._core cimport native
from pytopk._core.native cimport DeviceFacts, Layout, Method, Overrides, Problem, Strategy
from pytopk._core.view cimport HOST_DEVICE

import os
import threading

from pytopk._core.results import Plan
from pytopk._core.view import device_name


cdef extern from *:
    """
    // By this, threadpoolctl tells the module from others of its name.
    extern "C" __attribute__((visibility("default"))) void pytopk_engine() {}
    """
    const char* PYTOPK_VERSION
    int run_signal_handlers "PyErr_CheckSignals"() noexcept  # leaves their exception set


VERSION = PYTOPK_VERSION.decode()
BUILD = native.describe_build().decode()
INSTRUCTION_SETS = tuple([name.decode() for name in <list>native.instruction_sets()])

cdef int best_instruction_set = len(INSTRUCTION_SETS) - 1
cdef int cpu_threads = 1
cdef unsigned long main_thread = threading.main_thread().ident


def _become_main_thread():
    global main_thread
    main_thread = PyThread_get_thread_ident()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_become_main_thread)


class NotApplicable(ValueError):
    """The forced strategy or launch shape cannot run this problem."""


def get_cpu_threads():
    return cpu_threads


def set_cpu_threads(int count):
    global cpu_threads
    cpu_threads = count


def gpu_count():
    return native.device_count()


def require_gpu(int ordinal):
    native.require_device(ordinal)


def describe_gpu(int ordinal):
    return native.describe_device(ordinal).decode()


cdef int describe(Problem* problem, Call call, View x, View values, View indices) except -1:
    memset(problem, 0, sizeof(Problem))
    problem.input = <const char*>x.address
    problem.values = <char*>values.address
    problem.indices = <char*>indices.address
    problem.type = x.item.type
    problem.ordering = call.ordering
    problem.sorted = call.sorted
    problem.index_size = call.index_item.type.size
    problem.k = call.k
    cdef Layout layout = Layout(
        x.rank, &x.extents[0], &x.byte_strides[0], &values.byte_strides[0], &indices.byte_strides[0],
        NULL, NULL,
    )
    native.set_dimensions(problem[0], layout, call.axis)
    return 0


cdef native.CpuPlan plan_for_cpu(Call call, const Problem* problem):
    cdef native.CpuOverrides overrides = native.CpuOverrides(<native.Fault>0, False)
    if call.overrides is not None:
        overrides.fault = <native.Fault><int>call.overrides.fault
        overrides.uses_all_threads = call.overrides.all_cpu_threads
    return native.make_cpu_plan(problem[0], cpu_threads, overrides)


cdef bool is_interrupted() noexcept nogil:
    with gil:
        return run_signal_handlers() != 0


cdef int run_on_cpu(Call call, const Problem* problem) except -1:
    cdef Method method
    if call.method is not None:
        method = Method.Heap if call.method == "heap" else Method.PartialSort
        with nogil:
            native.reference_topk(problem[0], method)
        return 0
    cdef native.CpuPlan plan = plan_for_cpu(call, problem)
    cdef int instruction_set = best_instruction_set
    if call.overrides is not None:
        instruction_set = call.overrides.instruction_set
    # Only the main thread handles signals. Any other would be killed if it took the GIL while Python exits.
    cdef bint polls = <unsigned long>PyThread_get_thread_ident() == main_thread
    cdef bool finished
    with nogil:
        finished = native.cpu_topk(problem[0], plan, instruction_set, &is_interrupted if polls else NULL)
    return 0 if finished else -1  # with the signal handler's exception


cdef int plan_for_gpu(native.Plan* plan, Call call, const Problem* problem, DeviceFacts facts) except -1:
    cdef Overrides overrides
    memset(&overrides, 0, sizeof(overrides))
    if call.overrides is not None:
        forced = call.overrides
        overrides = Overrides(
            <Strategy><int>forced.strategy, <native.Fault><int>forced.fault, forced.threads, forced.split,
            forced.groups, forced.run_threads, forced.samples,
            <native.FallbackCounts*><uintptr_t>forced.counts,
        )
    plan[0] = native.make_plan(problem[0], facts, overrides)
    if plan.strategy == Strategy.Auto:
        raise NotApplicable(f"the forced plan cannot select k={call.k} with results of shape {call.shape}")
    return 0


cpdef int run(Call call, View x, View values, View indices, uintptr_t stream, allocate_scratch) except -1:
    """Runs a call that is not empty where its three arrays lie. On a GPU it only enqueues the work.

    `allocate_scratch(device, size, stream)` returns a View, which is dropped as soon as the work is enqueued.
    """
    cdef Problem problem
    describe(&problem, call, x, values, indices)
    if x.device == HOST_DEVICE:
        return run_on_cpu(call, &problem)

    cdef native.Plan plan
    cdef View scratch
    cdef uintptr_t scratch_address = 0
    plan_for_gpu(&plan, call, &problem, native.device_facts(x.device))
    if plan.scratch_bytes:
        scratch = allocate_scratch(x.device, plan.scratch_bytes, stream)
        scratch_address = scratch.address
    with nogil:  # a launch blocks when the GPU's queue is full
        native.launch_on(x.device, problem, plan, <void*>scratch_address, <void*>stream)
    return 0


cdef int describe_unrun(Problem* problem, Call call, View x, View values, View indices) except -1:
    """The results are packed unless given."""
    if values is None:
        values = View(None, 0, call.shape, None, x.item, x.device)
        indices = View(None, 0, call.shape, None, call.index_item, x.device)
    return describe(problem, call, x, values, indices)


def sampled_positions(Call call, View x, int device):
    cdef Problem problem
    cdef native.Plan plan
    describe_unrun(&problem, call, x, None, None)
    plan_for_gpu(&plan, call, &problem, native.device_facts(device))
    return native.sampled_positions(problem, plan)


def explain(Call call, View x, int device, View values=None, View indices=None, facts=None):
    """The Plan of `run` on `device`. `facts` stand in for a GPU's."""
    name = device_name(device)
    if call.is_empty:
        return Plan(name, "empty", 0, 0, 0, 0)
    cdef Problem problem
    describe_unrun(&problem, call, x, values, indices)
    if device == HOST_DEVICE:
        cpu_plan = plan_for_cpu(call, &problem)
        strategy = native.cpu_strategy_name(cpu_plan.strategy).decode()
        return Plan(name, strategy, 0, cpu_plan.scratch_bytes, cpu_plan.threads, cpu_plan.parts)

    cdef native.Plan plan
    cdef DeviceFacts gpu
    if facts is None:
        gpu = native.device_facts(device)
    else:
        memset(&gpu, 0, sizeof(gpu))
        gpu.multiprocessors, gpu.shared_bytes_per_block, gpu.architecture = facts
    plan_for_gpu(&plan, call, &problem, gpu)
    strategy = native.strategy_name(plan.strategy).decode()
    return Plan(name, strategy, plan.launches, plan.scratch_bytes, plan.threads, plan.split)
