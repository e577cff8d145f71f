"""Each function as a course of native operations, the same on every device."""

from libc.stdint cimport INT32_MAX, uint64_t
from libc.string cimport memset

from pytopk._core.call cimport KTHVALUE, MERGE, SEGMENTED_TOPK, TOPK_GRAD, TOPK_MASK
from pytopk._core.native cimport KeyRule, Kind, Operation, RowIntegers, SortedLists, kFlatAxis
from pytopk._core.view cimport Item, View, bool_item, find_item, packed_view

cdef enum:
    NO_GAP = MAX_RANK + 1
    ALIGNMENT = 256  # of what follows a temporary, as of any GPU allocation


cdef void spread(int64_t* strides, View view, int gap) noexcept:
    """Copies a view's strides, around a dimension that it lacks."""
    cdef int d
    for d in range(view.rank):
        strides[d + (d >= gap)] = view.byte_strides[d]
    if gap != NO_GAP:
        strides[gap] = 0


cdef void spread_over_rows(int64_t* strides, View view, const Step* step) noexcept:
    """For a view with one item a row, with or without the axis; or with one for all rows."""
    if step.axis == kFlatAxis or view.rank == 0:
        memset(strides, 0, step.rank * sizeof(int64_t))
    else:
        spread(strides, view, NO_GAP if view.rank == step.rank else step.axis)
        strides[step.axis] = 0


cdef Step* add_step(Course* course, Operation operation, Call call, View source) noexcept:
    """A step whose rows are those of `source`."""
    cdef Step* step = &course.steps[course.count]
    course.count += 1
    memset(&step.problem, 0, sizeof(Problem))
    step.problem.operation = operation
    step.problem.input = <const char*>source.address
    step.problem.type = source.item.type
    step.problem.ordering = call.ordering
    step.problem.sorted = call.sorted
    step.problem.k = call.k
    step.rank = source.rank
    step.axis = call.axis
    for d in range(source.rank):
        step.shape[d] = source.extents[d]
        step.input_strides[d] = source.byte_strides[d]
        step.length_strides[d] = step.k_strides[d] = 0
    return step


cdef void repeat_for_segments(Step* step, int64_t segments) noexcept:
    """Makes the last dimension a row for each segment."""
    cdef int last = step.rank
    step.shape[last], step.input_strides[last] = step.shape[last - 1], step.input_strides[last - 1]
    step.shape[last - 1], step.input_strides[last - 1] = segments, 0
    step.length_strides[last] = step.k_strides[last] = 0
    step.rank, step.axis = last + 1, last


cdef void set_results(Step* step, View values, View indices) noexcept:
    step.problem.values = <char*>values.address
    step.problem.indices = <char*>indices.address
    step.problem.index_size = indices.item.type.size
    spread(step.value_strides, values, NO_GAP)
    spread(step.index_strides, indices, NO_GAP)


cdef void set_lengths(Step* step, View lengths) noexcept:
    if lengths is not None:
        step.problem.lengths = RowIntegers(<const char*>lengths.address, lengths.item.type)
        spread_over_rows(step.length_strides, lengths, step)


cdef uint64_t padding_of(Call call, Item item) noexcept:
    if item is bool_item():
        return not call.ordering.largest
    return KeyRule(item.type, call.ordering).worst_number[uint64_t]() >> (64 - 8 * item.type.size)


cdef void add_topk(Course* course, Call call, Arrays arrays, View positions) noexcept:
    cdef Step* step = add_step(course, Operation.TopK, call, arrays.x)
    if call.function == SEGMENTED_TOPK:
        step.problem.segmented = True
        repeat_for_segments(step, positions.extents[call.axis])
    if arrays.lengths is not None:
        set_lengths(step, arrays.lengths)
        step.problem.padding = padding_of(call, arrays.x.item)
    set_results(step, arrays.values, positions)


cdef void add_kth(Course* course, Call call, Arrays arrays, View values, View positions) noexcept:
    cdef Step* step = add_step(course, Operation.Kth, call, arrays.x)
    set_lengths(step, arrays.lengths)
    if arrays.ks is not None:
        step.problem.ks = RowIntegers(<const char*>arrays.ks.address, arrays.ks.item.type)
        spread_over_rows(step.k_strides, arrays.ks, step)
    step.problem.least_k = call.function == KTHVALUE
    step.problem.padding = padding_of(call, arrays.x.item)
    set_results(step, values, positions)
    spread_over_rows(step.value_strides, values, step)
    spread_over_rows(step.index_strides, positions, step)


cdef void add_mark(Course* course, Call call, Arrays arrays, View positions) noexcept:
    cdef Step* step = add_step(course, Operation.Mark, call, arrays.x)
    set_lengths(step, arrays.lengths)
    set_results(step, arrays.values, positions)
    spread_over_rows(step.index_strides, positions, step)
    if call.axis == kFlatAxis:
        step.value_strides[0] = 1  # a mask is packed


