// The statistics of a threshold that is taken from a sample.
#pragma once

#include <algorithm>
#include <cmath>

#include "common/problem.h"

namespace pytopk {

// A sample of a row of n items is dealt to `groups` of `group_items` each. This is the least rank among the
// groups' best items that fewer than k items reach only by a chance of `deviations` sigma.
PYTOPK_HOST_DEVICE int safe_rank(std::int64_t n, std::int64_t k, int groups, std::int64_t group_items,
                                 float deviations) {
  const float share = float(k) / n;
  // In shuffled data, the groups that hold a winner are binomial. The last term corrects for the skew.
  const float chance = -std::expm1(group_items * std::log1p(-std::min(share, 0.999f)));
  const float shuffled = groups * chance + deviations * std::sqrt(groups * chance * (1 - chance)) +
                         (deviations * deviations - 1) * std::max(1 - 2 * chance, 0.0f) * (1.0f / 6);
  // In sorted data, every sampled winner is in a group of its own.
  const float sorted = groups * share * group_items + 2;
  // The k-th best of any distinct items is a sure bound.
  return std::min<std::int64_t>(std::min<float>(std::max(shuffled, sorted) + 1, groups), k);
}

// If most groups held a winner, their best items would say little about the k-th.
inline constexpr double kMostWinnersPerGroup = 0.55;

}  // namespace pytopk
