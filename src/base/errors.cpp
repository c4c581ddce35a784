#include <coexec/base/errors.hpp>

#include <coexec/base/count.hpp>
#include <coexec/base/detail/assert.hpp>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <typeinfo>
#include <utility>

#include "base/text.hpp"

namespace coexec {

ExecutionException::ExecutionException(const std::exception_ptr& cause)
    : runtime_error("the task failed: " + detail::describeException(detail::getRootCause(cause))),
      cause_(detail::getRootCause(cause)) {}

std::size_t Count::requireAtLeast(std::int64_t minimum, const char* setting) const {
  if (value_ < minimum)
    detail::throwInvalidArgument("{} must be at least {}, not {}", setting, minimum, value_);
  return static_cast<std::size_t>(value_);
}

namespace detail {
namespace {

/// Returns the exception object if a handler for `const Caught&` would catch it, and otherwise null.
template <typename Caught>
const Caught* castException(const std::exception_ptr& exception) noexcept {
  if (!exception) return nullptr;
  // The type test that libstdc++ makes for a handler, without the microsecond that a throw takes. It is
  // equivalent to C++26's std::exception_ptr_cast.
  void* object = nullptr;
  static_assert(sizeof object == sizeof exception);
  std::memcpy(static_cast<void*>(&object), static_cast<const void*>(&exception), sizeof object);
  return typeid(Caught).__do_catch(exception.__cxa_exception_type(), &object, 1)
             ? static_cast<const Caught*>(object)
             : nullptr;
}

}  // namespace

std::exception_ptr getRootCause(const std::exception_ptr& exception) noexcept {
  const auto* wrapper = castException<ExecutionException>(exception);
  return wrapper != nullptr ? wrapper->cause() : exception;
}

std::string describeException(const std::exception_ptr& exception) {
  if (const auto* error = castException<std::exception>(exception)) return error->what();
  return exception ? "an exception that does not derive from std::exception" : "no exception";
}

bool isInterruption(const std::exception_ptr& exception) noexcept {
  return castException<InterruptedException>(exception) != nullptr;
}

void rethrowAndClear(std::exception_ptr& exception) {
  COEXEC_ASSERT(exception != nullptr);
  std::rethrow_exception(std::exchange(exception, nullptr));
}

void throwLogicError(const char* message) { throw std::logic_error(message); }

void failAssertion(const char* condition, std::source_location location) noexcept {
  std::fprintf(stderr, "coexec: %s:%u: assertion failed: %s\n", location.file_name(), location.line(),
               condition);
  std::abort();
}

void throwInterrupted() { throw InterruptedException(); }

}  // namespace detail
}  // namespace coexec
