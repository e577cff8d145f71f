"""PyTorch tensors."""

from cpython.pycapsule cimport PyCapsule_GetPointer
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM
from libc.stdint cimport int64_t, uintptr_t

from pytopk._adapters.base cimport Adapter
from pytopk._core.call cimport Arrays, Call
from pytopk._core.dlpack cimport DLPackExchangeAPI, DLTensor, kDLCUDA, view_tensor
from pytopk._core.view cimport HOST_DEVICE, NO_MEMORY_ADDRESS, Item, View
from pytopk._request cimport Request
from pytopk._torch.shortcuts cimport run_shortcut

from functools import partial

import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.autograd import forward_ad
from torch.utils import _python_dispatch

from pytopk._core.view import NATIVE_ITEMS
from pytopk._cuda import streams
from pytopk._torch.operators import is_recorded
from pytopk._torch.tracing import run as run_traced

cdef DLPackExchangeAPI* exchange = <DLPackExchangeAPI*>PyCapsule_GetPointer(
    torch.Tensor.__dlpack_c_exchange_api__, "dlpack_exchange_api"
)

# The allocation calls of torch.compile's generated code. They use the same allocators as torch.empty, but
# skip its argument parser and dispatcher, which would be most of a small call's cost.
cdef object empty_on_cpu = torch._C._dynamo.guards._empty_strided_cpu
cdef object empty_on_current_gpu = torch._C._dynamo.guards._empty_strided_cuda
cdef object current_gpu = getattr(torch._C, "_cuda_getDevice", None)  # absent from CPU-only PyTorch
cdef int gpu_count = 0  # until the first tensor on a GPU

cdef object Tensor = torch.Tensor
cdef object increment_version = torch.autograd.graph.increment_version
cdef object is_neg = torch.Tensor.is_neg
cdef object is_grad_enabled = torch.is_grad_enabled
cdef object is_transformed = torch._C._functorch.is_functorch_wrapped_tensor
cdef object is_jit_tracing = torch._C._is_tracing
cdef object count_dispatch_modes = torch._C._len_torch_dispatch_stack
cdef dict forward_ad_state = vars(forward_ad)
cdef dict dispatch_mode_state = vars(_python_dispatch)

# Asking whether torch.func has wrapped a tensor would slow plain calls, but a failed read takes a
# millisecond. So it is asked once a read has failed.
cdef bint has_met_placeholder = False

cdef dict dtypes = {item: getattr(torch, item.name) for item in NATIVE_ITEMS}
cdef dict items = {dtype: item for item, dtype in dtypes.items()}


cdef View view_memory(tensor):
    cdef DLTensor described
    exchange.dltensor_from_py_object_no_sync(<void*>tensor, &described)
    return view_tensor(tensor, &described)


cdef uintptr_t current_stream(int device) except? 0:
    cdef void* stream
    exchange.current_work_stream(kDLCUDA, device, &stream)
    return <uintptr_t>stream


cdef object refuse(tensor):
    raise TypeError(
        f"x is an unsupported tensor (dtype {tensor.dtype}, layout {tensor.layout}, device {tensor.device}); "
        "it must be dense, of a real dtype of 8 to 64 bits, on the CPU or a CUDA GPU"
    )


cdef View view_placeholder(tensor):
    """For a tensor with no memory of its own, as under vmap or torch.compile."""
    if tensor.dtype not in items or tensor.layout != torch.strided or not (tensor.is_cpu or tensor.is_cuda):
        refuse(tensor)
    shape = [extent if type(extent) is int else 1 for extent in tensor.shape]  # int() would fix a symbol
    device = tensor.device.index if tensor.is_cuda else HOST_DEVICE
    cdef View view = View(tensor, NO_MEMORY_ADDRESS, shape, None, items[tensor.dtype], device)
    view.traced = True
    return view


cdef bint is_placeholder(tensor) except -1:
    has_no_memory = not torch._C._has_storage(tensor) or tensor._is_zerotensor()
    return (has_no_memory or is_transformed(tensor)) and not tensor.is_nested


cdef View view_given(tensor):
    global has_met_placeholder
    cdef View view
    if has_met_placeholder and is_transformed(tensor):
        view = view_placeholder(tensor)
    else:
        try:
            view = view_memory(tensor)
            view.traced = (tensor.requires_grad and is_grad_enabled()) or has_tangent(tensor)
        except (BufferError, RuntimeError, TypeError, ValueError):
            if not is_placeholder(tensor):
                refuse(tensor)
            has_met_placeholder = True
            view = view_placeholder(tensor)
    if view.device != HOST_DEVICE:
        view.stream = current_stream(view.device)
    return view


