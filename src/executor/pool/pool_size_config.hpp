#pragma once

#include <coexec/executor/thread_pool_options.hpp>

namespace coexec::detail {

/// How many workers a pool keeps, and for how long.
struct PoolSizeConfig {
  /// Applies the defaults. Throws std::invalid_argument for invalid options, or a maximum that is
  /// unreachable.
  static PoolSizeConfig from(const ThreadPoolOptions& options, std::size_t queueCapacity);

  void setCore(Count size) { core = size.requireAtLeast(0, "corePoolSize"); }
  void setMaximum(Count size) { maximum = size.requireAtLeast(1, "maximumPoolSize"); }
  /// Throws std::invalid_argument if the settings contradict each other.
  void validate() const;

  std::size_t core = 0;
  std::size_t maximum = 0;
  Duration keepAliveTime;
  bool allowCoreThreadTimeOut = false;
};

}  // namespace coexec::detail
