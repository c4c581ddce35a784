#include "runtime/unhandled_exception_reporter.hpp"

#include <coexec/base/detail/synchronization.hpp>
#include <coexec/base/errors.hpp>
#include <coexec/runtime/detail/scheduler.hpp>

#include <utility>

#include "base/text.hpp"

namespace coexec::detail {
namespace {

constinit thread_local const UnhandledExceptionReporter* activeReporter = nullptr;

}  // namespace

void UnhandledExceptionReporter::print(const UnhandledExceptionReporter* reporter, const char* prefix,
                                       const std::exception_ptr& exception) noexcept {
  try {
    logLine((reporter != nullptr ? reporter->getName() + ": " : "") + prefix + describeException(exception));
  } catch (const std::bad_alloc&) {
    logLine(prefix);
  }
}

void UnhandledExceptionReporter::report(UnhandledExceptionReporter* reporter,
                                        const std::exception_ptr& exception) noexcept {
  if (reporter == nullptr || !reporter->callHandler(exception))
    print(reporter, "unhandled exception: ", exception);
}

bool UnhandledExceptionReporter::callHandler(const std::exception_ptr& exception) noexcept {
  // An unhandled exception from within the handler would otherwise cause unbounded recursion.
  if (!handler_ || activeReporter == this) return false;
  // This increments and then reads `isRetired_`, while retire() sets that and then reads the count. So either
  // the handler is skipped, or retire() waits for it.
  ++activeCallCount_;
  bool isHandled = !isRetired_;
  const UnhandledExceptionReporter* outer = std::exchange(activeReporter, this);
  try {
    if (isHandled) handler_(exception);
  } catch (...) {
    print(this, "onUnhandledException threw: ", std::current_exception());
    isHandled = false;
  }
  activeReporter = outer;
  COEXEC_ASSERT(activeCallCount_.load(kRelaxed) > 0);
  --activeCallCount_;
  return isHandled;
}

void UnhandledExceptionReporter::retire() noexcept {
  isRetired_ = true;
  for (Backoff backoff; activeCallCount_ > (activeReporter == this ? 1 : 0);) backoff.pause();
}

void reportUnhandled(const TaskContext& context, const std::exception_ptr& exception) noexcept {
  if (context.isStoppedOrExpired() && isInterruption(exception)) return;
  UnhandledExceptionReporter::report(getServices(context).getReporter().get(), exception);
}

}  // namespace coexec::detail