cdef bint has_tangent(tensor) except -1:
    if <int>forward_ad_state["_current_level"] < 0:
        return False
    is_in_kernel = torch._C._dispatch_tls_is_dispatch_key_excluded(torch._C.DispatchKey.AutogradFunctionality)
    return not is_in_kernel and forward_ad.unpack_dual(tensor).tangent is not None


cdef tuple packed_strides(tuple shape):
    cdef tuple strides = PyTuple_New(len(shape))
    cdef int64_t items = 1
    cdef object stride
    for d in reversed(range(len(shape))):
        stride = items
        Py_INCREF(stride)
        PyTuple_SET_ITEM(strides, d, stride)
        items *= max(<int64_t>shape[d], 1)
    return strides


def empty_on_other_gpu(device, shape, strides, dtype):
    return torch.empty(shape, dtype=dtype, device=torch.device("cuda", device))


cdef object allocator_on(int device):
    global gpu_count
    if device == HOST_DEVICE:
        return empty_on_cpu
    if gpu_count == 0:
        gpu_count = torch.cuda.device_count()
    if gpu_count == 1 or device == <int>current_gpu():
        return empty_on_current_gpu
    return partial(empty_on_other_gpu, device)


cdef class TorchAdapter(Adapter):
    library = "torch"

    cpdef View view(self, array, stream):
        cdef View view = view_given(array.resolve_neg() if is_neg(array) else array)
        view.traced |= self.is_recording()
        return view

    cdef bint is_recording(self) except -1:
        # Modes that come before the dispatcher are not counted, but they set the flag.
        cdef bint has_mode = count_dispatch_modes() or dispatch_mode_state.get("_is_in_torch_dispatch_mode")
        return (has_mode or is_jit_tracing()) and is_recorded()

    cpdef View view_out(self, str name, array, stream):
        if type(array) is not Tensor and (not isinstance(array, Tensor) or is_wrapper(type(array))):
            raise ValueError(f"{name} must be a PyTorch tensor, not {type(array).__name__}")
        if is_neg(array):
            raise ValueError(f"{name} is a lazily negated view, which cannot be written")
        cdef View view = view_given(array)
        if view.traced:
            raise ValueError(f"{name} requires grad or is being traced, so it cannot be written")
        return view

    cpdef View empty(self, int device, tuple shape, Item item, uintptr_t stream):
        return view_memory(allocator_on(device)(shape, packed_strides(shape), dtypes[item]))

    cdef int allocate_results(self, Call call, Arrays arrays, uintptr_t stream) except -1:
        allocate, strides = allocator_on(arrays.x.device), packed_strides(call.shape)
        arrays.values = view_memory(allocate(call.shape, strides, dtypes[call.value_item]))
        if call.index_item is not None:
            arrays.indices = view_memory(allocate(call.shape, strides, dtypes[call.index_item]))
        return 0

    def trace(self, Request request):
        if request.out is not None:
            raise ValueError("out cannot be given where x requires grad or is being traced")
        if request.stream is None:
            results = run_shortcut(request)
            return run_traced(request) if results is None else results
        if request.arrays.x.device == HOST_DEVICE:
            raise ValueError("stream cannot be given for a CPU tensor that requires grad or is being traced")
        with self.working_on(request.stream_handle, request.arrays):  # autograd follows the current stream
            return run_traced(request)

    cpdef bint is_ready_for(self, int device) except -1:
        return True

    def current_stream(self, device):
        return current_stream(device)

    def allocating_on(self, device, stream):
        if stream == streams.LEGACY:
            return torch.cuda.stream(torch.cuda.default_stream(device))
        return torch.cuda.stream(torch.cuda.ExternalStream(stream, device))

    cpdef mark_written(self, tuple out):
        increment_version(out)


cdef class FakeTensorAdapter(TorchAdapter):
    cpdef View view(self, array, stream):
        return view_placeholder(array)


TORCH = TorchAdapter()
cdef TorchAdapter FAKE = FakeTensorAdapter()


cdef bint is_wrapper(tensor_type) except -1:
    """Whether its tensors mean something else than their memory holds, as masked and sharded ones do."""
    return tensor_type.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__


def adapter_for_type(tensor_type):
    if issubclass(tensor_type, (FakeTensor, FunctionalTensor)):
        return FAKE
    if is_wrapper(tensor_type):
        raise TypeError(f"x is a {tensor_type.__name__}, which is not supported; pass a plain, dense tensor")
    return TORCH
