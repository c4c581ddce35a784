#include <coexec/executor/thread_factory.hpp>

#include <coexec/executor/detail/executor_impl.hpp>

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <climits>
#include <format>
#include <system_error>

#include "base/native_thread.hpp"
#include "base/text.hpp"

namespace coexec {
namespace {

std::string_view truncateUtf8(std::string_view text, std::size_t maxLength) {
  if (text.size() <= maxLength) return text;
  const auto isContinuationByte = [](char byte) { return (static_cast<unsigned char>(byte) & 0xc0) == 0x80; };
  while (maxLength > 0 && isContinuationByte(text[maxLength])) --maxLength;
  return text.substr(0, maxLength);
}

/// Truncates the text around the number, so that the number and a dash before it always fit.
std::string formatThreadName(std::string_view pattern, std::string_view poolName, std::size_t number) {
  constexpr std::size_t kMaxNameLength = 15;
  const std::size_t placeholder = pattern.find("%d");
  if (!pattern.empty() && placeholder == std::string_view::npos)
    return std::string(truncateUtf8(pattern, kMaxNameLength));

  std::string_view before = pattern.empty() ? poolName : pattern.substr(0, placeholder);
  const std::string_view after = pattern.empty() ? "" : pattern.substr(placeholder + 2);
  const bool hasDash = pattern.empty() || before.ends_with('-');
  if (hasDash && !pattern.empty()) before.remove_suffix(1);
  const std::string suffix = std::format("{}{}", hasDash ? "-" : "", number);
  const std::string name = std::string(truncateUtf8(before, kMaxNameLength - suffix.size())) + suffix;
  return name + std::string(truncateUtf8(after, kMaxNameLength - name.size()));
}

void setNiceness(int niceness) {
  if (setpriority(PRIO_PROCESS, static_cast<id_t>(gettid()), niceness) == 0) return;
  const int error = errno;
  throw std::system_error(error, std::generic_category(),
                          std::format("cannot set a worker's niceness to {}", niceness));
}

}  // namespace

ThreadFactory::ThreadFactory(Options options) : options_(std::move(options)) {
  const auto minStackSize = static_cast<std::size_t>(PTHREAD_STACK_MIN);
  if (options_.stackSize != 0 && options_.stackSize < minStackSize)
    detail::throwInvalidArgument("stackSize must be at least {} bytes, not {}", minStackSize,
                                 options_.stackSize);
  if (const int niceness = options_.niceness.value_or(0); niceness < -20 || niceness > 19)
    detail::throwInvalidArgument("niceness must be from -20 to 19, not {}", niceness);
  for (const int cpu : options_.cpus) {
    if (cpu < 0 || cpu >= CPU_SETSIZE) detail::throwInvalidArgument("cpus: there is no CPU {}", cpu);
  }
}

detail::NativeThread ThreadFactory::startThread(const detail::ExecutorImpl& pool, std::size_t number,
                                                std::function<void()> body) const {
  if (make_) {
    detail::NativeThread thread(make_(Runnable(std::move(body))));
    if (thread) return thread;
    throw RejectedExecutionException(pool.getName() +
                                     " could not start a worker: its thread factory returned no thread");
  }
  return {{formatThreadName(options_.namePattern, pool.getName(), number), options_.stackSize, options_.cpus},
          [options = options_, &pool, body = std::move(body)] {
            if (options.niceness)
              pool.callHook(std::function<void()>([&] { setNiceness(*options.niceness); }));
            pool.callHook(options.onStart);
            body();
            pool.callHook(options.onExit);
          }};
}

}  // namespace coexec
