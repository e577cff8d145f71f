"""What an array library must supply, and the course of a call in those terms."""

from pytopk._core.engine cimport run
from pytopk._core.view cimport HOST_DEVICE

from contextlib import contextmanager, nullcontext

from pytopk._core.view import BYTE, INT64
from pytopk._cuda import driver, staging, streams
from pytopk._tiles import files

cdef Item DEFAULT_INDEX = INT64
cdef uintptr_t LEAST_FILE_BYTES = files.LEAST_BYTES


cdef bint may_need_tiles(Call call, View x) noexcept:
    """Keeps small calls on the host out of Python."""
    cdef uintptr_t low, high
    low, high = x.bounds()
    return call.method is None and (high - low >= LEAST_FILE_BYTES or call.overrides is not None)


cdef class Adapter:
    """A `stream` is a handle, or None where the caller gave none."""

    library = "numpy"  # the module of its results' type; "dlpack" for minimal arrays on a GPU
    # Whether the library reuses a dropped array's memory only for later work on the array's stream.
    frees_in_stream_order = True

    cpdef View view(self, array, stream):
        """Views an input. Raises TypeError for what cannot be one."""
        raise NotImplementedError

    cpdef View view_integers(self, str name, array, stream):
        """Views an input other than x."""
        return self.view(array, stream)

    cpdef View view_out(self, str name, array, stream):
        """Views a member of `out`. Raises TypeError or ValueError for what cannot be one."""
        raise NotImplementedError

    cpdef Item index_item(self, Item requested):
        return DEFAULT_INDEX if requested is None else requested

    cpdef View empty(self, int device, tuple shape, Item item, uintptr_t stream):
        """Allocates an array, packed in C order, for work on `stream`."""
        raise NotImplementedError

    def scratch(self, device, size, stream):
        return self.empty(device, (size,), BYTE, stream)

    cpdef bint is_ready_for(self, int device) except -1:
        """Whether `empty` acts on this GPU and the library's current stream with no help."""
        return False

    def current_stream(self, device):
        """In any form of the `stream` argument. A reference to it keeps the stream alive."""
        return streams.LEGACY

    def allocating_on(self, device, stream):
        """A context in which `empty` allocates for `stream`. The GPU is already current."""
        return nullcontext()

    cpdef object to_array(self, View result):
        """What the caller gets for a view from `empty`, once the work that fills it is enqueued."""
        return result.owner

    def on_memory(self):
        """The adapter that reads and allocates for this one outside `select`."""
        return self

    def adopt(self, result):
        """Turns a result of that adapter into one of this."""
        return result

    cpdef mark_written(self, tuple out):
        """Tells the library that these arrays have changed."""

    cdef bint is_recording(self) except -1:
        """Whether a tracer is following calls on arrays that have memory."""
        return False

    def trace(self, request):
        """Runs a request that has a traced input. Only its arrays' types have been checked."""
        raise TypeError("x must be a PyTorch tensor, since another argument is one that is being traced")

    cpdef tuple select(self, Call call, Arrays arrays, int device, stream):
        """Runs a checked call on `device`. Returns the results, unless `arrays` had them."""
        cdef View x = arrays.x
        if x.device == HOST_DEVICE:
            if device != HOST_DEVICE and stream is None:
                stream = streams.PER_THREAD
            return self.fill(call, arrays, device, stream or 0)
        if stream is None and not arrays.mixes_libraries and self.is_ready_for(x.device):
            return self.fill(call, arrays, device, x.stream)
        stream = stream or x.stream or streams.LEGACY
        with self.working_on(stream, arrays):
            return self.fill(call, arrays, device, stream)

    @contextmanager
    def working_on(self, stream, Arrays arrays):
        """A context for work on `stream`, after the producers of the arrays on x's GPU."""
        device = arrays.x.device
        views = (*arrays.inputs, *arrays.results, *(arrays.best or ()))
        given = [view for view in views if view and view.device == device]
        in_order = self.frees_in_stream_order and not arrays.mixes_libraries
        with (
            driver.context(device),
            streams.borrowing(given, stream, freed_in_stream_order=in_order),
            self.allocating_on(device, stream),
        ):
            yield

    cdef int allocate_results(self, Call call, Arrays arrays, uintptr_t stream) except -1:
        arrays.values = self.empty(arrays.x.device, call.shape, call.value_item, stream)
        if call.index_item is not None:
            arrays.indices = self.empty(arrays.x.device, call.shape, call.index_item, stream)
        return 0

    cdef tuple fill(self, Call call, Arrays arrays, int device, uintptr_t stream):
        cdef bint allocates = arrays.values is None
        if allocates:
            self.allocate_results(call, arrays, stream)
        if call.is_empty:
            pass
        elif device != arrays.x.device:
            staging.run_on(device, call, arrays, stream)
        elif device == HOST_DEVICE and may_need_tiles(call, arrays.x):
            files.run_on_cpu(call, arrays)
        elif arrays.ks is not None and arrays.ks.device != device:
            run(call, staging.upload_ks(arrays, stream, self), stream, self)
        else:
            run(call, arrays, stream, self)
        if not allocates:
            return None
        if arrays.indices is None:
            return (self.to_array(arrays.values),)
        return self.to_array(arrays.values), self.to_array(arrays.indices)
