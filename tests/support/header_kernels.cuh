// Thin kernels over the public header. Block b serves row b, with its own count and k.
#include <pytopk/block.cuh>

struct Rows {
  const int *counts, *ks;
  int n, largest, nan_last;

  __device__ pytopk::Order order() const { return {largest != 0, nan_last != 0}; }
};

// Selects in place, twice with one storage: pairs of keys and positions, then the keys `alone`.
template <class Key, int kThreads, int kItems, class Position>
__device__ void select_pairs(Rows rows, Key* keys, Position* positions, Key* alone) {
  using TopK = pytopk::BlockTopK<Key, kThreads, kItems, Position>;
  extern __shared__ uint4 shared[];
  TopK topk(*reinterpret_cast<typename TopK::Storage*>(shared));
  const int first = blockIdx.x * rows.n + threadIdx.x;
  Key paired[kItems], single[kItems];
  Position numbers[kItems];
  for (int i = 0; i < kItems; ++i) {
    paired[i] = single[i] = keys[first + i * kThreads];
    numbers[i] = i * kThreads + threadIdx.x;
  }
  topk.select(paired, numbers, rows.counts[blockIdx.x], rows.ks[blockIdx.x], rows.order());
  topk.select(single, rows.counts[blockIdx.x], rows.ks[blockIdx.x], rows.order());
  for (int i = 0; i < kItems; ++i) {
    const int place = first + i * kThreads;
    keys[place] = paired[i], positions[place] = numbers[i], alone[place] = single[i];
  }
}

// The last thread writes, since every thread must know the result.
template <class Key, int kThreads>
__device__ void select_kth(Rows rows, const Key* keys, Key* kths, int* tallies) {
  using Kth = pytopk::BlockKth<Key, kThreads>;
  __shared__ typename Kth::Storage storage;
  const int row = blockIdx.x;
  const auto kth = Kth(storage).select(keys + row * rows.n, rows.counts[row], rows.ks[row], rows.order());
  if (threadIdx.x != kThreads - 1) return;
  kths[row] = kth.key;
  tallies[3 * row] = kth.better, tallies[3 * row + 1] = kth.equal, tallies[3 * row + 2] = kth.tied;
}

#define KERNELS(name, Key, kThreads, kItems)                                                          \
  extern "C" __global__ void __launch_bounds__(kThreads)                                              \
      topk_##name(const int* counts, const int* ks, int n, int largest, int nan_last, Key* keys,      \
                  long long* positions, Key* alone) {                                                 \
    select_pairs<Key, kThreads, kItems>({counts, ks, n, largest, nan_last}, keys, positions, alone);  \
  }                                                                                                   \
  extern "C" __global__ void __launch_bounds__(kThreads)                                              \
      kth_##name(const int* counts, const int* ks, int n, int largest, int nan_last, const Key* keys, \
                 Key* kths, int* tallies) {                                                           \
    select_kth<Key, kThreads>({counts, ks, n, largest, nan_last}, keys, kths, tallies);               \
  }
