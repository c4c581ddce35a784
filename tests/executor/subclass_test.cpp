// What a user's executor gets by overriding doExecute alone, and the Runnable that it is given.
#include "support/support.hpp"

namespace coexec::test {
namespace {

static_assert(std::movable<Runnable> && !std::copyable<Runnable>);

TEST_EACH_FORM(do_execute_is_enough_for_the_whole_interface) {
  Log log;
  ScriptedExecutor executor;
  executor.execute(log.note("ran"));
  BOOST_CHECK_EQUAL(log.text(), "ran");
  BOOST_CHECK_EQUAL(waitOn(form, executor.submit(returningTask, 7)), 7);
  BOOST_CHECK_EQUAL(waitOn(form, executor.invokeAll(Jobs{returning(8)})).at(0).resultNow(), 8);
  BOOST_CHECK_EQUAL(waitOn(form, executor.invokeAny(Jobs{returning(9)})), 9);
  BOOST_CHECK(waitOn(form, executor.submit([] { return &this_task::executor(); })) == &executor);
}

TEST_EACH_FORM(runnable_destroyed_or_overwritten_unrun_cancels_its_future) {
  HoldingExecutor executor;
  auto destroyed = executor.submit(returning(1));
  auto overwritten = executor.submit(returning(2));
  auto moved = executor.submit(returning(3));
  executor.take(0);
  auto task = executor.take(1);
  task = executor.take(2);
  task.run();
  CHECK_OUTCOME(waitOn(form, destroyed), "cancelled");
  CHECK_OUTCOME(waitOn(form, overwritten), "cancelled");
  BOOST_CHECK_EQUAL(waitOn(form, moved), 3);
}

TEST_CASE(exception_from_do_execute_reaches_the_submitter) {
  ScriptedExecutor executor([](Runnable /*task*/) { throw Boom(); });
  CHECK_OUTCOME(executor.submit(returning(1)), "boom");
}

TEST_EACH_FORM(resumption_arrives_through_do_execute) {
  Pending pending;
  HoldingExecutor executor;
  auto future = executor.submit(awaiting(pending.future));
  executor.take(0).run();
  pending.promise.setValue(7);
  BOOST_CHECK(!future.isDone());
  executor.take(1).run();
  BOOST_CHECK_EQUAL(waitOn(form, future), 7);
}

TEST_EACH_FORM(resumption_that_is_refused_or_destroyed_runs_elsewhere_with_a_stop_requested) {
  for (const bool throws : {false, true}) {
    Pending pending;
    ScriptedExecutor executor([&](Runnable task) {
      const bool isResumption = pending.future.isDone();
      if (!isResumption) task.run();
      if (isResumption && throws) throw Boom();
    });
    auto future = executor.submit([&, waker = currentThread()]() -> Task<bool> {
      co_await pending.future;
      co_return this_task::stopRequested() && currentThread() != waker;
    });
    pending.promise.setValue(1);
    BOOST_CHECK(waitOn(form, future));
  }
}

TEST_CASE(close_waits_for_a_suspended_coroutine) {
  Pending pending;
  ScriptedExecutor executor;
  auto future = executor.submit(awaiting(pending.future));
  Background closer([&] { executor.close(); });
  BOOST_CHECK(closer.isBlocked());
  pending.promise.setValue(7);
  BOOST_CHECK_EQUAL(closer.outcome(), "ok");
  BOOST_CHECK_EQUAL(future.resultNow(), 7);
}

TEST_CASE(resumptions_go_to_do_resume_where_that_is_overridden) {
  class Separating : public Executor {
   public:
    ~Separating() override { close(); }
    Log log;

   private:
    void doExecute(Runnable task) override {
      log.add("new");
      task.run();
    }
    void doResume(Runnable resumption) override {
      log.add("resumed");
      resumption.run();
    }
  } executor;
  Pending pending;
  const Future<int> result = executor.submit(awaiting(pending.future));
  pending.promise.setValue(4);
  BOOST_CHECK_EQUAL(result.get(), 4);
  BOOST_CHECK_EQUAL(executor.log.text(), "new resumed");
}

}  // namespace
}  // namespace coexec::test
