// What the Transfer strategy adds to a plan. Plain C++.
#pragma once

#include "cuda/geometry.h"

namespace pytopk::cuda {

struct TransferPlan {};

}  // namespace pytopk::cuda
