#include "support/support.hpp"

namespace coexec::test {
namespace {

// Each case runs for a TaskLocal and for a thread_local that a hook carries, which must behave alike.
enum class Carried { Local, Hooked };
constexpr std::array kCarriedKinds{"local", "hooked"};
#define TEST_EACH_KIND(name) TEST_VARIANTS(name, false, Carried, kCarriedKinds)
#define TEST_EACH_KIND_AND_FORM(name) TEST_VARIANTS(name, true, Carried, kCarriedKinds)

const TaskLocal<std::string> kId;
thread_local std::string threadId;

// Not inline: see currentThread.
[[gnu::noinline]] std::string swapThreadId(std::string id) { return std::exchange(threadId, std::move(id)); }
[[gnu::noinline]] std::string seen() { return kId.get() != nullptr ? *kId.get() : threadId; }

class Bound {
 public:
  Bound(Carried kind, const std::string& id) {
    if (kind == Carried::Local) {
      binding_.emplace(kId, id);
      return;
    }
    static std::once_flag added;
    std::call_once(added, [] { addContextHook([] { return threadId; }, swapThreadId); });
    outer_ = swapThreadId(id);
  }
  ~Bound() {
    if (!binding_) swapThreadId(outer_);
  }

 private:
  std::optional<TaskLocal<std::string>::Binding> binding_;
  std::string outer_;
};

Task<std::string> seenAfterSuspending() {
  const std::string before = seen();
  co_await sleepFor(100us);
  co_return before + "/" + seen();
}

Task<std::string> seenUnder(Carried kind, std::string id) {
  const std::string inherited = seen();
  const Bound bound(kind, id);
  co_await yield();
  co_return inherited + ">" + co_await seenAfterSuspending();
}

TEST_CASE(inner_binding_hides_the_outer_until_it_ends) {
  const TaskLocal<int> other;
  BOOST_CHECK(kId.get() == nullptr);
  {
    const auto outer = kId.bind("outer");
    const auto number = other.bind(7);
    {
      const auto inner = kId.bind("inner");
      BOOST_CHECK_EQUAL(seen(), "inner");
      BOOST_CHECK_EQUAL(*other.get(), 7);
    }
    BOOST_CHECK_EQUAL(seen(), "outer");
    std::thread([] { BOOST_CHECK(kId.get() == nullptr); }).join();
  }
  BOOST_CHECK(kId.get() == nullptr && other.get() == nullptr);
}

TEST_CASE(binding_that_ends_out_of_turn_lasts_until_those_inside_it_have) {
  const TaskLocal<int> other;
  std::optional<TaskLocal<std::string>::Binding> outer(std::in_place, kId, "outer");
  {
    const auto inner = other.bind(1);
    outer.reset();
    BOOST_CHECK_EQUAL(seen(), "outer");
  }
  BOOST_CHECK(kId.get() == nullptr);
}

TEST_CASE(value_outlives_its_binding_and_goes_before_the_result_is_published) {
  const TaskLocal<std::shared_ptr<int>> key;
  const auto value = std::make_shared<int>(5);
  BusyPool busy;
  Future<int> read;
  Future<int> cancelled;
  {
    const auto bound = key.bind(value);
    read = busy.pool.submit([&] { return **key.get(); });
    cancelled = busy.pool.submit(returning(1));
  }
  cancelled.cancel();
  BOOST_CHECK_EQUAL(value.use_count(), 2);
  busy.blocker.release();
  BOOST_CHECK_EQUAL(read.get(), 5);
  BOOST_CHECK_EQUAL(value.use_count(), 1);
}

TEST_CASE(task_that_rebinds_and_submits_its_successor_holds_no_earlier_value) {
  const TaskLocal<std::shared_ptr<int>> key;
  const auto value = std::make_shared<int>();
  Promise<long> sharers;
  Future<long> atTheEnd = sharers.future();
  std::function<void(int)> step;
  ThreadPoolExecutor pool({.corePoolSize = 1});
  step = [&](int left) {
    const auto bound = key.bind(value);
    left > 0 ? pool.execute([&step, left] { step(left - 1); }) : void(sharers.setValue(value.use_count()));
  };
  pool.execute([&] { step(1000); });
  BOOST_CHECK_EQUAL(atTheEnd.get(), 3);
}

TEST_VARIANTS(every_executor_passes_it_to_each_kind_of_work, false, ExecutorKind, kExecutorKinds) {
  for (const Carried carried : {Carried::Local, Carried::Hooked}) {
    Log log;
    AnyExecutor executor(kind, log);
    const FutureTask task(seen);
    const auto note = [&log] { log.add(seen()); };
    {
      const Bound bound(carried, "a");
      executor->execute(note);
      executor->execute(task);
      BOOST_CHECK_EQUAL(executor->submit(seenAfterSuspending).get(), "a/a");
      BOOST_CHECK_EQUAL(executor->schedule(seen, 1ms).get(), "a");
      BOOST_CHECK_EQUAL(executor->invokeAny(seen, seen).get(), "a");
      BOOST_CHECK_EQUAL(std::get<1>(executor->invokeAll(seen, seen).get()).get(), "a");
      CompletionService<std::string> service(*executor);
      service.submit(seen);
      BOOST_CHECK_EQUAL(service.take().get(), "a");
      parallelFor(*executor, 0, 3, [&](int /*index*/) { note(); }).get();
      mapOrdered(
          *executor, std::array{1}, 1, [](int /*item*/) { return seen(); },
          [&](const std::string& id) { log.add(id + seen()); })
          .get();
    }
    BOOST_CHECK_EQUAL(task.get(), "a");
    BOOST_CHECK_EQUAL(executor->submit(seen).get(), "");
    executor.close();
    BOOST_CHECK_EQUAL(log.count("a"), 4U);
    BOOST_CHECK_EQUAL(log.count("aa"), 1U);
  }
}

TEST_EACH_KIND(every_way_into_a_pool_passes_it_on) {
  FullPool full(Queue::Bounded, RejectionPolicy::callerRuns());
  ThreadPoolExecutor pool({.workQueue = WorkQueue::priority(2, 10)});
  const FutureTask byHand(seen);
  Log log;
  const FutureTask repeated([&] { log.add(seen()); });
  const Bound bound(kind, "a");
  BOOST_CHECK_EQUAL(full.pool.submit(seen).get(), "a");
  BOOST_CHECK_EQUAL(pool.submit(Priority{1}, seen).get(), "a");
  BOOST_CHECK_EQUAL(pool.trySubmit(seen).value().get(), "a");
  BOOST_CHECK_EQUAL(pool.submitWhenRoom(seen).get().get(), "a");
  byHand.run();
  BOOST_CHECK_EQUAL(byHand.get(), "a");
  repeated.runAndReset();
  const Bound inner(kind, "b");
  repeated.runAndReset();
  BOOST_CHECK_EQUAL(log.text(), "a b");
}

TEST_EACH_KIND(periodic_task_has_it_in_every_run) {
  Log log;
  ManualExecutor executor;
  {
    const Bound bound(kind, "a");
    executor.scheduleAtFixedRate([&] { log.add(seen()); }, 1s, 1s);
  }
  executor.advance(3s);
  BOOST_CHECK_EQUAL(log.text(), "a a a");
  BOOST_CHECK_EQUAL(seen(), "");
}

TEST_EACH_KIND(task_has_what_is_bound_when_it_is_first_awaited) {
  Task<std::string> task = seenAfterSuspending();
  const Bound bound(kind, "a");
  BOOST_CHECK_EQUAL(task.get(), "a/a");
}

TEST_EACH_KIND_AND_FORM(children_inherit_it_and_leak_none_to_a_sibling_or_parent) {
  const Bound bound(kind, "p");
  for (int round = 0; round < 20; ++round) {
    const auto [left, right] = waitOn(form, whenAll(seenUnder(kind, "l"), seenUnder(kind, "r")));
    BOOST_CHECK_EQUAL(left, "p>l/l");
    BOOST_CHECK_EQUAL(right, "p>r/r");
    BOOST_CHECK_EQUAL(seen(), "p");
  }
  BOOST_CHECK_EQUAL(waitOn(form, shield(withTimeout(seenUnder(kind, "c"), kNever))), "p>c/c");
  BOOST_CHECK_EQUAL(waitOn(form, firstSuccess(seenUnder(kind, "c"))), "p>c/c");
}

TEST_EACH_KIND_AND_FORM(spawned_child_has_what_was_bound_at_its_spawn) {
  const auto body = [kind](TaskScope& scope) -> Task<std::string> {
    Future<std::string> first = scope.spawn(seenAfterSuspending);
    const Bound bound(kind, "b");
    Future<std::string> second = scope.spawn(seenUnder(kind, "c"));
    co_await scope.join();
    co_return first.resultNow() + " " + second.resultNow() + " " + seen();
  };
  const Bound bound(kind, "a");
  BOOST_CHECK_EQUAL(waitOn(form, withScope(body)), "a/a b>c/c b");
}

TEST_EACH_KIND(suspended_coroutine_leaves_nothing_on_its_worker_or_takes_its_wakers) {
  Event go;
  ThreadPoolExecutor pool({.corePoolSize = 1});
  Future<std::string> suspended = pool.submit([&]() -> Task<std::string> {
    const Bound bound(kind, "mine");
    co_await go.wait();
    co_return seen();
  });
  BOOST_CHECK_EQUAL(pool.submit(seen).get(), "");
  const Bound wakers(kind, "waker");
  go.set();
  BOOST_CHECK_EQUAL(suspended.get(), "mine");
}

TEST_EACH_KIND_AND_FORM(task_that_its_waiter_runs_has_only_its_own) {
  ThreadPoolExecutor pool({.corePoolSize = 1});
  const auto outer = [&]() -> Task<std::string> {
    Future<std::string> inner = pool.submit(seen);
    const Bound bound(kind, "waiter");
    std::string result;
    if (form == Form::Get) {
      result = inner.get();
    } else {
      result = co_await inner;
    }
    co_return result + " " + seen();
  };
  const Bound bound(kind, "submitter");
  BOOST_CHECK_EQUAL(pool.submit(outer).get(), "submitter waiter");
}

TEST_EACH_KIND(it_lasts_across_another_librarys_awaitable) {
  std::jthread resumer;
  const std::function<void(std::coroutine_handle<>)> resume = [&](std::coroutine_handle<> handle) {
    resumer = std::jthread(handle);
  };
  ThreadPoolExecutor pool({.corePoolSize = 1});
  const auto work = [&]() -> Task<std::string> {
    const Bound bound(kind, "a");
    co_await ResumeThrough{&resume};
    co_return seen();
  };
  BOOST_CHECK_EQUAL(pool.submit(work).get(), "a");
}

Detached logWhatATaskSees(Log& log) { log.add(co_await seenAfterSuspending()); }

TEST_EACH_KIND(task_that_another_librarys_coroutine_awaits_has_it) {
  Log log;
  const Bound bound(kind, "a");
  logWhatATaskSees(log);
  log.waitForEntries(1);
  BOOST_CHECK_EQUAL(log.text(), "a/a");
}

TEST_EACH_KIND(callback_has_its_registrars_and_not_its_settlers) {
  Log log;
  Pending pending;
  {
    const Bound bound(kind, "registrar");
    pending.future.onDone([&] { log.add(seen()); });
  }
  pending.future.onDone([&] { log.add("none" + seen()); });
  const Bound bound(kind, "settler");
  pending.promise.setValue(1);
  BOOST_CHECK_EQUAL(log.text() + " " + seen(), "registrar none settler");
}

TEST_CASE(awaitable_that_has_passed_on_its_handle_still_sees_the_binding) {
  Log log;
  const std::function<void(std::coroutine_handle<>)> resume = [&](std::coroutine_handle<> handle) {
    std::jthread(handle).join();
    settle();
    log.add(seen());
  };
  ThreadPoolExecutor pool({.corePoolSize = 2});
  pool.prestartAllCoreThreads();
  pool.execute([&]() -> Task<> {
    const auto bound = kId.bind("a");
    co_await ResumeThrough{&resume};
    log.add("resumed");
  });
  log.waitForEntries(2);
  BOOST_CHECK_EQUAL(log.text(), "a resumed");
}

TEST_CASE(executor_that_has_passed_on_a_resumption_sees_no_task) {
  Log log;
  ThreadPoolExecutor pool({.corePoolSize = 2});
  ScriptedExecutor logging([&](Runnable task) {
    pool.execute(std::move(task));
    log.add("saw:" + seen());
  });
  logging
      .submit([]() -> Task<> {
        const auto bound = kId.bind("a");
        co_await yield();
      })
      .get();
  logging.close();
  BOOST_CHECK_EQUAL(log.text(), "saw: saw:");
}

TEST_CASE(hook_that_throws_refuses_new_work_and_never_stops_a_resumption) {
  checkInChildProcess([] {
    static std::atomic<bool> broken = false;
    const auto failIfBroken = [] { return broken ? throw Boom() : 0; };
    addContextHook(failIfBroken, [=](int /*value*/) { return failIfBroken(); });
    Log reports;
    Pending pending;
    ThreadPoolExecutor pool(reportingTo(reports));
    Future<int> suspended = pool.submit(awaiting(pending.future));
    settle();
    Task<int> owning = [](Future<int> owned) -> Task<int> {
      co_return co_await std::move(owned);
    }(pool.submit(returningAfter(1ms, 3)));
    settle();
    broken = true;
    BOOST_CHECK_EQUAL(owning.get(), 3);
    CHECK_OUTCOME(pool.submit(returning(1)), "boom");
    pending.promise.setValue(2);
    BOOST_CHECK_EQUAL(suspended.get(), 2);
    pool.close();
    BOOST_CHECK_GE(reports.count("boom"), 1U);
  });
}

TEST_CASE(hook_that_takes_a_stop_token_does_not_break_repeated_runs) {
  checkInChildProcess([] {
    addContextHook([] { return this_task::stopToken(); }, [](const std::stop_token& /*token*/) {});
    auto pool = fixedThreadPool(1);
    const auto runTwice = [&pool] {
      const FutureTask task([&pool, runCount = 0] mutable {
        if (++runCount == 2) pool.shutdownNow();
        BOOST_CHECK_EQUAL(this_task::stopToken().stop_requested(), runCount == 2);
      });
      return task.runAndReset() && task.runAndReset();
    };
    BOOST_CHECK(pool.submit(runTwice).get());
  });
}

}  // namespace
}  // namespace coexec::test
