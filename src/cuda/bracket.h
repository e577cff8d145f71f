// What the Bracket strategy adds to a plan. Plain C++.
#pragma once

#include "cuda/geometry.h"

namespace pytopk::cuda {

struct BracketPlan {};

}  // namespace pytopk::cuda
