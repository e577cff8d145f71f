"""The course of every call: view its arrays, check its arguments, and hand it to its adapter."""

cimport cython
from cpython.object cimport PyObject, PyTypeObject

from pytopk._core.call cimport KTHVALUE, SEGMENTED_TOPK, TOPK, TOPK_GRAD, TOPK_MASK
from pytopk._core.options cimport parse_axis, parse_flag, parse_index_dtype, parse_ordering
from pytopk._core.out cimport check_out
from pytopk._core.rules cimport check_integers, fit_call, item_for_ids, parse_count
from pytopk._core.view cimport HOST_DEVICE, NO_MEMORY_ADDRESS, Item

import numpy as np

from pytopk._adapters import ADAPTERS_BY_TYPE, find_adapter, is_dask_array
from pytopk._adapters.foreign_arrays import FOREIGN, is_producer
from pytopk._core import engine
from pytopk._core.call import FUNCTIONS
from pytopk._core.results import TopK
from pytopk._core.view import INT32, INT64, ITEM_ADVICE, device_name
from pytopk._cuda import staging
from pytopk._cuda.streams import parse_stream
from pytopk._devices import choose_device
from pytopk._tiles import files


cdef extern from "Python.h":
    ctypedef struct TupleType "PyTypeObject":
        object (*tp_new)(PyTypeObject* subtype, object arguments, PyObject* keywords)

    TupleType PyTuple_Type


cdef dict adapters_by_type = ADAPTERS_BY_TYPE
cdef type result_type = TopK
cdef object current_overrides = None


def swap_overrides(overrides):
    """Sets the overrides that later calls carry, and returns the previous ones."""
    global current_overrides
    previous, current_overrides = current_overrides, overrides
    return previous


def open_call(k, largest, nan, by):
    """A call that has only its k and its order, for `Call.merging`."""
    cdef Call call = Call.__new__(Call)
    call.k, call.ordering = parse_count("k", k), parse_ordering(largest, nan, by)
    call.overrides = current_overrides
    return call


cpdef Adapter adapter_of(array):
    adapter = adapters_by_type.get(type(array))
    return <Adapter>(find_adapter(array) if adapter is None else adapter)


cpdef str renamed(str name, error):
    """Adapters call every array x."""
    return f"{name} {str(error).removeprefix('x ')}"


cdef bint is_empty_list(value) except -1:
    return isinstance(value, (list, tuple)) and (not value or is_empty_list(value[0]))


cdef bint may_be_array(k) except -1:
    return type(k) is not int and (hasattr(k, "ndim") or hasattr(k, "__len__") or is_producer(k))


cdef bint is_layout(View view) noexcept:
    return view is not None and view.address == NO_MEMORY_ADDRESS


cdef Request new_request(Function function, x, k, axis, largest, nan, by, device, stream):
    cdef Request request = Request.__new__(Request)
    request.function, request.x, request.k, request.axis = function, x, k, axis
    request.largest, request.sorted, request.nan, request.by = largest, True, nan, by
    request.keepdims, request.device, request.stream = False, device, stream
    return request


cdef object pack(tuple results):
    """What the caller gets."""
    if len(results) == 1:
        return results[0]
    # A named tuple's own constructor is written in Python.
    return PyTuple_Type.tp_new(<PyTypeObject*>result_type, (results,), NULL)


