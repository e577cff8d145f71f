// How long a plan takes on normal data, which is what the choice among strategies goes by.
//
// A strategy's time is a sum over the kinds of work that one of its threads does. Their costs were fitted to
// an H100's times for 10,000 random shapes, types and layouts, so that the least estimate is seldom a slow
// plan.
#include <initializer_list>

#include "cuda/planner/task.h"

namespace pytopk::cuda {
namespace {

// The costs are in µs for each unit of the amount.
struct Work {
  double amount;
  double latency;     // on an idle GPU
  double throughput;  // more, for each time that the plan's threads fill the GPU
};

double total(const Task& task, double threads_per_row, std::initializer_list<Work> works) {
  const double fillings = task.rows * threads_per_row / (task.device.multiprocessors * kMaxThreads);
  double time = 0;
  for (const Work& work : works) time += work.amount * (work.latency + work.throughput * fillings);
  return time;
}

double when(bool condition, double amount = 1) { return condition ? amount : 0; }

// The sectors that a thread of a block moves, beyond those of a dense row.
double strided_sectors(const Task& task, double items) {
  const double apart = std::min<i64>(std::abs(task.problem.axis.input_stride), kSectorBytes);
  return when(task.addressing.access != Access::Dense, items * apart / kSectorBytes);
}

// Along an inner axis, the more lanes a row has, the less of each cache line a warp uses.
double crosswise_vectors(const Task& task, const Plan& plan) {
  return when(task.rows_interleave(), double(task.vectors) / std::min(plan.split, task.item_size));
}

double likely_candidates(const Task& task, const Sampling& sampling) {
  const double sampled =
      double(sampling.groups) * sampling.runs_per_group * sampling.run_items(task.vector_items);
  return task.n * (sampled > 0 ? std::min((sampling.rank + 1) / sampled, 1.0) : 1);
}

// The share of a buffer beyond which it is likely to need tightening.
double overflow(const Task& task, double candidates, int threads) {
  return std::max(candidates / task.capacity(threads) - 0.7, 0.0);
}

double lanes_time(const Task& task, const Plan& plan) {
  const double vectors = divide_up(task.vectors, plan.split), items = divide_up(task.n, plan.split);
  const bool narrows = task.vectors > plan.direct_vectors, is_odd = !task.addressing.whole_vectors;
  const double depth = bit_width(plan.network_size);
  const double ranked = divide_up(narrows ? task.k : task.vectors, plan.split) * task.vector_items * depth;
  const double shuffled = plan.network_size * depth * bit_width(plan.split / 2) * (1 + narrows);
  return total(task, plan.split,
               {{1, 1, 0.11},
                {vectors, 0.013, 0.32},
                {when(is_odd), 0.1, 0.78},
                {when(is_odd, items), 0.02, 0.043},
                {crosswise_vectors(task, plan), 0.008, 0.059},
                {when(narrows, vectors), 0.044, 0.21},
                {when(narrows && task.item_size >= 4, vectors * depth), 0.0018, 0.08},
                {when(narrows), 0.67, 0.29},
                {double(plan.network_size), 0.076, 0.38},
                {when(task.item_size <= 2, ranked), 0.00043, 0.0073},
                {when(task.item_size >= 4, ranked), 0.015, 0.05},
                {when(task.item_size == 8, shuffled), 0.016, 0.16}});
}

double warp_time(const Task& task, const Plan& plan) {
  const double vectors = divide_up(task.vectors, plan.split), items = divide_up(task.n, plan.split);
  const int capacity = plan.network_size * plan.split, depth = bit_width(capacity / 2);
  const bool searches = task.n > capacity, is_odd = !task.addressing.whole_vectors;
  const double chunks = std::ceil(vectors / (task.item_size == 1 ? 4 : 8));
  const double written = divide_up(task.k, plan.split);
  return total(task, plan.split,
               {{1, 1.3, 1.5},
                {when(searches), 1.4, 0},
                {when(searches, 2 * chunks - 1), 0.22, 2.6},          // all but the last are read twice
                {when(!is_odd && chunks > 2, vectors), 0.026, 0.42},  // and no longer from the L1 cache
                {when(task.item_size <= 2, vectors), 0, 0.041},
                {when(is_odd, items), 0.039, 0.095},
                {crosswise_vectors(task, plan), 0.0019, 0.054},
                {when(task.item_size == 8, vectors), 0.044, 0.52},
                {double(plan.network_size) * depth * depth, 0.0021, 0.0087},
                {when(is_odd, written), 0.08, 0.44},
                {when(task.item_size >= 4, written * task.k / 64), 0.26, 0.11}});  // digests that clash
}

double block_time(const Task& task, const Plan& plan) {
  const double threads = plan.split * plan.threads, candidates = likely_candidates(task, plan.sampling);
  const double part = double(task.vectors) / plan.split / kMaxThreads;
  return total(task, threads,
               {{1, 3.3, 4},
                {double(plan.threads) / kMaxThreads, 0.77, 0},
                {when(!task.addressing.whole_vectors), 0.35, 0.37},
                {when(task.item_size == 8), 0.32, 1.3},
                {task.vectors / threads, 0.11, 0.49},
                {part * task.idle_share(plan), 0, 6.8},
                {when(task.item_size == 1, part), 0.18, 0},
                {when(task.addressing.access != Access::Dense), 0.32, 1.9},
                {strided_sectors(task, task.n / threads), 0.15, 1},
                {std::min<double>(candidates, task.capacity(plan.threads)) / plan.threads, 0.51, 0.96},
                {overflow(task, candidates, plan.threads), 33, 0},
                {double(task.k) / task.n, 8.5, 5.7}});
}

double columns_time(const Task& task, const Plan& plan) {
  const double candidates = likely_candidates(task, plan.sampling);
  const double batches = divide_up(task.rows, plan.batch_rows), vectors = double(task.vectors) / plan.threads;
  return total(task, plan.threads,
               {{batches, 7, 0},
                {when(task.item_size == 8), 2.2, 0},
                {vectors, 0.0016, 0.72},
                {when(task.item_size == 1, vectors), 0, 0.47},
                {std::sqrt(task.n) / plan.threads, 0, 7.6},  // the sample
                {batches * candidates / kMaxThreads, 1.5, 1.2},
                {batches * candidates / task.n * task.vector_items, 1.5, 2.1},
                {double(task.k) / plan.threads, 4.6, 8.7}});
}

double grid_time(const Task& task, const Plan& plan) {
  const double threads = plan.split * plan.threads, candidates = likely_candidates(task, plan.sampling);
  const bool is_one_run = plan.merge_passes == 0;
  return total(task, threads,
               {{double(plan.launches), 2.6, 1.7},
                {task.vectors / threads, 0.028, 0.72},
                {when(task.item_size == 1, task.vectors / threads), 0.04, 0.25},
                {strided_sectors(task, task.n / threads), 0.2, 0.56},
                {when(task.rows_interleave(), candidates / threads), 0, 4.1},
                {when(is_one_run, candidates / kMaxThreads), 0.54, 0},
                {task.k / threads, 0.94, 4.1},
                {double(plan.merge_passes), 2, 1.1},
                {plan.merge_passes * candidates / threads, 0, 1.6}});
}

double sort_time(const Task& task, const Plan& plan) {
  const double threads = divide_up(task.n, plan.run_span) * plan.threads;
  const double run = std::min(task.n, plan.run_span), held = run / plan.threads;
  return total(task, threads,
               {{1, 2, 2.7},
                {double(plan.threads) / kMaxThreads, 2.5, 0.18},
                {held, 0.091, 0.28},
                {strided_sectors(task, held), 0.1, 0.69},
                {when(task.item_size == 1, run / kMaxThreads), 0.39, 0.81},  // ties take several rounds
                {task.k / threads, 0.13, 0.75},
                {when(task.rows_interleave(), task.k / threads), 0.89, 1.6},
                {double(plan.merge_passes), 3.7, 16},
                {when(plan.merge_passes > 0), 0.74, 0},
                {plan.merge_passes * task.k / threads, 0.55, 0}});
}

}  // namespace

double estimated_time(const Task& task, const Plan& plan) {
  // In the order of Strategy. Radix is Grid without its sample.
  constexpr decltype(&lanes_time) kTimes[] = {nullptr,      lanes_time, warp_time, block_time,
                                              columns_time, grid_time,  grid_time, sort_time};
  return kTimes[int(plan.strategy)](task, plan);
}

}  // namespace pytopk::cuda
