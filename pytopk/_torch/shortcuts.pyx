"""The usual eager calls under autograd and vmap, for which the operators would be most of the cost."""

from pytopk._core.call cimport KTHVALUE, SEGMENTED_TOPK, TOPK_GRAD, TOPK_MASK
from pytopk._core.options cimport parse_axis
from pytopk._request cimport Request, pack

import torch
from torch._C import _functorch
from torch.autograd import forward_ad

from pytopk._torch.operators import SELECTIONS, Selected

cdef object are_transforms_active = torch._C._are_functorch_transforms_active
cdef object is_batched = _functorch.is_batchedtensor
cdef object level_of = _functorch.maybe_get_level
cdef object innermost_level = _functorch.current_level
cdef object unwrap_batched = _functorch._unwrap_batched
cdef object add_batch_dim = _functorch._add_batch_dim
cdef object give_gradient = super(torch.autograd.Function, Selected).apply
cdef dict forward_ad_state = vars(forward_ad)


cdef object select_with_gradient(Request request):
    request.check()
    values, indices = request.select()
    cdef int axis = request.call.axis - request.arrays.x.rank
    rows = indices
    if request.function == SEGMENTED_TOPK or (request.function == KTHVALUE and not request.keepdims):
        rows = SELECTIONS[request.name].as_rows(indices, axis)
    n = request.arrays.x.extents[request.call.axis]
    return pack((give_gradient(request.x, (values, rows, n, axis, rows is not indices)), indices))


cdef object select_from_batch(Request request):
    level = level_of(request.x)
    if level != innermost_level():  # an inner transform would wrap the results before this one could
        return None
    x, dim = unwrap_batched(request.x, level)
    request.axis = parse_axis(request.axis, request.arrays.x.rank) + 1
    request.x = x.movedim(dim, 0) if dim else x
    results = request.run()
    if request.function == TOPK_MASK:
        return add_batch_dim(results, 0, level)
    return pack((add_batch_dim(results[0], 0, level), add_batch_dim(results[1], 0, level)))


cdef object run_shortcut(Request request):
    """The results of a request with a traced input, or None if it needs the operators."""
    if request.function == TOPK_GRAD or request.ids is not None:
        return None
    if request.axis is None and request.function != SEGMENTED_TOPK:
        return None
    if are_transforms_active():
        if request.lengths is None and request.arrays.ks is None and is_batched(request.x):
            return select_from_batch(request)
    elif <int>forward_ad_state["_current_level"] < 0 and not request.lacks_memory():
        if not request.adapter.is_recording():
            return select_with_gradient(request)
    return None
