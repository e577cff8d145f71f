"""The selection functions. They are compiled because a small call has about a microsecond to spend."""

from pytopk._core.call cimport KTHVALUE, SEGMENTED_TOPK, TOPK, TOPK_GRAD, TOPK_MASK
from pytopk._request cimport Request, new_request

from pytopk._torch.stand_ins import Traceable


@Traceable
def topk(
    x, k, axis=-1, *, largest=True, sorted=True, nan="largest", by=None, lengths=None, ids=None,
    index_dtype=None, out=None, device=None, stream=None,
):
    """Select the k largest or smallest items along an axis.

    The result is the first k items of a stable sort, bit for bit the same on every device. Among equal items
    the lower index wins and comes first; -0.0 equals +0.0, and all NaNs are equal. A call on GPU data only
    enqueues work, and can be captured in a CUDA graph.

    :param x: A NumPy, PyTorch, CuPy or JAX array, a DLPack or CUDA Array Interface producer, or anything that
        ``np.asarray`` takes, in any layout; or a Dask array, which gives lazy results. Its dtype is float16,
        bfloat16, float32, float64, an integer of 8 to 64 bits, or bool.
    :param k: How many items to take from each row, from 0 to all of them. Any rank-0 integer serves.
    :param axis: The axis to select along. ``None`` selects from all the items, numbered in C order.
    :param largest: ``False`` selects the smallest items.
    :param sorted: ``True`` puts the best first. ``False`` gives the same items in any order.
    :param nan: ``"largest"`` ranks NaN above +inf. ``"last"`` ranks it after every number, either way.
    :param by: ``"abs"`` ranks by magnitude. The values keep their signs.
    :param lengths: Integers shaped like ``x`` without ``axis``, on its device. Only that many leading items
        of each row compete; they are clamped to the row. ``k`` may then exceed any row. Slots left over hold
        the index -1 and the value that beats no number.
    :param ids: Integers that broadcast to ``x``, on its device, to return in place of positions and in their
        own type. Ties and gradients still go by position.
    :param index_dtype: int64 or int32, as a NumPy or PyTorch dtype or a name. The default is that of ``out``,
        or else int64; for JAX, its default integer.
    :param out: A pair ``(values, indices)`` of arrays like ``x``, to write in place and return. They may have
        any strides, but may not overlap an input, each other or themselves. Not for JAX, or where a
        gradient is needed.
    :param device: Where to run: ``"cpu"``, ``"cuda"``, ``"cuda:N"``, or ``"auto"`` for a GPU if one works and
        the CPU otherwise. Data is copied there and back as needed. ``None`` runs where ``x`` lives.
    :param stream: The CUDA stream to run on, by default the array library's current one: a ``CUstream``, a
        PyTorch or CuPy stream, an object with ``__cuda_stream__``, or an integer handle. The work is ordered
        after the producer of ``x``, and the results are allocated on this stream. Not for JAX.
    :returns: :class:`TopK` ``(values, indices)``, in the array type and on the device of ``x``. Other host
        inputs give NumPy arrays, and other GPU inputs give minimal DLPack arrays.
    :raises TypeError: ``x`` has an unsupported type, dtype or device, or ``k``, ``lengths`` or ``ids`` is
        not of integers.
    :raises ValueError: ``k`` is out of range, or an option, a shape or ``out`` is wrong.
    :raises numpy.exceptions.AxisError: ``axis`` is out of range, or ``x`` is 0-dimensional.
    :raises RuntimeError: The GPU is missing or unusable. The message gives the reason and the fix.

    >>> import pytopk
    >>> pytopk.topk([1.0, 7.0, 3.0, 7.0], 3)
    TopK(values=array([7., 7., 3.]), indices=array([1, 3, 2]))
    """
    cdef Request request = new_request(TOPK, x, k, axis, largest, nan, by, device, stream)
    request.sorted, request.lengths, request.ids = sorted, lengths, ids
    request.index_dtype, request.out = index_dtype, out
    return request.run()


