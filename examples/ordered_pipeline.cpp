// Streams a million items through a pool. Results come out in input order, and only a few exist at a time.

#include <coexec/coexec.hpp>

#include <algorithm>
#include <atomic>
#include <iostream>
#include <ranges>
#include <string>

using namespace coexec;

constexpr int kItems = 1'000'000;
constexpr int kLimit = 256;

int main() {
  auto pool = fixedThreadPool(4);
  std::atomic<int> started = 0;
  int written = 0;
  int misplaced = 0;
  int mostInFlight = 0;

  auto format = [&](int item) {  // Runs on many threads at once.
    ++started;
    return std::to_string(item);
  };
  auto write = [&](const std::string& line) {  // Gets one result at a time, so it needs no lock.
    mostInFlight = std::max(mostInFlight, started - written - 1);
    if (std::stoi(line) != written) ++misplaced;
    ++written;
  };
  mapOrdered(pool, std::views::iota(0, kItems), kLimit, format, write).get();  // Reads the range lazily.

  std::cout << written << " items, " << misplaced << " out of order, at most " << mostInFlight
            << " in flight\n";
  return written == kItems && misplaced == 0 && mostInFlight <= kLimit ? 0 : 1;
}
