// Usage: print_formats metrics|trace NAME. Runs tasks on pools of that name, and prints that format.

#include <coexec/coexec.hpp>
#include <iostream>
#include <string_view>

using namespace coexec;

struct Tiny {
  void operator()() const {}
};

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  ThreadPoolExecutor pool({.name = argv[2], .corePoolSize = 2, .timing = true});
  const ThreadPoolExecutor namesake({.name = argv[2], .workQueue = WorkQueue::unbounded()});
  Trace trace(pool);
  for (int count = 0; count < 100; ++count) pool.execute(Tiny());
  pool.close();
  if (std::string_view(argv[1]) == "trace") {
    trace.write(std::cout);
  } else {
    std::cout << prometheusText();
  }
}
