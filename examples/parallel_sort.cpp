// A fork-join merge sort. whenAll forks the two halves, and idle workers steal them.

#include <coexec/coexec.hpp>

#include <algorithm>
#include <cstddef>
#include <iostream>
#include <numeric>
#include <random>
#include <span>
#include <vector>

using namespace coexec;

constexpr std::size_t kSerialBelow = 4096;

Task<> mergeSort(std::span<int> values) {
  if (values.size() < kSerialBelow) {
    std::ranges::sort(values);
    co_return;
  }
  const std::span<int> left = values.first(values.size() / 2);
  const std::span<int> right = values.subspan(left.size());
  co_await whenAll(mergeSort(left), mergeSort(right));
  std::vector<int> merged(values.size());
  std::ranges::merge(left, right, merged.begin());
  std::ranges::copy(merged, values.begin());
}

int main() {
  std::vector<int> expected(500'000);
  std::iota(expected.begin(), expected.end(), 0);
  std::vector<int> values = expected;
  std::shuffle(values.begin(), values.end(), std::mt19937(1));

  auto pool = fixedThreadPool(4);
  pool.submit(mergeSort(values)).get();

  const bool sorted = values == expected;
  std::cout << values.size() << " values are " << (sorted ? "sorted" : "not sorted") << '\n';
  return sorted ? 0 : 1;
}
