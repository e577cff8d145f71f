// The tuned path of every operation, for host memory.
#pragma once

#include <string>
#include <vector>

#include "cpu/plan.h"
#include "cpu/workers.h"

namespace pytopk::cpu {

// Those that this machine runs, the best last.
const std::vector<std::string>& instruction_sets();

// Needs rows > 0. `instruction_set` indexes instruction_sets(). Returns false, with the results
// incomplete, if `interrupted` said so. Throws std::bad_alloc.
bool topk(const Problem& problem, const Plan& plan, int instruction_set, Interrupted interrupted);

}  // namespace pytopk::cpu
