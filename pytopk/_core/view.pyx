"""One description of an array's memory, whichever library and device it belongs to."""

cimport cython
cimport numpy as cnp
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM

from pytopk._core.native cimport kFlatAxis

import numpy as np

cnp.import_array()

HOST = HOST_DEVICE
ITEM_ADVICE = "use float16, bfloat16, float32, float64, an integer type of 8 to 64 bits, or bool"
NO_MEMORY = NO_MEMORY_ADDRESS


def device_name(int device):
    return "cpu" if device == HOST_DEVICE else f"cuda:{device}"


@cython.final
cdef class Item:
    """A supported element type. There is one object for each, so `is` compares them."""

    @property
    def size(self):
        return self.type.size

    @property
    def byte_swapped(self):
        return self.type.byte_swapped

    cpdef object numpy_dtype(self):
        if self.cached_dtype is None:
            if self.type.kind == Kind.BFloat:
                __import__("ml_dtypes")  # teaches NumPy the name
            dtype = np.dtype(self.name)
            self.cached_dtype = dtype.newbyteorder() if self.type.byte_swapped else dtype
        return self.cached_dtype

    def __repr__(self):
        return f"byte-swapped {self.name}" if self.type.byte_swapped else self.name


cdef Item new_item(str name, Kind kind, int size, bint byte_swapped):
    cdef Item item = Item()
    item.name = name
    item.type = ItemType(kind, size, byte_swapped)
    return item


cdef inline int table_slot(Kind kind, int size, bint byte_swapped) noexcept:
    return 8 * size + 2 * <int>kind + byte_swapped


cdef list build_item_table():
    cdef list table = [None] * table_slot(Kind.Unsigned, 9, False)
    for prefix, kind, sizes in [
        ("uint", <int>Kind.Unsigned, (1, 2, 4, 8)),
        ("int", <int>Kind.Signed, (1, 2, 4, 8)),
        ("float", <int>Kind.Float, (2, 4, 8)),
        ("bfloat", <int>Kind.BFloat, (2,)),
    ]:
        for size in sizes:
            for swapped in (False, True):
                item = new_item(f"{prefix}{8 * size}", <Kind><int>kind, size, swapped)
                table[table_slot(<Kind><int>kind, size, swapped)] = item
    return table


cdef list ITEMS = build_item_table()
cdef Item BOOL = new_item("bool", Kind.Unsigned, 1, False)
NATIVE_ITEMS = [BOOL, *[item for item in ITEMS if item is not None and not item.byte_swapped]]
BYTE = find_item(Kind.Unsigned, 1, False)
INT32 = find_item(Kind.Signed, 4, False)
INT64 = find_item(Kind.Signed, 8, False)


cdef Item find_item(Kind kind, int size, bint byte_swapped):
    """None if there is no such type."""
    return ITEMS[table_slot(kind, size, byte_swapped)] if size <= 8 else None


cdef Item bool_item():
    return BOOL


cpdef Item native_item(Item item):
    return find_item(item.type.kind, item.type.size, False) if item.type.byte_swapped else item


cpdef Item item_of(dtype):
    """The Item of a NumPy dtype."""
    if not isinstance(dtype, cnp.dtype):
        refuse_item(dtype)
    cdef cnp.dtype descriptor = <cnp.dtype>dtype
    cdef int number = descriptor.type_num
    cdef Kind kind
    if number == cnp.NPY_BOOL:
        return BOOL
    if number in (cnp.NPY_FLOAT, cnp.NPY_DOUBLE, cnp.NPY_FLOAT16):
        kind = Kind.Float
    elif cnp.PyTypeNum_ISINTEGER(number):
        kind = Kind.Signed if cnp.PyTypeNum_ISSIGNED(number) else Kind.Unsigned
    elif dtype.type.__name__ == "bfloat16":
        kind = Kind.BFloat
    else:
        refuse_item(dtype)
    return find_item(kind, descriptor.itemsize, not cnp.PyArray_IsNativeByteOrder(descriptor.byteorder))


cdef object refuse_item(name):
    raise TypeError(f"x has the unsupported dtype {name}; {ITEM_ADVICE}")


