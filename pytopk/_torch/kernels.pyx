"""The operators' kernels, and a way to them that spares compiled graphs the dispatcher."""

cimport cython

from pytopk._core.call cimport TOPK_GRAD, Function
from pytopk._request cimport Request, new_request

import torch
from torch.autograd import profiler

from pytopk._core.call import FUNCTIONS

cdef object Tensor = torch.Tensor
cdef object Parameter = torch.nn.Parameter
cdef object has_function_mode = torch._C._is_torch_function_mode_enabled
cdef object count_dispatch_modes = torch._C._len_torch_dispatch_stack
cdef object are_transforms_active = torch._C._are_functorch_transforms_active
cdef dict profiler_state = vars(profiler)


cdef bint is_watched() except -1:
    return (
        profiler_state["_is_profiler_enabled"]
        or has_function_mode()
        or count_dispatch_modes()
        or are_transforms_active()
    )


cdef bint is_plain(tensor) noexcept:
    return tensor is None or type(tensor) is Tensor or type(tensor) is Parameter


@cython.final
cdef class Kernel:
    """Takes an operator's inputs, in the order of its schema."""

    cdef Function function
    cdef object dispatch
    cdef Py_ssize_t arity

    def __init__(self, name, operator):
        """Puts itself between the operator and the dispatcher."""
        self.function, self.arity = <Function><int>FUNCTIONS.index(name), len(operator._schema.arguments)
        self.dispatch, operator._op = operator._op, self

    cdef Request request(self, tuple inputs):
        cdef Request request
        if self.function == TOPK_GRAD:
            x, indices, n, axis = inputs
            request = new_request(TOPK_GRAD, x, n, axis, True, "largest", None, None, None)
            request.ids = indices
            return request
        x, lengths, ks, k, axis, largest, is_sorted, nan, by, index_dtype, device = inputs
        request = new_request(self.function, x, k if ks is None else ks, axis, largest, nan, by, device, None)
        request.sorted, request.lengths, request.index_dtype = is_sorted, lengths, index_dtype
        return request

    def run(self, *inputs):
        """None if a tensor has no memory."""
        results = self.request(inputs).run_on_memory()
        return tuple(results) if isinstance(results, tuple) else results

    cdef object run_if_plain(self, tuple inputs):
        """None if the dispatcher has more to do than to call the kernel."""
        cdef Request request = self.request(inputs)
        if not (is_plain(request.x) and is_plain(request.lengths) and is_plain(request.ids)):
            return None
        if not (type(request.k) is int or is_plain(request.k)) or is_watched():
            return None
        try:
            request.view_inputs()
            if request.traced:
                return None
            request.check()
        except (TypeError, ValueError):  # it converts some arguments, and has a kernel for meta tensors
            return None
        return request.select()

    def __call__(self, *inputs, **named):
        results = None if named or len(inputs) != self.arity else self.run_if_plain(inputs)
        if results is None:
            return self.dispatch(*inputs, **named)
        return tuple(results) if isinstance(results, tuple) else results
