"""What XLA calls when a program reaches one of pytopk's steps."""

from cpython.pycapsule cimport PyCapsule_New
from libc.stdint cimport int64_t, uintptr_t

from pytopk._core.call cimport Arrays, Call
from pytopk._core.engine cimport run
from pytopk._core.view cimport HOST_DEVICE, Item, View

from pytopk._core.view import BYTE
from pytopk._cuda import driver, memory, staging, streams


cdef extern from "xla_ffi.h" namespace "pytopk::xla" nogil:
    cdef struct Buffer:
        void* data
        int64_t rank
        int64_t* extents

    cdef struct Buffers:
        int64_t count
        Buffer** items

    cdef struct Text:
        const char* start
        size_t length

    cdef struct Attributes:
        Text** items

    cdef struct Frame:
        Buffers inputs
        Buffers outputs
        Attributes attributes

    bint answer_if_asked(Frame* frame)
    void* error(Frame* frame, const char* message)
    void* get_stream(Frame* frame, uintptr_t* stream)


cdef dict steps = {}  # by their description, so that no other process can take one for another


def add_step(step, items):
    """Returns the one attribute of its custom call. `items` has the type of each input, or None."""
    entry = step.call, step.home, step.target, step.batch_rank, tuple(items)
    steps[repr(entry).encode()] = entry
    return repr(entry)


cdef class Reserve:
    """Scratch that XLA has set aside."""

    cdef View view

    def scratch(self, device, size, stream):
        # The program may run on another kind of device than it was traced for.
        fits = self.view is not None and size <= self.view.count_items()
        return self.view if fits else memory.scratch(device, size, stream)


cdef View view_buffer(const Buffer* buffer, Item item, int device):
    cdef View view = View.__new__(View)
    view.address, view.item, view.device = <uintptr_t>buffer.data, item, device
    view.set_rank(buffer.rank)
    for d in range(view.rank):
        view.extents[d] = buffer.extents[d]
    view.set_packed_strides()
    return view


cdef View broadcast(View view, View result, int batch_rank):
    """Repeats an operand along the dimensions in which vmap does not map it."""
    for d in range(batch_rank):
        if view.extents[d] == 1:
            view.extents[d], view.byte_strides[d] = result.extents[d], 0
    return view


cdef int run_step(Frame* frame, bint on_gpu, uintptr_t stream) except -1:
    cdef Call call
    cdef int home, target, batch_rank
    cdef tuple items
    cdef Text* description = frame.attributes.items[0]
    step = steps.get(description.start[:description.length])
    if step is None:
        raise RuntimeError("a program that calls pytopk runs only in the process that traced it")
    call, home, target, batch_rank, items = step
    if call.is_empty:
        return 0

    cdef Buffer** outputs = frame.outputs.items
    cdef int device = driver.device_at(<uintptr_t>outputs[0].data) if on_gpu else HOST_DEVICE
    cdef View values = view_buffer(outputs[0], call.value_item, device)
    cdef int given = 0
    cdef Arrays arrays = Arrays.__new__(Arrays)
    cdef list views = [None] * len(items)
    for number, item in enumerate(items):
        if item is not None:
            view = view_buffer(frame.inputs.items[given], item, device)
            views[number] = broadcast(view, values, batch_rank)
            given += 1
    arrays.x, arrays.lengths, arrays.ks, arrays.ids = views
    arrays.values = values
    if call.index_item is not None:
        arrays.indices = view_buffer(outputs[1], call.index_item, device)

    cdef Reserve reserve = Reserve.__new__(Reserve)
    if target == home or target == device:
        if frame.outputs.count > 1 + (call.index_item is not None):
            reserve.view = view_buffer(outputs[frame.outputs.count - 1], BYTE, device)
        return run(call, arrays, stream, reserve)
    staging.run_on(target, call, arrays, stream if on_gpu else streams.PER_THREAD)
    return 0


cdef void* execute(Frame* frame, bint on_gpu, uintptr_t stream) noexcept with gil:
    try:
        run_step(frame, on_gpu, stream)
    except BaseException as raised:
        return error(frame, f"{type(raised).__name__}: {raised}".encode())
    return NULL


cdef void* handle_cpu(Frame* frame) noexcept nogil:
    return NULL if answer_if_asked(frame) else execute(frame, False, 0)


cdef void* handle_gpu(Frame* frame) noexcept nogil:
    if answer_if_asked(frame):
        return NULL
    cdef uintptr_t stream
    cdef void* failure = get_stream(frame, &stream)
    return failure if failure != NULL else execute(frame, True, stream)


HANDLERS = {
    "cpu": PyCapsule_New(<void*>handle_cpu, NULL, NULL),
    "CUDA": PyCapsule_New(<void*>handle_gpu, NULL, NULL),
}