cdef void add_gather(Course* course, Call call, Arrays arrays, View positions) noexcept:
    cdef View ids = arrays.ids
    cdef Step* step = add_step(course, Operation.Gather, call, arrays.x)
    step.problem.input = <const char*>ids.address
    step.problem.type = ids.item.type
    step.problem.integer_type = arrays.indices.item.type
    cdef int d, own
    for d in range(step.rank):
        own = d - (step.rank - ids.rank)
        step.input_strides[d] = ids.byte_strides[own] if own >= 0 and ids.extents[own] != 1 else 0
    if call.function == SEGMENTED_TOPK:
        repeat_for_segments(step, positions.extents[call.axis])
    set_results(step, arrays.indices, positions)


cdef Step* add_scatter(Course* course, Call call, View target, View values, View indices) noexcept:
    cdef Step* step = add_step(course, Operation.Scatter, call, target)
    step.problem.integer_type = indices.item.type
    step.problem.is_zeroed = target.is_zeroed
    set_results(step, values, indices)
    return step


cdef View add_temporary(Course* course, uintptr_t start, tuple shape, Item item, int device):
    cdef View view = packed_view(None, start + course.temporary_bytes, shape, item, device)
    course.temporary_bytes += (view.count_items() * item.type.size + ALIGNMENT - 1) // ALIGNMENT * ALIGNMENT
    return view


cdef View add_positions(Course* course, uintptr_t start, tuple shape, Call call, View x):
    cdef int64_t n = x.row_length(call.axis)
    cdef Item item = find_item(Kind.Signed, 8 if n > INT32_MAX else 4, False)
    return add_temporary(course, start, shape, item, x.device)


cdef SortedLists lists_of(View values, View indices, int axis, int64_t offset) noexcept:
    cdef bint swapped = values.item.type.byte_swapped
    return SortedLists(<char*>values.address, <char*>indices.address, values.extents[axis], offset, swapped)


cdef void set_floors(Step* step, View values, View best, int64_t k) noexcept:
    """The last of a row's best k so far is its floor. It must be laid out as the step's own values are."""
    if best.extents[step.axis] == values.extents[step.axis] == k and best.item is values.item:
        step.problem.floor_distance = best.address + (k - 1) * values.byte_strides[step.axis] - values.address


cdef int add_merge(Course* course, Call call, Arrays arrays, uintptr_t temporaries) except -1:
    cdef View x = arrays.x, values = x, indices = arrays.ids
    cdef int axis = call.axis
    cdef Step* step
    if indices is None:
        shape = x.shape_with(axis, min(call.k, x.extents[axis]))
        values = add_temporary(course, temporaries, shape, x.item, x.device)
        indices = add_temporary(course, temporaries, shape, find_item(Kind.Signed, 8, False), x.device)
        if values.extents[axis] > 0:
            step = add_step(course, Operation.TopK, call, x)
            step.problem.k = values.extents[axis]
            set_results(step, values, indices)
            if arrays.best is not None:
                set_floors(step, values, arrays.best[0], call.k)
    step = add_step(course, Operation.Merge, call, arrays.values)
    set_results(step, arrays.values, arrays.indices)
    if arrays.best is not None:
        step.problem.merging.lists[0] = lists_of(arrays.best[0], arrays.best[1], axis, 0)
    step.problem.merging.lists[1] = lists_of(values, indices, axis, call.offset)
    step.problem.merging.neighbours = 1
    for d in range(axis + 1, x.rank):
        step.problem.merging.neighbours *= x.extents[d]
    return 0


cdef int compose(Course* course, Call call, Arrays arrays, uintptr_t temporaries) except -1:
    """Describes a call that is not empty, with its temporaries from the given address on."""
    cdef View x = arrays.x, positions
    course.count = course.temporary_bytes = 0
    if call.function == TOPK_GRAD:
        add_scatter(course, call, arrays.values, x, arrays.ids)
    elif call.function == MERGE:
        add_merge(course, call, arrays, temporaries)
    elif call.function == KTHVALUE:
        add_kth(course, call, arrays, arrays.values, arrays.indices)
    elif call.function == TOPK_MASK:
        rows = x.shape_of_rows(call.axis)
        positions = add_positions(course, temporaries, rows, call, x)
        if call.k == 0:  # scattering nothing leaves zeros
            step = add_scatter(course, call, arrays.values, arrays.values, positions)
            spread_over_rows(step.index_strides, positions, step)
        else:
            values = add_temporary(course, temporaries, rows, x.item, x.device)
            add_kth(course, call, arrays, values, positions)
            add_mark(course, call, arrays, positions)
    elif arrays.ids is None:
        add_topk(course, call, arrays, arrays.indices)
    else:
        positions = add_positions(course, temporaries, arrays.indices.shape, call, x)
        add_topk(course, call, arrays, positions)
        add_gather(course, call, arrays, positions)
    return 0
