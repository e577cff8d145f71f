"""The calls into src/."""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.pythread cimport PyThread_get_thread_ident
from libc.stdint cimport uint32_t
from libc.string cimport memset
from libcpp cimport bool

from pytopk._core cimport native
from pytopk._core.native cimport DeviceFacts, Layout, Method, Overrides, Problem, Strategy
from pytopk._core.steps cimport MOST_STEPS, Course, Step, compose
from pytopk._core.view cimport HOST_DEVICE, View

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


cdef enum:
    FEW_ITEMS = 512  # are done in about the time that it takes to release the GIL and get it back


cdef struct GpuCourse:
    native.Plan plans[MOST_STEPS]
    int launches
    size_t scratch_bytes  # the temporaries, then what the steps use in turn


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


cdef int describe(Course* course, Call call, Arrays arrays, uintptr_t temporaries) except -1:
    compose(course, call, arrays, temporaries)
    cdef Step* step
    for number in range(course.count):
        step = &course.steps[number]
        native.set_dimensions(
            step.problem,
            Layout(
                step.rank, &step.shape[0], &step.input_strides[0], &step.value_strides[0],
                &step.index_strides[0], &step.length_strides[0], &step.k_strides[0],
            ),
            step.axis,
        )
    return 0


cdef native.CpuPlan plan_for_cpu(Call call, const Problem* problem):
    cdef native.CpuOverrides overrides
    memset(&overrides, 0, sizeof(overrides))
    if call.overrides is not None:
        overrides.fault = <native.Fault><int>call.overrides.fault
        overrides.uses_all_threads = call.overrides.all_cpu_threads
        overrides.counts = <uint32_t*><uintptr_t>call.overrides.counts
    return native.make_cpu_plan(problem[0], call.most_threads or cpu_threads, overrides)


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
    if <double>problem.rows * max(problem.axis.extent, problem.k) <= FEW_ITEMS:
        native.cpu_topk(problem[0], plan, instruction_set, NULL)
        return 0
    with nogil:
        finished = native.cpu_topk(problem[0], plan, instruction_set, &is_interrupted if polls else NULL)
    return 0 if finished else -1  # with the signal handler's exception


cdef int plan_for_gpu(GpuCourse* gpu, Call call, const Course* course, DeviceFacts facts) except -1:
    cdef Overrides overrides
    memset(&overrides, 0, sizeof(overrides))
    if call.overrides is not None:
        forced = call.overrides
        overrides.strategy = <Strategy><int>forced.strategy
        overrides.fault = <native.Fault><int>forced.fault
        overrides.threads = forced.threads
        overrides.split = forced.split
        overrides.samples = forced.samples
        overrides.counts = <native.FallbackCounts*><uintptr_t>forced.counts
    cdef size_t scratch_bytes = 0
    gpu.launches = 0
    for number in range(course.count):
        gpu.plans[number] = native.make_plan(course.steps[number].problem, facts, overrides)
        if gpu.plans[number].strategy == Strategy.Auto:
            raise NotApplicable(f"the forced plan cannot run k={call.k} with results of shape {call.shape}")
        scratch_bytes = max(scratch_bytes, gpu.plans[number].scratch_bytes)
        gpu.launches += gpu.plans[number].launches
    gpu.scratch_bytes = course.temporary_bytes + scratch_bytes
    return 0


cpdef int run(Call call, Arrays arrays, uintptr_t stream, allocator) except -1:
    """Runs a call that is not empty where all its arrays lie. On a GPU it only enqueues the work.

    There, `allocator.scratch(device, size, stream)` returns a View, which is dropped once that is done.
    """
    cdef Course course
    cdef GpuCourse gpu
    cdef int device = arrays.x.device
    cdef View scratch
    cdef uintptr_t address = 0
    describe(&course, call, arrays, 0)
    if device != HOST_DEVICE:
        plan_for_gpu(&gpu, call, &course, native.device_facts(device))
        if gpu.scratch_bytes:
            scratch = allocator.scratch(device, gpu.scratch_bytes, stream)
            address = scratch.address
    elif course.temporary_bytes:
        temporaries = PyBytes_FromStringAndSize(NULL, course.temporary_bytes)
        address = <uintptr_t>PyBytes_AS_STRING(temporaries)
    if course.temporary_bytes:
        describe(&course, call, arrays, address)
        address += course.temporary_bytes

    cdef Problem* problem
    for number in range(course.count):
        problem = &course.steps[number].problem
        if device != HOST_DEVICE:
            with nogil:  # a launch blocks when the GPU's queue is full
                native.launch_on(device, problem[0], gpu.plans[number], <void*>address, <void*>stream)
        else:
            run_on_cpu(call, problem)
    return 0


cdef int describe_unrun(Course* course, Call call, Arrays arrays) except -1:
    """The results are packed unless given."""
    if arrays.values is None:
        results = [View(None, 0, call.shape, None, item, arrays.x.device) for item in call.items]
        arrays = Arrays(arrays.inputs, results)
    return describe(course, call, arrays, 0)


def sampled_positions(Call call, Arrays arrays, int device):
    cdef Course course
    cdef GpuCourse gpu
    describe_unrun(&course, call, arrays)
    plan_for_gpu(&gpu, call, &course, native.device_facts(device))
    return native.sampled_positions(course.steps[0].problem, gpu.plans[0])


def explain(Call call, Arrays arrays, int device, facts=None):
    """The Plan of `run` on `device`, with the strategy of its first step. `facts` stand in for a GPU's."""
    name = device_name(device)
    if call.is_empty:
        return Plan(name, "empty", 0, 0, 0, 0)
    cdef Course course
    describe_unrun(&course, call, arrays)
    if device == HOST_DEVICE:
        cpu = plan_for_cpu(call, &course.steps[0].problem)
        strategy = native.cpu_strategy_name(cpu.strategy).decode()
        return Plan(name, strategy, 0, course.temporary_bytes + cpu.scratch_bytes, cpu.threads, cpu.parts)

    cdef GpuCourse gpu
    cdef DeviceFacts known
    if facts is None:
        known = native.device_facts(device)
    else:
        memset(&known, 0, sizeof(known))
        known.multiprocessors, known.shared_bytes_per_block, known.architecture = facts
    plan_for_gpu(&gpu, call, &course, known)
    strategy = native.strategy_name(gpu.plans[0].strategy).decode()
    return Plan(name, strategy, gpu.launches, gpu.scratch_bytes, gpu.plans[0].threads, gpu.plans[0].split)
