// Gather and Scatter, which move items by their positions and look at no keys.
#pragma once

#include "cpu/plan.h"
#include "cpu/workers.h"

namespace pytopk::cpu {

void gather(const Problem& problem, const Plan& plan, Worker& caller);
void scatter(const Problem& problem, const Plan& plan, Worker& caller);

}  // namespace pytopk::cpu
