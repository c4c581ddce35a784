// A user's program, built with every warning as an error. It also checks what the headers bring with them.
#include <coexec/coexec.hpp>

#if defined(BOOST_CONFIG_HPP) || defined(BOOST_VERSION) || defined(LIB_URING_H)
#error "a public header includes Boost or liburing"
#endif

#include <chrono>
#include <vector>

using namespace coexec;
using namespace std::chrono_literals;

namespace {

// <linux/fs.h>, which liburing includes, has a macro of this name.
constexpr int BLOCK_SIZE = 21;  // NOLINT(readability-identifier-naming)

int block() { return BLOCK_SIZE; }

Task<int> answer(Executor& pool) {
  auto half = pool.submit(block);
  co_await shield(withTimeout(yield(), 1h));
  const std::vector work{block, block};
  co_return co_await half + co_await pool.invokeAny(work);
}

}  // namespace

int main() {
  ThreadPoolExecutor pool({.corePoolSize = 2, .maximumPoolSize = 8, .workQueue = WorkQueue::bounded(1000)});
  // A callable with no captures leaves a Runnable's inline storage unwritten, which -Wuninitialized can see.
  pool.execute([] {});
  MpmcQueue<int> results(1);
  const bool pushed = results.tryPush(pool.submit(answer(pool)).get(1h));
  return pushed && results.tryPop() == 2 * BLOCK_SIZE ? 0 : 1;
}
