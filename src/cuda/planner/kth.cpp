#include "cuda/planner/task.h"

namespace pytopk::cuda {

Plan plan_bracket(const Task&) { return {}; }
Plan choose_for_kth(const Task&) { return {}; }

}  // namespace pytopk::cuda
