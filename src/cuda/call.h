// The one argument of every kernel.
#pragma once

#include "common/key.h"
#include "common/problem.h"
#include "cuda/packing.h"
#include "cuda/plan.h"

namespace pytopk::cuda {

struct Call {
  KeyRule keys;
  Packing packing;
  int blocks_per_row;
  int pass;         // 0 sorts runs, and each later one merges them
  u32 tiles;        // of a merged run
  i64 merged_span;  // the distance between the runs that this pass merges
  i64 first_row;
  u32 batch_rows;
  char* scratch;
  Plan plan;
  Problem problem;
};

// What a kernel is compiled for.
struct FormatId {
  int item_size;
  bool huge;   // positions need 64 bits
  bool dense;  // Access::Dense
};

using Kernel = void (*)(Call);

}  // namespace pytopk::cuda
