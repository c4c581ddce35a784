#include "support/outcomes.hpp"

#include <boost/test/unit_test.hpp>
#include <chrono>
#include <coexec/coexec.hpp>
#include <future>
#include <system_error>
#include <thread>

namespace coexec::test {

std::string describe(const std::exception_ptr& failure) {
  if (!failure) return "ok";
  try {
    std::rethrow_exception(failure);
  } catch (const Boom& boom) {
    return boom.what();
  } catch (const ExecutionException& wrapper) {
    return "failed(" + describe(wrapper.cause()) + ")";
  } catch (const CancellationException&) {
    return "cancelled";
  } catch (const TimeoutException&) {
    return "timeout";
  } catch (const InterruptedException&) {
    return "interrupted";
  } catch (const RejectedExecutionException&) {
    return "rejected";
  } catch (const DeadlockException&) {
    return "deadlock";
  } catch (const std::future_error& error) {
    return error.code() == std::future_errc::broken_promise ? "broken_promise" : "future_error";
  } catch (const std::invalid_argument&) {
    return "invalid_argument";
  } catch (const std::logic_error&) {
    return "logic_error";
  } catch (const std::system_error&) {
    return "system_error";
  } catch (const std::bad_alloc&) {
    return "bad_alloc";
  } catch (const std::exception& other) {
    return std::string("unexpected: ") + other.what();
  } catch (...) {
    return "not a std::exception";
  }
}

std::string outcomeOf(const std::function<void()>& action) {
  try {
    action();
  } catch (...) {
    return describe(std::current_exception());
  }
  return describe(nullptr);
}

std::string messageOf(const std::function<void()>& action) {
  try {
    action();
  } catch (const std::exception& error) {
    return error.what();
  }
  return "";
}

bool contains(std::string_view text, std::string_view part) { return text.contains(part); }

void waitUntil(const std::function<bool()>& condition) {
  while (!condition()) std::this_thread::sleep_for(std::chrono::microseconds(200));
}

void checkOutcome(const std::exception_ptr& failure, std::string_view expected, const char* expression,
                  const char* file, int line) {
  const std::string actual = describe(failure);
  BOOST_CHECK_MESSAGE(actual == expected, file << '(' << line << "): " << expression << " ended with \""
                                               << actual << "\", not \"" << expected << '"');
}

}  // namespace coexec::test
