#pragma once

#include <coexec/base/detail/process.hpp>
#include <coexec/executor/thread_pool_executor.hpp>

namespace coexec::detail {

enum class BlockingCalls : std::uint8_t { Files, NameLookups };

/// Returns the pool for calls that have no non-blocking form. Each kind has its own, so that a slow name
/// server cannot delay file operations.
template <BlockingCalls Kind>
ThreadPoolExecutor& getBlockingPool() {
  struct Service {
    ThreadPoolExecutor pool{{.name = Kind == BlockingCalls::Files ? "coexec-file" : "coexec-dns",
                             .corePoolSize = 8,
                             .workQueue = WorkQueue::unbounded()}};
  };
  return getProcessSingleton<Service>().pool;
}

}  // namespace coexec::detail
