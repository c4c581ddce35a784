#include "plugin.hpp"

using namespace coexec;

namespace {

template <class... Types>
std::vector<std::size_t> layoutOf() {
  return {sizeof(Types)..., alignof(Types)...};
}

Task<int> doubled(Future<int> future) { co_return 2 * co_await future; }

Plugin describe() {
  return {
      .layout =
          layoutOf<ThreadPoolExecutor, ThreadPoolExecutor::Options, Runnable, Future<int>, FutureTask<int>,
                   Promise<int>, Task<int>, Task<int>::promise_type, MpmcQueue<int>, CompletionService<int>>,
      .stopRequested = [] { return this_task::stopRequested(); },
      .executor = [] { return &this_task::executor(); },
      .submit = [](Executor& executor, int (*work)()) { return executor.submit(work); },
      .doubled = doubled,
      .get = [](Future<int>& future) { return future.get(); },
  };
}

}  // namespace

#ifdef NDEBUG
Plugin releasePlugin() { return describe(); }
#else
Plugin debugPlugin() { return describe(); }
#endif