@cython.final
@cython.freelist(8)
@cython.no_gc
cdef class View:
    """Memory that `owner` keeps alive, on a GPU's ordinal or on HOST.

    Strides are in bytes; None means packed in C order. On a GPU, work on `stream` may use the contents.
    A `traced` array belongs to a compiler or to autograd, and may have no memory.
    """

    def __init__(self, owner, address, shape, strides, Item item not None, device, stream=0, writeable=True):
        self.set_contents(owner, address, shape, item, device)
        self.stream = stream
        self.writeable = writeable
        if strides is None:
            self.set_packed_strides()
        else:
            for d in range(self.rank):
                self.byte_strides[d] = strides[d]

    def __dealloc__(self):
        if self.rank > USUAL_RANK:
            PyMem_Free(self.extents)

    cdef int set_contents(self, owner, uintptr_t address, shape, Item item, int device) except -1:
        self.owner = owner
        self.address = address
        self.item = item
        self.device = device
        self.set_rank(len(shape))
        for d in range(self.rank):
            self.extents[d] = shape[d]
        return 0

    cdef int set_rank(self, Py_ssize_t rank) except -1:
        if rank > MAX_RANK:
            raise ValueError(f"x has {rank} dimensions; the most is {MAX_RANK}")
        self.extents = &self.room[0]
        if rank > USUAL_RANK:
            self.extents = <int64_t*>PyMem_Malloc(2 * rank * sizeof(int64_t))
            if self.extents == NULL:
                raise MemoryError
        self.byte_strides = self.extents + rank
        self.rank = rank
        return 0

    cdef void set_packed_strides(self) noexcept:
        cdef int64_t stride = self.item.type.size
        for d in reversed(range(self.rank)):
            self.byte_strides[d] = stride
            stride *= self.extents[d]

    cdef bint is_packed(self) noexcept:
        cdef int64_t stride = self.item.type.size
        for d in reversed(range(self.rank)):
            if self.extents[d] > 1 and self.byte_strides[d] != stride:
                return False
            stride *= self.extents[d]
        return True

    cdef tuple shape_with(self, int axis, extent):
        """The shape with another extent along an axis, or without that axis if the extent is None."""
        cdef int d, drops = extent is None
        cdef tuple shape = PyTuple_New(self.rank - drops)
        for d in range(self.rank - drops):
            entry = extent if d == axis and not drops else self.extents[d + (drops and d >= axis)]
            Py_INCREF(entry)
            PyTuple_SET_ITEM(shape, d, entry)
        return shape

    cdef tuple shape_of_rows(self, int axis):
        return () if axis == kFlatAxis else self.shape_with(axis, None)

    cdef int64_t row_length(self, int axis) noexcept:
        return self.count_items() if axis == kFlatAxis else self.extents[axis]

    cdef int64_t count_items(self) noexcept:
        cdef int64_t count = 1
        for d in range(self.rank):
            count *= self.extents[d]
        return count

    @property
    def shape(self):
        return self.shape_with(self.rank, 0)

    @property
    def strides(self):
        return tuple([self.byte_strides[d] for d in range(self.rank)])

    @property
    def nbytes(self):
        return self.count_items() * self.item.size

    cpdef (uintptr_t, uintptr_t) bounds(self) noexcept:
        """The address of the lowest byte and the one past the highest, of a view that is not empty."""
        cdef uintptr_t low = self.address, high = self.address + self.item.type.size
        cdef int64_t reach
        for d in range(self.rank):
            reach = self.byte_strides[d] * (self.extents[d] - 1)
            if reach < 0:
                low += reach
            else:
                high += reach
        return low, high

    cpdef object as_words(self):
        """A NumPy array of unsigned integers at the same addresses. On a GPU, only its layout may be used."""
        cdef int number = find_item(Kind.Unsigned, self.item.type.size, False).numpy_dtype().num
        words = cnp.PyArray_New(
            np.ndarray, self.rank, <cnp.npy_intp*>self.extents, number, <cnp.npy_intp*>self.byte_strides,
            <void*>self.address, 0, cnp.NPY_ARRAY_WRITEABLE, None,
        )
        cnp.set_array_base(words, self)
        return words


cdef View packed_view(owner, uintptr_t address, tuple shape, Item item, int device):
    cdef View view = View.__new__(View)
    view.set_contents(owner, address, shape, item, device)
    view.writeable = True
    view.set_packed_strides()
    return view
