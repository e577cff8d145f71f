// This folder's code is compiled once for each instruction set, in a .cpp file of that name. Each includes
// this header, then switches the compiler's target, then includes select.h.
//
// Everything with external linkage must therefore be included here. Otherwise the linker might give one
// instruction set's copy of an inline function to another.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <memory>
#include <mutex>
#include <numeric>
#include <type_traits>
#include <utility>
#include <vector>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "common/key.h"
#include "common/row.h"
#include "cpu/batches.h"
#include "cpu/buffer.h"
#include "cpu/plan.h"
#include "cpu/sort.h"
#include "cpu/walks.h"
#include "cpu/workers.h"

#define PYTOPK_PRAGMA(text) _Pragma(#text)
#ifdef __clang__
#define PYTOPK_BEGIN_TARGET(features) \
  PYTOPK_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define PYTOPK_END_TARGET PYTOPK_PRAGMA(clang attribute pop)
#else
#define PYTOPK_BEGIN_TARGET(features) PYTOPK_PRAGMA(GCC push_options) PYTOPK_PRAGMA(GCC target(features))
#define PYTOPK_END_TARGET PYTOPK_PRAGMA(GCC pop_options)
#endif

namespace pytopk::cpu {

using Entry = void(const Problem&, const Plan&, Worker&);
Entry select_baseline, select_avx2, select_avx512;

}  // namespace pytopk::cpu
