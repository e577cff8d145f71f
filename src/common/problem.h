// The description of one call, shared by every device.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define PYTOPK_HOST_DEVICE __host__ __device__ __forceinline__
#else
#define PYTOPK_HOST_DEVICE inline
#endif

#ifdef __CUDA_ARCH__
#define PYTOPK_ROLLED _Pragma("unroll 1")
#else
#define PYTOPK_ROLLED
#endif

namespace pytopk {

constexpr std::int64_t divide_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

// bool is a one-byte Unsigned.
enum class Kind : std::uint8_t { Unsigned, Signed, Float, BFloat };

struct ItemType {
  Kind kind;
  std::uint8_t size;  // bytes: 1, 2, 4 or 8
  bool byte_swapped;  // holds for the input and for the values, which keep its bytes
};

struct Ordering {
  bool largest;
  bool nan_last;  // false: NaN is above +inf
  bool by_magnitude;
};

// What a call does with its three arrays. `input` has n items along the axis.
enum class Operation : std::uint8_t {
  TopK,     // writes the best k to `values` and `indices`
  Kth,      // writes only the k-th; their strides along the axis are 0
  Mark,     // reads the k-th's position, or -1, from `indices`, and writes n bools to `values`
  Gather,   // reads k positions from `indices`, and writes the integers there, or -1 for -1, to `values`
  Scatter,  // writes `input`, which is packed: zeros, and the k `values` at those `indices` that are in range
  Merge,  // writes the best k of the lists in `merging` to `values` and `indices`, packed and in native order
};

// An integer for each row, of any type and alignment. The address is null if there are none.
struct RowIntegers {
  const char* address;
  ItemType type;
};

// Each row's best items in order, as values and int64 indices. Both are packed in C order, with `width` slots
// along the axis. Slots with the index -1 may follow the items.
struct SortedLists {
  const char* values;
  const char* indices;
  std::int64_t width;
  std::int64_t offset;  // is added to the indices
  bool byte_swapped;    // of the values
};

// No index may be in both lists of a row. Each has at most k slots, and together they have at least k.
struct Merging {
  SortedLists lists[2];
  std::int64_t neighbours;  // rows that lie side by side: the product of the extents after the axis
};

// One dimension. All strides are in bytes and may be negative, zero or unaligned.
struct Dim {
  std::int64_t extent;
  std::int64_t input_stride;
  std::int64_t value_stride;
  std::int64_t index_stride;
  std::int64_t length_stride;
  std::int64_t k_stride;
};

// Counted after unit dimensions are dropped and neighbours that tile memory are merged.
inline constexpr int kMaxDims = 32;

// For tests: spoils the sampled threshold, so that a fallback runs.
enum class Fault : std::uint8_t { None, TooFewCandidates, TooManyCandidates };

struct Problem {
  const char* input;
  char* values;
  char* indices;
  Operation operation;
  ItemType type;
  ItemType integer_type;  // Gather: of `values`. Scatter: of `indices`
  Ordering ordering;
  bool sorted;
  bool segmented;           // `lengths` holds the offsets of the rows in one flat input
  bool is_zeroed;           // Scatter on the CPU: the result holds zeros already
  std::uint8_t index_size;  // bytes: 4 or 8
  std::uint8_t least_k;     // to which `ks` are clamped. At 0, or in a row with no items, Kth gives padding
  std::int64_t rows;
  std::int64_t k;         // with `lengths` it may exceed n; with `ks` it is n
  RowIntegers lengths;    // TopK, Kth, Mark
  RowIntegers ks;         // Kth
  std::uint64_t padding;  // the value of a slot that a short row leaves over, in native byte order
  // TopK: unless it is 0, the distance from a row's `values` to its floor, an item that k others elsewhere
  // reach. A strategy may then leave out the items below that, and give the last slots the index -1.
  std::int64_t floor_distance;
  Merging merging;
  Dim axis;  // the extent is n, the items in a row
  // Normally `dims` numbers the rows. With axis=None on an array that no single stride walks, there is one
  // row, `dims` numbers its items, and axis.input_stride is unused.
  bool dims_number_items;
  int rank;
  Dim dims[kMaxDims];  // innermost first
};

}  // namespace pytopk
