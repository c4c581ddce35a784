#include "support/support.hpp"

namespace coexec::test {
namespace {

template <class Error, class... All>
constexpr bool kStandsAlone =
    std::derived_from<Error, std::exception> && (std::derived_from<Error, All> + ...) == 1;

template <class... Errors>
constexpr bool kCanBeToldApart = (kStandsAlone<Errors, Errors...> && ...);

static_assert(
    kCanBeToldApart<ExecutionException, CancellationException, TimeoutException, InterruptedException,
                    RejectedExecutionException, DeadlockException, std::invalid_argument>);

TEST_EACH_FORM(execution_exception_carries_the_very_exception_and_its_message) {
  const auto original = std::make_exception_ptr(Boom("disk on fire"));
  Pending pending;
  pending.promise.setException(original);
  try {
    waitOn(form, pending.future);
    BOOST_ERROR("the wait did not throw");
  } catch (const ExecutionException& error) {
    BOOST_CHECK(error.cause() == original);
    CHECK_OUTCOME(error.rethrowCause(), "disk on fire");
    CHECK_CONTAINS(error.what(), "disk on fire");
  }
}

TEST_EACH_FORM(chain_of_futures_reports_the_root_cause) {
  auto pool = fixedThreadPool(3);
  auto root = pool.submit(failing("root"));
  auto middle = submitWaiter(form, pool, [&]() -> Future<int>& { return root; });
  auto top = submitWaiter(form, pool, [&]() -> Future<int>& { return middle; });
  CHECK_OUTCOME(waitOn(form, top), "failed(root)");
}

TEST_EACH_FORM(task_may_throw_something_that_is_not_an_exception_class) {
  auto pool = fixedThreadPool(1);
  CHECK_OUTCOME(waitOn(form, pool.submit([]() -> int { throw 7; })), "failed(not a std::exception)");
}

TEST_CASE(rejection_says_whether_the_pool_was_full_or_shut_down) {
  Blocker blocker;
  ThreadPoolExecutor pool({.name = "billing", .corePoolSize = 1, .workQueue = WorkQueue::bounded(37)});
  for (int task = 0; task < 38; ++task) pool.execute(blocker.job());
  const auto whenFull = messageOf([&] { pool.execute(returning(1)); });
  CHECK_CONTAINS(whenFull, "billing");
  CHECK_CONTAINS(whenFull, "full");
  CHECK_CONTAINS(whenFull, "37");

  pool.shutdown();
  const auto whenShutDown = messageOf([&] { pool.execute(returning(1)); });
  CHECK_CONTAINS(whenShutDown, "billing");
  CHECK_CONTAINS(whenShutDown, "shut down");
  blocker.release();
}

TEST_EACH_FORM(each_way_that_a_wait_ends_names_its_cause) {
  Pending pending;
  CHECK_CONTAINS(messageOf([&] { waitAtMost(form, pending.future, 0s); }), "time");
  whileStopped([&] { CHECK_CONTAINS(messageOf([&] { waitOn(form, pending.future); }), "stop"); });
  pending.future.cancel();
  CHECK_CONTAINS(messageOf([&] { waitOn(form, pending.future); }), "cancel");
}

TEST_CASE(cause_is_described_as_a_handler_would_see_it) {
  struct Padding {
    virtual ~Padding() = default;
    std::array<int, 5> numbers{};
  };
  struct Indirect : Padding, virtual Boom {};
  struct Hidden : private Boom {};
  struct Wrapper : Padding, ExecutionException {
    Wrapper() : ExecutionException(std::make_exception_ptr(Boom("root"))) {}
  };
  const auto said = [](auto thrown) {
    return std::string(ExecutionException(std::make_exception_ptr(thrown)).what());
  };
  static const Boom kPointedTo;
  BOOST_CHECK_EQUAL(said(Indirect()), "the task failed: boom");
  BOOST_CHECK_EQUAL(said(Wrapper()), "the task failed: root");
  for (const std::string& opaque : {said(Hidden()), said(7), said(&kPointedTo), said(nullptr)})
    CHECK_CONTAINS(opaque, "does not derive from std::exception");
}

}  // namespace
}  // namespace coexec::test
