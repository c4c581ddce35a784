// The main of every native contestant. It can also be run by hand, under a profiler for instance:
//
//   echo execute workers=2 size=500000 repeats=200 | contestant-coexec coexec
#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <string>

#include "protocol.hpp"
#include "scenarios/malloc_count.hpp"
#include "scenarios/scenario.hpp"

namespace perf {
namespace {

Count fieldOr(const Fields& fields, const std::string& name, Count fallback) {
  const auto found = fields.find(name);
  return found == fields.end() ? fallback : static_cast<Count>(found->second);
}

Shape shapeOf(const Fields& fields) {
  return {.workers = fieldOr(fields, "workers", 1),
          .size = fieldOr(fields, "size", 1),
          .callers = fieldOr(fields, "callers", 1),
          .steps = fieldOr(fields, "steps", 0),
          .uneven = fieldOr(fields, "uneven", 0) != 0,
          .pause = std::chrono::nanoseconds(fieldOr(fields, "pause", 0)),
          .repeats = fieldOr(fields, "repeats", 1)};
}

Message answer(const Entry& entry, const Fields& request) {
  const Shape shape = shapeOf(request);
  countMallocs(fieldOr(request, "countMallocs", 0) != 0);

  const Count mallocsBefore = mallocCount();
  const auto start = Clock::now();
  auto [operations, figures] = entry.run(shape);
  const std::chrono::duration<double, std::nano> wall = Clock::now() - start;
  const Count mallocs = mallocCount() - mallocsBefore;

  figures["operations"] = static_cast<double>(operations);
  figures["wall"] = wall.count();
  figures["mallocs"] = static_cast<double>(mallocs);
  return {"ok", figures};
}

void list(const Catalog& offered) {
  std::cout << offered.version << '\n';
  for (const Entry& entry : offered.entries) std::cout << entry.contestant << ' ' << entry.scenario << '\n';
}

void serve(const Catalog& offered, const std::string& contestant) {
  for (std::string line; std::getline(std::cin, line);) {
    const Message request = Message::parse(line);
    const auto entry = std::ranges::find_if(offered.entries, [&](const Entry& candidate) {
      return candidate.contestant == contestant && candidate.scenario == request.verb;
    });
    require(entry != offered.entries.end(), "no such contestant and scenario here; see --list");
    std::cout << answer(*entry, request.fields).format() << '\n' << std::flush;
  }
}

}  // namespace
}  // namespace perf

int main(int argc, char** argv) {
  int status = EXIT_SUCCESS;
  try {
    perf::require(argc == 2, "expected one argument: --list, or a contestant's name");
    if (std::string(argv[1]) == "--list") {
      perf::list(perf::catalog());
    } else {
      perf::serve(perf::catalog(), argv[1]);
    }
  } catch (const std::exception& error) {
    std::cerr << argv[0] << ": " << error.what() << '\n';
    status = EXIT_FAILURE;
  }
  std::cout.flush();
  // A pool's destructor would wait for the coroutines that the memory workload left asleep.
  std::_Exit(status);
}
