#include "cpu/topk.h"

#include "cpu/merge.h"
#include "cpu/simd/entries.h"
#include "cpu/transfer.h"

namespace pytopk::cpu {
namespace {

std::vector<std::string> find_instruction_sets() {
  std::vector<std::string> found{"baseline"};
#ifdef __x86_64__
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi2")) return found;
  found.push_back("avx2");
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512dq")) {
    found.push_back("avx512");
  }
#endif
  return found;
}

// In the order of instruction_sets().
constexpr Entry* kEntries[] = {
    select_baseline,
#ifdef __x86_64__
    select_avx2,
    select_avx512,
#endif
};

}  // namespace

const std::vector<std::string>& instruction_sets() {
  static const std::vector<std::string> sets = find_instruction_sets();
  return sets;
}

bool topk(const Problem& problem, const Plan& plan, int instruction_set, Interrupted interrupted) try {
  Worker caller(interrupted, plan.counts);
  if (problem.operation == Operation::Gather) {
    gather(problem, plan, caller);
  } else if (problem.operation == Operation::Scatter) {
    scatter(problem, plan, caller);
  } else if (problem.operation == Operation::Merge) {
    merge(problem, plan, caller);
  } else {
    kEntries[instruction_set](problem, plan, caller);
  }
  return true;
} catch (const Stopped&) {
  return false;
}

}  // namespace pytopk::cpu
