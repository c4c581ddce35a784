#pragma once

#include <coexec/base/detail/atomic.hpp>

#include <cstdint>
#include <memory>

namespace coexec::detail {

/// Starts at 1 and is incremented in the child of a fork, where the library's threads no longer exist.
extern std::uint32_t processGeneration;
/// Makes later forks increment `processGeneration`. Idempotent.
void registerForkHandler();

/// Returns the process's Service, which is created on first use and again in the child of a fork. It is never
/// destroyed, so that static objects may use it while the program exits. Concurrent first calls may each
/// construct one; all but the published one are discarded.
template <typename Service>
Service& getProcessSingleton() {
  struct Instance {
    Service service;
    std::uint32_t generation = processGeneration;
    Instance* parentInstance = nullptr;  // stays reachable, for leak checkers
  };
  static constinit Atomic<Instance*> current{nullptr};

  Instance* instance = current.load();
  if (instance != nullptr && instance->generation == processGeneration) return instance->service;
  registerForkHandler();
  auto created = std::make_unique<Instance>();
  created->parentInstance = instance;
  return current.compare_exchange_strong(instance, created.get()) ? created.release()->service
                                                                  : instance->service;
}

}  // namespace coexec::detail
