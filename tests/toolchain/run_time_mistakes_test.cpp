// The mistakes that only show at run time. Each throws std::logic_error with one line that names it.
#include "support/support.hpp"

namespace coexec::test {
namespace {

void checkSays(const std::function<void()>& mistake, std::string_view expected) {
  try {
    mistake();
    BOOST_ERROR("nothing was thrown instead of: " << expected);
  } catch (const std::logic_error& error) {
    CHECK_CONTAINS(error.what(), expected);
    BOOST_CHECK(!contains(error.what(), "\n"));
  }
}

#define CHECK_SAYS(expression, expected) checkSays([&] { static_cast<void>(expression); }, expected)

template <typename Handle>
void moveFrom(Handle& handle) {
  [[maybe_unused]] const Handle taken = std::move(handle);
}

TEST_EACH_FORM(task_awaited_twice) {
  constexpr std::string_view kSpent = "this Task is empty: it was already awaited";
  auto pool = fixedThreadPool(1);
  Task<int> task = returningTask(1);
  BOOST_CHECK_EQUAL(waitOn(form, task), 1);  // A named Task needs no std::move for this.
  CHECK_SAYS(waitOn(form, task), kSpent);
  CHECK_SAYS(whenAll(task), kSpent);
  CHECK_SAYS(withTimeout(task, kNever), kSpent);
  CHECK_SAYS(pool.submit(std::move(task)), kSpent);
}

TEST_EACH_FORM(wait_that_owns_work_awaited_twice) {
  auto both = whenAll(returningTask(1), returningTask(2));
  waitOn(form, both);
  CHECK_SAYS(waitOn(form, both), "this waitable was already waited on");
}

TEST_EACH_FORM(future_whose_value_was_taken) {
  Pending pending;
  pending.promise.setValue(1);
  waitOn(form, std::move(pending.future));
  CHECK_SAYS(waitOn(form, pending.future), "its value was already taken");
}

TEST_CASE(moved_from_future_of_each_kind) {
  constexpr std::string_view kEmpty = "this future is empty: it was moved from";
  ManualExecutor executor;
  Future<int> future = executor.submit(returningTask(1));
  SharedFuture<int> shared = executor.submit(returningTask(1)).share();
  ScheduledFuture<int> scheduled = executor.schedule(returningTask(1), kNever);
  FutureTask<int> futureTask(returningTask(1));
  CompletionService<int> service(executor);
  TaskHandle handle = service.submit(returningTask(1));
  moveFrom(future);
  moveFrom(shared);
  moveFrom(scheduled);
  moveFrom(futureTask);
  moveFrom(handle);
  CHECK_SAYS(future.get(), kEmpty);
  CHECK_SAYS(future.cancel(), kEmpty);
  CHECK_SAYS(std::move(future).share(), kEmpty);
  CHECK_SAYS(shared.get(), kEmpty);
  CHECK_SAYS(scheduled.getDelay(), kEmpty);
  CHECK_SAYS(futureTask.run(), kEmpty);
  CHECK_SAYS(executor.execute(futureTask), kEmpty);
  CHECK_SAYS(handle.whenDone(), kEmpty);
}

TEST_CASE(moved_from_promise_runnable_and_wait) {
  ManualExecutor executor;
  Promise<int> promise;
  Runnable runnable(returning(1));
  auto sleep = sleepFor(kNever);
  moveFrom(promise);
  moveFrom(runnable);
  moveFrom(sleep);
  CHECK_SAYS(promise.setValue(1), "this Promise is empty: it was moved from");
  CHECK_SAYS(promise.future(), "this Promise is empty: it was moved from");
  CHECK_SAYS(runnable.run(), "this Runnable is empty");
  CHECK_SAYS(executor.execute(std::move(runnable)), "this Runnable is empty");
  CHECK_SAYS(sleep.get(), "or moved from");
}

TEST_CASE(moved_from_listener_stream_and_file) {
  io::TcpListener listener = io::TcpListener::bind("127.0.0.1", 0);
  io::Stream stream = io::connect("127.0.0.1", listener.localPort()).get();
  io::File file = io::File::open("/dev/null", io::OpenMode::Read).get();
  moveFrom(listener);
  moveFrom(stream);
  moveFrom(file);
  CHECK_SAYS(listener.accept().get(), "this listener is empty");
  CHECK_SAYS(listener.localPort(), "this listener is empty");
  CHECK_SAYS(stream.readLine(1).get(), "this Stream is empty");
  CHECK_SAYS(stream.writeAll("text").get(), "this Stream is empty");
  CHECK_SAYS(stream.shutdownWrite(), "this Stream is empty");
  CHECK_SAYS(file.size().get(), "this File is empty");
}

TEST_CASE(result_read_without_waiting) {
  Pending pending;
  CHECK_SAYS(pending.future.resultNow(), "resultNow() was called on a future whose task is still running");
  pending.promise.setValue(1);
}

TEST_CASE(executor_asked_for_outside_a_task) {
  CHECK_SAYS(this_task::executor(), "this code is not running on an executor");
}

}  // namespace
}  // namespace coexec::test
