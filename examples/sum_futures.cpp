// Splits a sum over a pool and adds up the futures: first by blocking, then by awaiting.

#include <coexec/coexec.hpp>

#include <cstdint>
#include <iostream>
#include <vector>

using namespace coexec;

constexpr std::int64_t kLimit = 1'000'000;
constexpr std::int64_t kSlice = 100'000;

std::int64_t sumSlice(std::int64_t first) {
  std::int64_t sum = 0;
  for (std::int64_t n = first; n < first + kSlice; ++n) sum += n;
  return sum;
}

std::vector<Future<std::int64_t>> submitSlices(Executor& pool) {
  std::vector<Future<std::int64_t>> slices;
  for (std::int64_t first = 1; first <= kLimit; first += kSlice)
    slices.push_back(pool.submit(sumSlice, first));
  return slices;
}

std::int64_t sumBlocking(Executor& pool) {
  std::int64_t total = 0;
  for (auto& slice : submitSlices(pool)) total += slice.get();  // The thread waits.
  return total;
}

Task<std::int64_t> sumAwaiting(Executor& pool) {
  std::int64_t total = 0;
  for (auto& slice : submitSlices(pool)) total += co_await slice;  // The thread is free for other work.
  co_return total;
}

int main() {
  auto pool = fixedThreadPool(4);
  const std::int64_t blocking = sumBlocking(pool);
  const std::int64_t awaiting = pool.submit(sumAwaiting(pool)).get();
  std::cout << "get():    " << blocking << "\nco_await: " << awaiting << '\n';

  const std::int64_t expected = kLimit * (kLimit + 1) / 2;
  return blocking == expected && awaiting == expected ? 0 : 1;
}
