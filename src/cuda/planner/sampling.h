// How large a sample to take, and which of its ranks to trust.
#pragma once

#include "cuda/planner/task.h"

namespace pytopk::cuda {

// Margins against too few candidates, in standard deviations. A costlier fallback gets a wider one.
inline constexpr double kBlockDeviations = 3.7;
inline constexpr double kColumnsDeviations = 4.1;

// One row's failure holds up the whole call, which should then happen to about one call in 2000.
inline double grid_deviations(const Task& task) { return std::sqrt(2 * std::log(200.0 * task.rows)); }

Sampling block_sampling(const Task& task, int threads);
Sampling columns_sampling(const Task& task);
// Large enough that about `room` candidates suffice for sorted data too.
Sampling grid_sampling(const Task& task, int threads, double room);

// How many items pass the threshold, as the mean plus `deviations` sigma: in shuffled and in sorted data.
double shuffled_candidates(const Task& task, const Sampling& sampling, double deviations);
double sorted_candidates(const Task& task, const Sampling& sampling, double deviations);

}  // namespace pytopk::cuda
