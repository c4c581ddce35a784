#include "executor/pool/pool_size_config.hpp"

#include <coexec/base/cpus.hpp>

#include <algorithm>

#include "base/text.hpp"

namespace coexec::detail {

PoolSizeConfig PoolSizeConfig::from(const ThreadPoolOptions& options, std::size_t queueCapacity) {
  PoolSizeConfig config{.keepAliveTime = options.keepAliveTime,
                        .allowCoreThreadTimeOut = options.allowCoreThreadTimeOut};
  if (options.maximumPoolSize) config.setMaximum(*options.maximumPoolSize);
  if (options.corePoolSize) {
    config.setCore(*options.corePoolSize);
  } else {
    config.core = options.maximumPoolSize ? config.maximum : availableCpus();
  }
  const std::size_t sizeWithoutGrowth = std::max<std::size_t>(config.core, 1);
  if (!options.maximumPoolSize) config.maximum = sizeWithoutGrowth;
  config.validate();

  if (config.maximum > sizeWithoutGrowth && options.growth == Growth::QueueFirst &&
      (options.workQueue.isDefault() || queueCapacity == WorkQueue::kUnbounded)) {
    throwInvalidArgument(
        "maximumPoolSize {} would never be reached: the pool grows past corePoolSize only when its queue is "
        "full. Set workQueue to a small WorkQueue::bounded(n), or growth to Growth::ThreadsFirst",
        config.maximum);
  }
  return config;
}

void PoolSizeConfig::validate() const {
  if (maximum < core)
    throwInvalidArgument(
        "corePoolSize {} is above maximumPoolSize {}; to change both, use resize(core, maximum)", core,
        maximum);
  if (const auto nanos = keepAliveTime.value().count(); nanos < 0)
    throwInvalidArgument("keepAliveTime must not be negative, but is {} ns", nanos);
  if (allowCoreThreadTimeOut && !keepAliveTime.isPositive())
    throw std::invalid_argument("allowCoreThreadTimeOut requires a keepAliveTime above zero, not 0");
}

}  // namespace coexec::detail
