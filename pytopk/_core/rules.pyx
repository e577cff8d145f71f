"""What each function asks of k and of its arrays, and the shape and types of its results."""

from cpython.long cimport PyLong_AsLongLongAndOverflow
from libc.stdint cimport INT32_MAX, INT64_MAX, int64_t

from pytopk._core.call cimport KTHVALUE, SEGMENTED_TOPK, TOPK, TOPK_GRAD, TOPK_MASK
from pytopk._core.native cimport Kind, kFlatAxis
from pytopk._core.options cimport parse_integer
from pytopk._core.strays cimport stray_value
from pytopk._core.view cimport View, bool_item, native_item


cpdef int check_integers(str name, Item item) except -1:
    if item.type.kind not in (Kind.Signed, Kind.Unsigned) or item is bool_item():
        raise TypeError(f"{name} must hold integers, not {item}")
    return 0


cpdef Item item_for_ids(Item ids, Item requested):
    if requested is None:
        return native_item(ids)
    if requested.type.size < ids.type.size + (ids.type.kind == Kind.Unsigned):
        raise ValueError(f"index_dtype={requested} is too narrow for ids of dtype {ids}")
    return requested


def check_ids_shape(ids, x):
    """Takes two shapes. Symbolic extents are left to the framework, since asking about one would fix it."""
    known = [(own, full) for own, full in zip(ids[::-1], x[::-1]) if type(own) is type(full) is int]
    if len(ids) > len(x) or any([own != 1 and own != full for own, full in known]):
        raise ValueError(f"ids has shape {ids}, which does not broadcast to that of x, {x}")


def check_offsets_shape(offsets, x, bint batched):
    """Takes two shapes too. Only vmap makes batches, which share the dimensions before the last."""
    if len(x) != 1 and not batched:
        raise ValueError(f"x has shape {x}, but must be flat")
    if len(offsets) != len(x) or offsets[:-1] != x[:-1] or offsets[-1] == 0:
        raise ValueError(f"offsets has shape {offsets}, but must be flat, with one entry or more")


cdef object refuse_count(str name, value, int64_t least, int64_t most):
    bound = "2**63 - 1" if most == INT64_MAX else f"{most}, the length of a row"
    raise ValueError(f"{name}={value} is out of range: it must lie between {least} and {bound}")


cpdef int64_t parse_count(str name, value, int64_t least=0, int64_t most=INT64_MAX) except -1:
    value = parse_integer(name, value)
    cdef int overflow
    cdef int64_t count = PyLong_AsLongLongAndOverflow(value, &overflow)
    if overflow or not least <= count <= most:
        refuse_count(name, value, least, most)
    return count


cdef int check_one_a_row(str name, View view, View x, int axis) except -1:
    wanted = x.shape_of_rows(axis)
    if view.shape != wanted:
        raise ValueError(f"{name} has shape {view.shape}, but must have {wanted}, that of x without axis")
    return 0


cdef int64_t parse_ks(Call call, Arrays arrays, k, int64_t least, int64_t most) except -1:
    """The k of the call, or `most` if each row has its own."""
    if arrays.ks is None:
        return parse_count("k", k, least, most)
    if arrays.ks.rank > 0:  # a traced scalar serves every row
        check_one_a_row("k", arrays.ks, arrays.x, call.axis)
    stray = stray_value(arrays.ks, least, most, False)
    if stray is not None:
        refuse_count("k", stray, least, most)
    return most


cdef int fit_kthvalue(Call call, Arrays arrays, k, int64_t n, bint keepdims) except -1:
    cdef View x = arrays.x
    if n == 0:
        raise ValueError(f"x has shape {x.shape}, so its rows have no k-th item")
    call.k = parse_ks(call, arrays, k, 1, n)
    if not keepdims:
        call.shape = x.shape_of_rows(call.axis)
    else:
        call.shape = (1,) * x.rank if call.axis == kFlatAxis else x.shape_with(call.axis, 1)
    return 0


cdef int fit_segments(Call call, Arrays arrays, k, int64_t n) except -1:
    cdef View x = arrays.x, offsets = arrays.lengths
    check_offsets_shape(offsets.shape, x.shape, call.axis != kFlatAxis)
    call.axis = x.rank - 1
    call.k = parse_count("k", k, 0, INT64_MAX)
    stray = stray_value(offsets, 0, n, True)
    if stray is not None:
        fault = "runs backwards to" if 0 <= stray <= n else "holds"
        raise ValueError(f"offsets {fault} {stray}: it must ascend between 0 and {n}, the length of x")
    call.shape = (*offsets.shape_with(call.axis, offsets.extents[call.axis] - 1), call.k)
    return 0


cdef int fit_grad(Call call, Arrays arrays, n) except -1:
    cdef View grads = arrays.x, indices = arrays.ids
    if indices.shape != grads.shape:
        raise ValueError(f"indices has shape {indices.shape}, but grad_values has {grads.shape}")
    if call.axis == kFlatAxis and grads.rank != 1:
        raise ValueError(f"grad_values has shape {grads.shape}, but must be flat for axis=None")
    call.axis = max(call.axis, 0)
    call.k = grads.extents[call.axis]
    cdef int64_t length = parse_count("n", n, 0, INT64_MAX)
    stray = stray_value(indices, -1, length - 1, False)
    if stray is not None:
        raise ValueError(f"indices holds {stray}, which is out of range for n={length}, and is not -1")
    call.shape = grads.shape_with(call.axis, length)
    return 0


cdef int fit_call(Call call, Arrays arrays, k, bint keepdims) except -1:
    """Completes a call that has its function, axis, ordering and index type."""
    cdef View x = arrays.x
    cdef int64_t n = x.row_length(call.axis)
    cdef int64_t most = n if arrays.lengths is None else INT64_MAX
    call.value_item = x.item
    if arrays.lengths is not None and call.function != SEGMENTED_TOPK:
        check_one_a_row("lengths", arrays.lengths, x, call.axis)

    if call.function == TOPK:
        call.k = parse_count("k", k, 0, most)
        call.shape = (call.k,) if call.axis == kFlatAxis else x.shape_with(call.axis, call.k)
    elif call.function == KTHVALUE:
        fit_kthvalue(call, arrays, k, n, keepdims)
    elif call.function == TOPK_MASK:
        call.k = min(parse_ks(call, arrays, k, 0, most), n)
        call.shape, call.value_item = x.shape, bool_item()
    elif call.function == SEGMENTED_TOPK:
        fit_segments(call, arrays, k, n)
    else:
        fit_grad(call, arrays, k)

    if call.function in (TOPK_MASK, TOPK_GRAD):
        call.index_item = None
    elif arrays.ids is not None:
        check_ids_shape(arrays.ids.shape, x.shape)
    elif call.index_item.type.size == 4 and n - 1 > INT32_MAX:
        raise ValueError(f"index_dtype=int32 cannot number the {n} items of a row; use int64")
    for extent in call.shape:
        call.is_empty |= not extent
    return 0
