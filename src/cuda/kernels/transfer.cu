#include "cuda/launcher.h"

namespace pytopk::cuda {

namespace {

void enqueue(Launcher&) {}

std::vector<Kernel> list(FormatId format) { return {}; }

}  // namespace

KernelSet transfer_kernels() { return {enqueue, list}; }

}  // namespace pytopk::cuda
