// GCC 16 miscompiles some expressions that contain co_await. Each case checks a spelling that the manual
// recommends instead, and its comment shows the form that it replaces.
#include "support/support.hpp"

namespace coexec::test {
namespace {

Task<int> logAndReturn(Log& log, int value) {
  log.add("await");
  co_return value;
}

int logAndReturnNow(Log& log, int value) {
  log.add("call");
  return value;
}

// `co_return isCached ? 0 : co_await f();` awaits f() even if isCached is true.
TEST_EACH_FORM(conditional_initializer_awaits_only_the_selected_operand) {
  Log log;
  const auto load = [&](bool isCached) -> Task<int> {
    const int value = isCached ? 0 : co_await logAndReturn(log, 7);
    co_return value;
  };
  BOOST_CHECK_EQUAL(waitOn(form, load(true)), 0);
  BOOST_CHECK_EQUAL(log.text(), "");
  BOOST_CHECK_EQUAL(waitOn(form, load(false)), 7);
  BOOST_CHECK_EQUAL(log.text(), "await");
}

// `co_return left && co_await f();` awaits f() even if left is false.
TEST_EACH_FORM(logical_and_initializer_short_circuits) {
  Log log;
  const auto evaluate = [&](bool left) -> Task<bool> {
    const bool result = left && co_await logAndReturn(log, 1);
    co_return result;
  };
  BOOST_CHECK(!waitOn(form, evaluate(false)));
  BOOST_CHECK_EQUAL(log.text(), "");
  BOOST_CHECK(waitOn(form, evaluate(true)));
  BOOST_CHECK_EQUAL(log.text(), "await");
}

// `co_return left || co_await f();` awaits f() even if left is true.
TEST_EACH_FORM(logical_or_initializer_short_circuits) {
  Log log;
  const auto evaluate = [&](bool left) -> Task<bool> {
    const bool result = left || co_await logAndReturn(log, 0);
    co_return result;
  };
  BOOST_CHECK(waitOn(form, evaluate(true)));
  BOOST_CHECK_EQUAL(log.text(), "");
  BOOST_CHECK(!waitOn(form, evaluate(false)));
  BOOST_CHECK_EQUAL(log.text(), "await");
}

// `g(isCached ? 0 : co_await f())` awaits f() even if isCached is true.
TEST_EACH_FORM(argument_from_a_local_awaits_only_the_selected_operand) {
  Log log;
  const auto load = [&](bool isCached) -> Task<int> {
    const int argument = isCached ? 0 : co_await logAndReturn(log, 7);
    co_return logAndReturnNow(log, argument);
  };
  BOOST_CHECK_EQUAL(waitOn(form, load(true)), 0);
  BOOST_CHECK_EQUAL(log.text(), "call");
  BOOST_CHECK_EQUAL(waitOn(form, load(false)), 7);
  BOOST_CHECK_EQUAL(log.text(), "call await call");
}

// `const std::optional<int> value = isCached ? 0 : co_await f();` awaits f() even if isCached is true,
// because the initializer is converted. So does `total += isCached ? 0 : co_await f();`.
TEST_EACH_FORM(auto_local_awaits_only_the_selected_operand) {
  Log log;
  const auto load = [&](bool isCached) -> Task<std::optional<int>> {
    const auto value = isCached ? 0 : co_await logAndReturn(log, 7);
    co_return value;
  };
  BOOST_CHECK(waitOn(form, load(true)) == 0);
  BOOST_CHECK_EQUAL(log.text(), "");
  BOOST_CHECK(waitOn(form, load(false)) == 7);
  BOOST_CHECK_EQUAL(log.text(), "await");
}

TEST_EACH_FORM(if_condition_short_circuits) {
  Log log;
  const auto evaluate = [&](bool left) -> Task<int> {
    if (left && co_await logAndReturn(log, 1)) co_return 7;
    co_return 0;
  };
  BOOST_CHECK_EQUAL(waitOn(form, evaluate(false)), 0);
  BOOST_CHECK_EQUAL(log.text(), "");
  BOOST_CHECK_EQUAL(waitOn(form, evaluate(true)), 7);
  BOOST_CHECK_EQUAL(log.text(), "await");
}

// `while (count < 2 && co_await f())` awaits f() a third time.
TEST_EACH_FORM(loop_that_breaks_on_the_await_stops_at_its_condition) {
  Log log;
  const auto loop = [&]() -> Task<int> {
    int count = 0;
    while (count < 2) {
      if (!co_await logAndReturn(log, 1)) break;
      ++count;
    }
    co_return count;
  };
  BOOST_CHECK_EQUAL(waitOn(form, loop()), 2);
  BOOST_CHECK_EQUAL(log.text(), "await await");
}

// `log.text().empty() && co_await f()` is an internal compiler error: the left operand has a temporary with
// a destructor.
TEST_EACH_FORM(left_operand_from_a_local_compiles_and_short_circuits) {
  Log log;
  const auto evaluate = [&]() -> Task<bool> {
    const bool isEmpty = log.text().empty();
    const bool result = isEmpty && co_await logAndReturn(log, 1);
    co_return result;
  };
  BOOST_CHECK(waitOn(form, evaluate()));
  BOOST_CHECK(!waitOn(form, evaluate()));
  BOOST_CHECK_EQUAL(log.text(), "await");
}

// `std::array{co_await mutex.lock(), co_await failToLock()}` never destroys the first guard.
TEST_EACH_FORM(array_of_locals_unlocks_if_a_later_await_throws) {
  Mutex mutex;
  const auto failToLock = []() -> Task<Mutex::Guard> {
    co_await failingTask();
    std::unreachable();
  };
  const auto lockBoth = [&]() -> Task<> {
    auto first = co_await mutex.lock();
    auto second = co_await failToLock();
    const std::array guards{std::move(first), std::move(second)};
  };
  CHECK_OUTCOME(waitOn(form, lockBoth()), "boom");
  BOOST_CHECK(mutex.tryLock().has_value());
}

// `std::vector<int>{g(), co_await f()}` awaits f() before it calls g().
TEST_EACH_FORM(list_of_locals_is_evaluated_in_order) {
  Log log;
  const auto collect = [&]() -> Task<std::vector<int>> {
    const int first = logAndReturnNow(log, 1);
    const int second = co_await logAndReturn(log, 2);
    co_return std::vector<int>{first, second};
  };
  BOOST_CHECK((waitOn(form, collect()) == std::vector{1, 2}));
  BOOST_CHECK_EQUAL(log.text(), "call await");
}

// In C++23, `for (int value : co_await f(capture))` destroys the temporaries of its range expression twice,
// or never if the await throws.
TEST_EACH_FORM(range_from_a_local_destroys_its_temporaries_once) {
  const auto capture = std::make_shared<int>(7);
  const auto listValues = [](std::shared_ptr<int> value, bool fails) -> Task<std::vector<int>> {
    if (fails) throw Boom();
    co_return std::vector{*value, *value};
  };
  const auto sumValues = [&](bool fails) -> Task<int> {
    int sum = 0;
    const auto values = co_await listValues(capture, fails);
    for (const int value : values) sum += value;
    co_return sum;
  };
  BOOST_CHECK_EQUAL(waitOn(form, sumValues(false)), 14);
  CHECK_OUTCOME(waitOn(form, sumValues(true)), "boom");
  BOOST_CHECK_EQUAL(capture.use_count(), 1);
}

// This needs no rewriting. The library relies on it for every callable that is passed inside a co_await.
TEST_CASE(temporary_closure_in_an_await_is_destroyed_once) {
  const auto capture = std::make_shared<int>(7);
  auto pool = fixedThreadPool(1);
  const auto submitTemporary = [&]() -> Task<int> {
    co_return co_await pool.submit([capture] { return *capture; });
  };
  BOOST_CHECK_EQUAL(submitTemporary().get(), 7);
  BOOST_CHECK_EQUAL(capture.use_count(), 1);
}

}  // namespace
}  // namespace coexec::test
