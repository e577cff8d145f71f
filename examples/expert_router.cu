// A mixture-of-experts router in one kernel: a softmax over each token's logits, and its likeliest experts.
//
//   include=$(python -P -c 'import pytopk; print(pytopk.get_include())')
//   nvcc -std=c++17 -arch=native -I "$include" examples/expert_router.cu --run
#include <cmath>
#include <cstdio>
#include <cub/block/block_reduce.cuh>
#include <pytopk/block.cuh>

constexpr int kThreads = 64, kExpertsPerThread = 4;

// A block serves a token. There are up to 256 `experts`, of which it gets the k likeliest, best first.
extern "C" __global__ void __launch_bounds__(kThreads)
    route(const float* logits, int experts, int k, int* chosen, float* weights) {
  using TopK = pytopk::BlockTopK<float, kThreads, kExpertsPerThread, int>;
  using Sum = cub::BlockReduce<float, kThreads>;
  __shared__ TopK::Storage topk_storage;
  __shared__ Sum::TempStorage sum_storage;
  __shared__ float greatest, total;
  const size_t token = blockIdx.x;

  float own[kExpertsPerThread], best[kExpertsPerThread];
  int numbers[kExpertsPerThread];
  for (int i = 0; i < kExpertsPerThread; ++i) {
    numbers[i] = i * kThreads + threadIdx.x;
    best[i] = own[i] = numbers[i] < experts ? logits[token * experts + numbers[i]] : -INFINITY;
  }
  // Logits rank as their probabilities do, and the first winner is the maximum that the softmax needs.
  TopK(topk_storage).select(best, numbers, experts, k);
  if (threadIdx.x == 0) greatest = best[0];
  __syncthreads();

  for (float& logit : own) logit = expf(logit - greatest);
  const float sum = Sum(sum_storage).Sum(own);
  if (threadIdx.x == 0) total = sum;
  __syncthreads();

  for (int i = 0, rank = threadIdx.x; i < kExpertsPerThread && rank < k; ++i, rank += kThreads) {
    chosen[token * k + rank] = numbers[i];
    weights[token * k + rank] = expf(best[i] - greatest) / total;
  }
}

int main() {
  constexpr int kTokens = 4, kExperts = 160, kChosen = 6;
  struct Batch {
    float logits[kTokens * kExperts], weights[kTokens * kChosen];
    int chosen[kTokens * kChosen];
  }* batch;
  cudaError_t error = cudaMallocManaged(&batch, sizeof(Batch));
  if (!error) {
    for (int i = 0; i < kTokens * kExperts; ++i) batch->logits[i] = 4 * std::sin(float(i) * i);
    route<<<kTokens, kThreads>>>(batch->logits, kExperts, kChosen, batch->chosen, batch->weights);
    error = cudaGetLastError();
  }
  if (error || (error = cudaDeviceSynchronize())) {
    std::fprintf(stderr, "%s\n", cudaGetErrorString(error));
    return 1;
  }
  for (int token = 0; token < kTokens; ++token) {
    std::printf("token %d:", token);
    for (int i = token * kChosen; i < (token + 1) * kChosen; ++i)
      std::printf("  expert %3d %.3f", batch->chosen[i], batch->weights[i]);
    std::printf("\n");
  }
}
