// Compiled with -fno-rtti. The library then handles jobs and waiters whose classes have no type_info.

#include <coexec/coexec.hpp>

int main() {
  using namespace std::chrono_literals;
  coexec::Latch twoRuns(2);
  coexec::ThreadPoolExecutor pool;
  pool.scheduleAtFixedRate([&] { twoRuns.countDown(); }, 0ms, 1ms);
  twoRuns.wait().get();
  coexec::CompletionService<int> service(pool);
  service.submit([]() -> coexec::Task<int> {
    co_await coexec::sleepFor(1ms);
    co_return 3;
  });
  return service.next().get()->get() + pool.invokeAny([] { return 4; }).get() == 7 ? 0 : 1;
}
