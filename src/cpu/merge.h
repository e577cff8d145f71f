// Merge, which joins two sorted lists of each row.
#pragma once

#include "cpu/plan.h"
#include "cpu/workers.h"

namespace pytopk::cpu {

void merge(const Problem& problem, const Plan& plan, Worker& caller);

}  // namespace pytopk::cpu