@Traceable
def kthvalue(
    x, k, axis=-1, *, largest=False, keepdims=False, nan="largest", by=None, index_dtype=None, device=None,
    stream=None,
):
    """Find the k-th smallest or largest item along an axis, without producing those before it.

    It is the last item that :func:`topk` would give. The other arguments and the errors are those of
    :func:`topk`.

    :param k: The rank, from 1 to the length of a row; or an array of them, shaped like ``x`` without
        ``axis``. An entry that is out of range raises if the array is on the host, and is clamped on a GPU.
    :param largest: ``True`` counts from the largest item.
    :param keepdims: ``True`` leaves ``axis`` in the results, with length 1.
    :returns: :class:`TopK` ``(values, indices)``, shaped like ``x`` without ``axis``.

    >>> import pytopk
    >>> pytopk.kthvalue([[4, 1, 3], [9, 9, 2]], 2)
    TopK(values=array([3, 9]), indices=array([2, 0]))
    """
    cdef Request request = new_request(KTHVALUE, x, k, axis, largest, nan, by, device, stream)
    request.keepdims, request.index_dtype = keepdims, index_dtype
    return request.run()


@Traceable
def topk_mask(x, k, axis=-1, *, largest=True, nan="largest", by=None, lengths=None, device=None, stream=None):
    """Mark the items that :func:`topk` would select: exactly k a row, however many tie.

    The other arguments and the errors are those of :func:`topk`.

    :param k: How many items to mark, from 0 to the length of a row; or an array of such counts, shaped like
        ``x`` without ``axis``. An entry that is out of range raises if the array is on the host, and is
        clamped on a GPU.
    :param lengths: As for :func:`topk`. A row with fewer than k items has them all marked.
    :returns: A bool array shaped like ``x``.

    >>> import pytopk
    >>> pytopk.topk_mask([5, 7, 5, 5], 2)
    array([ True,  True, False, False])
    """
    cdef Request request = new_request(TOPK_MASK, x, k, axis, largest, nan, by, device, stream)
    request.lengths = lengths
    return request.run()


@Traceable
def segmented_topk(
    x, offsets, k, *, largest=True, sorted=True, nan="largest", by=None, ids=None, index_dtype=None,
    device=None, stream=None,
):
    """Select the k largest or smallest items of each segment of a flat array.

    The other arguments and the errors are those of :func:`topk`.

    :param x: An array of rank 1.
    :param offsets: Integers on the device of ``x``: segment ``i`` is ``x[offsets[i]:offsets[i + 1]]``.
        Offsets that run backwards or out of range raise on the host, and are clamped on a GPU.
    :param k: Any count from 0. A shorter segment is padded with the index -1 and the value that beats no
        number.
    :returns: :class:`TopK` ``(values, indices)`` of shape ``(len(offsets) - 1, k)``. The indices count from
        the start of ``x``.

    >>> import pytopk
    >>> pytopk.segmented_topk([3.0, 8.0, 5.0, 1.0], [0, 3, 4], 2).indices
    array([[ 1,  2],
           [ 3, -1]])
    """
    cdef Request request = new_request(SEGMENTED_TOPK, x, k, None, largest, nan, by, device, stream)
    request.sorted, request.lengths, request.ids, request.index_dtype = sorted, offsets, ids, index_dtype
    return request.run()


@Traceable
def topk_grad(grad_values, indices, n, axis=-1):
    """The backward pass of :func:`topk`: zeros, with ``grad_values`` at ``indices``.

    :param grad_values: An array of any type that :func:`topk` takes.
    :param indices: Integers of the same shape and device, distinct within a row. -1 is skipped. Any other
        that is out of range raises on the host, and is skipped on a GPU.
    :param n: The length of the result along ``axis``.
    :param axis: The axis that was selected along. ``None`` takes flat arrays and gives a flat result.
    :returns: An array like ``grad_values``, with ``n`` items along ``axis``.

    >>> import pytopk
    >>> pytopk.topk_grad([0.5, 2.0, 9.0], [3, 0, -1], 4)
    array([2. , 0. , 0. , 0.5])
    """
    cdef Request request = new_request(TOPK_GRAD, grad_values, n, axis, True, "largest", None, None, None)
    request.ids = indices
    return request.run()


def explain(
    x, k, axis=-1, *, largest=True, sorted=True, nan="largest", by=None, lengths=None, ids=None,
    index_dtype=None, out=None, device=None,
):
    """Report how :func:`topk` would run with these arguments, without running it.

    It checks the arguments as :func:`topk` does. The plan depends on the shape, layout, dtype and device of
    ``x``, never on its contents.

    :returns: A :class:`Plan`.
    """
    return Request(
        "topk", x, k, axis, largest, sorted, nan, by, lengths, ids, False, index_dtype, out, device
    ).explain()
