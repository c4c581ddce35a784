// Outcomes as short strings, so that a failed check prints what happened instead.
#pragma once

#include <exception>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace coexec::test {

// The exception that tasks in these tests throw.
class Boom : public std::runtime_error {
 public:
  explicit Boom(const char* message = "boom") : std::runtime_error(message) {}
};

// "ok" for no exception, a Boom's message, "failed(CAUSE)" for an ExecutionException, and otherwise
// "cancelled", "timeout", "interrupted", "rejected", "deadlock" or the name of a standard exception.
std::string describe(const std::exception_ptr& failure);

std::string outcomeOf(const std::function<void()>& action);

// The what() of the exception that `action` throws.
std::string messageOf(const std::function<void()>& action);

bool contains(std::string_view text, std::string_view part);

// Polls a state that offers nothing to wait on. The watchdog reports one that never comes.
void waitUntil(const std::function<bool()>& condition);

void checkOutcome(const std::exception_ptr& failure, std::string_view expected, const char* expression,
                  const char* file, int line);

}  // namespace coexec::test

#define CHECK_OUTCOME(expression, expected)                          \
  do {                                                               \
    std::exception_ptr thrown;                                       \
    try {                                                            \
      static_cast<void>(expression);                                 \
    } catch (...) {                                                  \
      thrown = std::current_exception();                             \
    }                                                                \
    checkOutcome(thrown, expected, #expression, __FILE__, __LINE__); \
  } while (false)

#define CHECK_CONTAINS(text, part) BOOST_CHECK_PREDICATE(contains, (text)(part))
