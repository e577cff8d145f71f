# Declarations of src/. Only engine.pyx is linked with it; other modules may use what its headers define.

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libcpp cimport bool
from libcpp.string cimport string
from libcpp.vector cimport vector


cdef extern from "common/problem.h" namespace "pytopk" nogil:
    cdef enum class Kind(uint8_t):
        Unsigned
        Signed
        Float
        BFloat

    cdef struct ItemType:
        Kind kind
        uint8_t size
        bint byte_swapped

    cdef struct Ordering:
        bint largest
        bint nan_last
        bint by_magnitude

    cdef enum class Operation(uint8_t):
        TopK
        Kth
        Mark
        Gather
        Scatter
        Merge

    cdef struct RowIntegers:
        const char* address
        ItemType type

    cdef enum class Fault(uint8_t):
        pass

    cdef struct SortedLists:
        const char* values
        const char* indices
        int64_t width
        int64_t offset
        bint byte_swapped

    cdef struct Merging:
        SortedLists lists[2]
        int64_t neighbours

    cdef struct Dim:
        int64_t extent

    cdef struct Problem:
        const char* input
        char* values
        char* indices
        Operation operation
        ItemType type
        ItemType integer_type
        Ordering ordering
        bint sorted
        bint segmented
        bint is_zeroed
        uint8_t index_size
        uint8_t least_k
        int64_t rows
        int64_t k
        RowIntegers lengths
        RowIntegers ks
        uint64_t padding
        int64_t floor_distance
        Merging merging
        Dim axis


cdef extern from "common/integers.h" namespace "pytopk" nogil:
    int64_t load_clamped(const char* address, ItemType type, int64_t least, int64_t most)


cdef extern from "common/key.h" namespace "pytopk" nogil:
    cdef cppclass KeyRule:
        KeyRule(ItemType type, Ordering ordering)
        Word worst_number[Word]()


cdef extern from "common/layout.h" namespace "pytopk" nogil:
    const int kFlatAxis

    cdef struct Layout:
        int rank
        const int64_t* shape
        const int64_t* input_strides
        const int64_t* value_strides
        const int64_t* index_strides
        const int64_t* length_strides
        const int64_t* k_strides

    void set_dimensions(Problem& problem, const Layout& layout, int axis) except +


cdef extern from "cpu/reference.h" namespace "pytopk::cpu" nogil:
    cdef enum class Method(uint8_t):
        PartialSort
        Heap

    void reference_topk(const Problem& problem, Method method) except +


cdef extern from "cpu/topk.h" nogil:
    cdef enum class CpuStrategy "pytopk::cpu::Strategy"(uint8_t):
        pass

    cdef struct CpuOverrides "pytopk::cpu::Overrides":
        Fault fault
        bint uses_all_threads
        uint32_t* counts

    cdef struct CpuPlan "pytopk::cpu::Plan":
        CpuStrategy strategy
        int threads
        int parts
        size_t scratch_bytes

    CpuPlan make_cpu_plan "pytopk::cpu::make_plan"(const Problem&, int most_threads, const CpuOverrides&)
    const char* cpu_strategy_name "pytopk::cpu::strategy_name"(CpuStrategy strategy)
    vector[string] instruction_sets "pytopk::cpu::instruction_sets"()
    bool cpu_topk "pytopk::cpu::topk"(
        const Problem& problem, const CpuPlan& plan, int instruction_set, bool (*interrupted)() noexcept nogil
    ) except +


cdef extern from "cuda/plan.h" namespace "pytopk::cuda" nogil:
    cdef struct DeviceFacts:
        int multiprocessors
        int shared_bytes_per_block
        int architecture

    cdef enum class Strategy(uint8_t):
        Auto

    cdef struct FallbackCounts:
        pass

    cdef struct Overrides:
        Strategy strategy
        Fault fault
        int threads
        int split
        int samples
        FallbackCounts* counts

    cdef struct Plan:
        Strategy strategy
        int threads
        int split
        int launches
        size_t scratch_bytes

    Plan make_plan(const Problem& problem, const DeviceFacts& device, const Overrides& overrides)
    vector[int64_t] sampled_positions(const Problem& problem, const Plan& plan) except +
    const char* strategy_name(Strategy strategy)


cdef extern from "cuda/device.h" namespace "pytopk::cuda" nogil:
    string describe_build()
    int device_count() except +
    void require_device(int ordinal) except +
    string describe_device(int ordinal) except +
    DeviceFacts device_facts(int ordinal) except +
    void launch_on(
        int ordinal, const Problem& problem, const Plan& plan, void* scratch, void* stream
    ) except +
