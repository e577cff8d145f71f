#include "cuda/planner/task.h"

namespace pytopk::cuda {

Plan plan_transfer(const Task&) { return {}; }

}  // namespace pytopk::cuda
