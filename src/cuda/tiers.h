// How the Ragged strategy shares rows among the others. Plain C++.
//
// Teams of lanes take the short rows straight from the lengths. A first kernel lists the rest in tables, each
// for one launch of Block: modest rows, for small blocks; medium rows; pieces of long rows, whose results go
// to scratch; and for each long row the values of its pieces as one row. That row's ties are in the order of
// their positions, too.
#pragma once

#include "cuda/plan.h"

namespace pytopk::cuda {

struct Tiers {
  Binning binning;
  Plan short_rows, tables[Bins::kTables];
  std::size_t scratch_bytes;
};

// For a problem whose plan is Ragged.
Tiers plan_tiers(const Problem& problem, const Plan& plan);

// The problem that a table's rows pose, but for their addresses and lengths.
Problem problem_of_table(const Problem& problem, Bins::Table table);

}  // namespace pytopk::cuda