@cython.final
@cython.freelist(4)
@cython.no_gc
cdef class Request:
    """A call's arguments as given. Offsets go in `lengths`; topk_grad's n and indices in `k` and `ids`."""

    def __init__(
        self, name, x, k, axis=-1, largest=True, sorted=True, nan="largest", by=None, lengths=None, ids=None,
        keepdims=False, index_dtype=None, out=None, device=None, stream=None,
    ):
        self.function = <Function><int>FUNCTIONS.index(name)
        self.x, self.k, self.axis, self.lengths, self.ids = x, k, axis, lengths, ids
        self.largest, self.sorted, self.nan, self.by, self.keepdims = largest, sorted, nan, by, keepdims
        self.index_dtype, self.out, self.device, self.stream = index_dtype, out, device, stream

    @property
    def name(self):
        return FUNCTIONS[<int>self.function]

    cdef View view_integers(self, str name, array):
        cdef Adapter owner
        cdef View view
        if isinstance(array, (list, tuple)) and is_empty_list(array):
            array = np.array(array, np.int64)  # NumPy would make it floats
        try:
            owner = adapter_of(array)
            if self.adapter.places_inputs:
                owner = self.adapter
            elif owner.places_inputs:
                if owner.view(array, None).traced:
                    raise TypeError("is a JAX tracer, so x must be a JAX array")
                owner = FOREIGN  # which finds its memory
            view = owner.view_integers(name, array, self.stream_handle)
        except TypeError as error:
            raise TypeError(renamed(name, error).replace(ITEM_ADVICE, "it must hold integers")) from None
        check_integers(name, view.item)
        self.traced |= view.traced
        if name == "k" and (view.device == HOST_DEVICE or view.rank == 0):
            return view
        self.arrays.mixes_libraries |= owner is not self.adapter
        cdef int home = self.arrays.x.device
        if view.device != home and not self.adapter.places_inputs:
            raise ValueError(f"{name} is on {device_name(view.device)}, but must be on {device_name(home)}")
        return view

    cdef View view_out(self, str name, array):
        try:
            return self.adapter.view_out(name, array, self.stream_handle)
        except TypeError as error:
            raise ValueError(renamed(name, error)) from error

    cdef int view_inputs(self) except -1:
        cdef Arrays arrays = Arrays.__new__(Arrays)
        self.arrays = arrays
        self.stream_handle = None if self.stream is None else parse_stream(self.stream)
        try:
            self.adapter = adapter_of(self.x)
            arrays.x = self.adapter.view(self.x, self.stream_handle)
        except TypeError as error:
            if self.function != TOPK_GRAD:
                raise
            raise TypeError(renamed("grad_values", error)) from None
        self.traced = arrays.x.traced
        if self.lengths is not None or self.function == SEGMENTED_TOPK:
            name = "offsets" if self.function == SEGMENTED_TOPK else "lengths"
            arrays.lengths = self.view_integers(name, self.lengths)
        if self.ids is not None or self.function == TOPK_GRAD:
            arrays.ids = self.view_integers("indices" if self.function == TOPK_GRAD else "ids", self.ids)
        if self.function in (KTHVALUE, TOPK_MASK) and may_be_array(self.k):
            ks = self.view_integers("k", self.k)
            arrays.ks = ks if ks.rank > 0 or ks.traced else None
        return 0

    cdef bint lacks_memory(self) except -1:
        cdef Arrays given = self.arrays
        return is_layout(given.x) or is_layout(given.lengths) or is_layout(given.ks) or is_layout(given.ids)

    cdef int check(self) except -1:
        cdef Arrays arrays = self.arrays
        cdef Item index_item = None if self.index_dtype is None else parse_index_dtype(self.index_dtype)
        out = self.out
        if out is not None:
            if not isinstance(out, (tuple, list)) or len(out) != 2:
                raise ValueError(f"out must be a pair (values, indices), not this {type(out).__name__}")
            arrays.values = self.view_out("out[0]", out[0])
            arrays.indices = self.view_out("out[1]", out[1])
            if index_item is None and arrays.indices.item in (INT32, INT64):
                index_item = arrays.indices.item

        cdef Call call = Call.__new__(Call)
        self.call = call
        call.function = self.function
        call.axis = parse_axis(self.axis, arrays.x.rank)
        call.ordering = parse_ordering(self.largest, self.nan, self.by)
        call.sorted = parse_flag("sorted", self.sorted)
        call.index_item = self.adapter.index_item(index_item)
        if arrays.ids is not None:
            call.index_item = item_for_ids(arrays.ids.item, index_item)
        call.overrides = current_overrides
        fit_call(call, arrays, self.k, self.function == KTHVALUE and parse_flag("keepdims", self.keepdims))
        if out is not None:
            check_out(call, arrays)

        cdef int home = arrays.x.device
        self.target = home if self.device is None else choose_device(self.device, home)
        if self.stream is not None and self.target == home == HOST_DEVICE and self.device != "auto":
            raise ValueError(f"stream={self.stream!r} was given, but x is on the CPU and so is the work")
        return 0

    cdef object select(self):
        results = self.adapter.select(self.call, self.arrays, self.target, self.stream_handle)
        if self.out is not None:
            results = tuple(self.out)
            self.adapter.mark_written(results)
        return pack(results)

    cdef object run(self):
        try:
            self.view_inputs()
        except TypeError:  # no adapter takes a Dask array, so that other calls need not ask about one
            if self.function != TOPK or not is_dask_array(self.x):
                raise
        if self.adapter is None:
            from pytopk._dask import graph

            return graph.topk(self)
        if self.traced and not self.adapter.places_inputs:
            # A mask has no gradient to follow.
            if self.function != TOPK_MASK or self.lacks_memory() or self.adapter.is_recording():
                return self.adapter.trace(self)
        self.check()
        return self.select()

    def run_on_memory(self, int most_threads=0):
        """Runs behind the back of any tracing. Returns None if an input has no memory."""
        self.view_inputs()
        if self.traced and self.lacks_memory():
            return None
        self.check()
        self.call.most_threads = most_threads
        return self.select()

    def check_alone(self):
        self.view_inputs()
        self.check()
        return self.call

    def run_reference(self, str method):
        self.view_inputs()
        if self.traced and not self.adapter.places_inputs:
            raise ValueError("x requires grad or is being traced, which the reference cannot follow")
        self.check()
        self.call.method = method
        return self.select()

    def explain(self, facts=None):
        """With `facts`, as if x lay on a GPU that has them."""
        self.check_alone()
        if facts is not None:
            return engine.explain(self.call, self.arrays, 0, facts)
        if not self.call.is_empty:
            if self.target != self.arrays.x.device:
                return staging.explain_on(self.target, self.call, self.arrays)
            if self.target == HOST_DEVICE:
                return files.explain_on_cpu(self.call, self.arrays)
        return engine.explain(self.call, self.arrays, self.target)

    def sampled_positions(self):
        self.check_alone()
        return engine.sampled_positions(self.call, self.arrays, self.target)
