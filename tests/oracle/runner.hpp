#pragma once

#include <algorithm>
#include <climits>

#include "job.hpp"
#include "quiet.hpp"

namespace oracle {

/// In the words that the Java runner uses for the same exception.
inline std::string describe(const std::exception_ptr& thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const coexec::ExecutionException& wrapper) {
    return "failed:" + describe(wrapper.cause());
  } catch (const Failure& failure) {
    return text("threw:", failure.id);
  } catch (const coexec::CancellationException&) {
    return "cancelled";
  } catch (const coexec::RejectedExecutionException&) {
    return "rejected";
  } catch (const coexec::InterruptedException&) {
    return "interrupted";
  } catch (const coexec::TimeoutException&) {
    return "timeout";
  } catch (const std::invalid_argument&) {
    return "bad-argument";
  } catch (const std::exception& other) {
    std::string message = other.what();
    std::ranges::replace(message, ' ', '_');
    return "unexpected:" + message;
  }
}

inline const char* describe(coexec::FutureState state) {
  using enum coexec::FutureState;
  if (state == Running) return "pending";
  if (state == Success) return "value";
  return state == Failed ? "failed" : "cancelled";
}

/// Takes one script's steps on coexec. `Style` is Blocking or Awaiting.
template <typename Style>
class Runner {
 public:
  /// Leaves nothing blocked, even after a run that has gone differently from Java's.
  ~Runner() {
    if (!pool_) return;
    pool_->shutdownNow();
    returned_.clear();
    for (auto& [id, job] : jobs_) job.finish(false);
    for (auto& [id, call] : calls_) call.cancel();
    settle();
  }

  /// Returns what has changed by the next quiet point.
  std::string take(const Step& step) {
    try {
      notes_.set("result", perform(step));
    } catch (...) {
      notes_.set("result", describe(std::current_exception()));
    }
    settle();
    if (pool_) observe();
    return notes_.takeChanges();
  }

 private:
  using Outcome = coexec::Task<std::string>;

  std::string perform(const Step& step) {
    const std::string& verb = step.verb();
    if (verb == "pool") {
      construct(step);
    } else if (verb == "execute" || verb == "submit" || verb == "serve") {
      call(step, submit(step, newJob(step.number(1), step.word(3) == "obeys")));
    } else if (verb == "invokeAll" || verb == "invokeAny") {
      call(step, invoke(step, newBatch(step)));
    } else if (verb == "finish") {
      jobs_.at(step.number(1)).finish(step.word(2) == "throw");
    } else if (verb == "cancel") {
      const int id = step.number(1);
      const bool interrupt = step.word(2) == "true";
      return text(handles_.contains(id) ? handles_[id].cancel(interrupt) : futures_.at(id).cancel(interrupt));
    } else if (verb == "interrupt") {
      calls_.at(step.number(1)).cancel();
    } else if (verb == "take") {
      call(step, takeDelivery());
    } else if (verb == "poll") {
      std::optional<coexec::Future<int>> future = service_.value().poll();
      return future ? describeDelivery(std::move(*future)).get() : "none";
    } else if (verb == "dropReturned") {
      for (coexec::Runnable& task : std::exchange(returned_, {})) task = {};
    } else if (verb == "runReturned") {
      call(step, runByHand(std::exchange(returned_, {})));
    } else if (verb == "awaitTermination") {
      call(step, awaitTermination());
    } else {
      return manage(pool_.value(), step);
    }
    return "ok";
  }

  std::string manage(coexec::ThreadPoolExecutor& pool, const Step& step) {
    const std::string& verb = step.verb();
    if (verb == "prestart") return text(pool.prestartCoreThread());
    if (verb == "prestartAll") return text(pool.prestartAllCoreThreads());
    if (verb == "setCore") {
      pool.setCorePoolSize(step.number(1));
    } else if (verb == "setMaximum") {
      pool.setMaximumPoolSize(step.number(1));
    } else if (verb == "resize") {
      pool.resize(step.number(1), step.number(2));
    } else if (verb == "setKeepAlive") {
      pool.setKeepAliveTime(step.time(1));
    } else if (verb == "setCoreTimeOut") {
      pool.setAllowCoreThreadTimeOut(step.word(1) == "true");
    } else if (verb == "setPolicy") {
      pool.setRejectionPolicy(policy(step.word(1)));
    } else if (verb == "setFactory") {
      pool.setThreadFactory(factory(step.number(1)));
    } else if (verb == "shutdown") {
      pool.shutdown();
    } else if (verb == "shutdownNow") {
      for (coexec::Runnable& task : pool.shutdownNow()) {
        returned_.push_back(std::move(task));
        notes_.count("returned");
      }
    } else {
      throw std::logic_error("unknown step " + verb);
    }
    return "ok";
  }

  void construct(const Step& step) {
    coexec::ThreadPoolOptions options{.corePoolSize = step.number(1),
                                      .maximumPoolSize = step.number(2),
                                      .keepAliveTime = step.time(5),
                                      .workQueue = queue(step.word(3), step.number(4)),
                                      .threadFactory = factory(0),
                                      .rejectionPolicy = policy(step.word(6)),
                                      .terminated = [this] { notes_.count("terminatedHook"); },
                                      .onUnhandledException = countUnhandled()};
    if (step.word(7) == "hooks") {
      options.afterExecute = [this](const std::exception_ptr& thrown) {
        if (thrown) countFailure("afterExecute.", thrown);
        giveWay();
      };
    }
    service_.emplace(pool_.emplace(std::move(options)));
  }

  static coexec::WorkQueue queue(const std::string& kind, int size) {
    if (kind == "bounded") return coexec::WorkQueue::bounded(size);
    if (kind == "linked") return coexec::WorkQueue::lockFreeLinked(size);
    if (kind == "unbounded") return coexec::WorkQueue::unbounded();
    if (kind == "handoff") return coexec::WorkQueue::handoff();
    // PriorityBlockingQueue has no limit, and no script comes near this one.
    if (kind == "priority") return coexec::WorkQueue::priority(size, 1000);
    throw std::logic_error("unknown queue " + kind);
  }

  static coexec::RejectionPolicy policy(const std::string& name) {
    using Policy = coexec::RejectionPolicy;
    const std::map<std::string, Policy> stock{{"abort", Policy::abort()},
                                              {"callerRuns", Policy::callerRuns()},
                                              {"discard", Policy::discard()},
                                              {"discardOldest", Policy::discardOldest()}};
    return [chosen = stock.at(name)](coexec::Runnable task, coexec::ThreadPoolExecutor& pool) {
      giveWay();
      chosen(std::move(task), pool);
    };
  }

  coexec::ThreadFactory factory(int number) {
    return coexec::ThreadOptions{.onStart = [this, number] {
      isWorker = true;
      notes_.count(text("threads.", number));
    }};
  }

  coexec::ExceptionHandler countUnhandled() {
    return [this](const std::exception_ptr& thrown) { countFailure("unhandled.", thrown); };
  }

  void countFailure(const char* prefix, const std::exception_ptr& thrown) {
    const std::string description = describe(thrown);
    notes_.count(prefix + (description.starts_with("threw:") ? description.substr(6) : description));
  }

  Job& newJob(int id, bool obeys) { return jobs_.try_emplace(id, id, obeys, notes_).first->second; }

  auto newBatch(const Step& step) {
    std::vector<decltype(Style::work(std::declval<Job&>()))> batch;
    for (int i = 1; i <= step.number(2); ++i) batch.push_back(Style::work(newJob(step.number(1) + i, false)));
    return batch;
  }

  void call(const Step& step, Outcome body) {
    const std::string key = "call." + step.word(1);
    notes_.set(key, "blocked");
    calls_[step.number(1)] = callers_.submit(record(key, std::move(body)));
  }

  coexec::Task<> record(std::string key, Outcome body) {
    const std::string outcome = co_await orException(std::move(body));
    notes_.set(key, outcome);
  }

  static Outcome orException(Outcome body) {
    try {
      co_return co_await std::move(body);
    } catch (...) {
      co_return describe(std::current_exception());
    }
  }

  static Outcome valueOf(coexec::Future<int>& future) {
    const int value = co_await Style::wait(future);
    co_return text("value:", value);
  }

  Outcome submit(Step step, Job& job) {
    coexec::ThreadPoolExecutor& pool = pool_.value();
    const coexec::Priority priority(step.number(2));
    const bool ranked = priority.level() > 0;
    if (step.verb() == "execute") {
      ranked ? pool.execute(priority, Style::work(job)) : pool.execute(Style::work(job));
    } else if (step.verb() == "serve") {
      keep(handles_, step.number(1), service_.value().submit(Style::work(job)));
    } else {
      coexec::Future<int> future =
          ranked ? pool.submit(priority, Style::work(job)) : pool.submit(Style::work(job));
      coexec::Future<int>& kept = keep(futures_, step.number(1), std::move(future));
      co_return co_await valueOf(kept);
    }
    co_return "accepted";
  }

  Outcome invoke(Step step, auto batch) {
    const coexec::Duration limit = step.word(3) == "untimed" ? coexec::Duration::forever() : step.time(3);
    const auto stragglers = step.word(4) == "wait" ? coexec::Stragglers::Wait : coexec::Stragglers::Abandon;
    if (step.verb() == "invokeAny") {
      auto any = pool_.value().invokeAny(batch, limit, stragglers);
      const int value = co_await Style::wait(std::move(any));
      co_return text("value:", value);
    }
    auto all = pool_.value().invokeAll(batch, limit, stragglers);
    std::vector<coexec::Future<int>> futures = co_await Style::wait(std::move(all));
    std::string outcomes;
    for (coexec::Future<int>& future : futures) {
      const std::string outcome = co_await orException(valueOf(future));
      outcomes += (outcomes.empty() ? "" : ",") + outcome;
    }
    co_return text('[', outcomes, ']');
  }

  Outcome takeDelivery() {
    coexec::Future<int> future = co_await Style::take(service_.value());
    giveWay();  // the submitter may not have stored the handle yet
    co_return co_await describeDelivery(std::move(future));
  }

  Outcome describeDelivery(coexec::Future<int> future) {
    const std::string outcome = co_await orException(valueOf(future));
    const std::lock_guard guard(handlesMutex_);
    for (const auto& [id, handle] : handles_) {
      if (handle == future) co_return text(id, '/', outcome);
    }
    co_return "stranger";
  }

  Outcome runByHand(std::vector<coexec::Runnable> tasks) {
    for (coexec::Runnable& task : tasks) {
      try {
        task.run();
      } catch (...) {
        countFailure("escaped.", std::current_exception());
      }
      giveWay();
    }
    co_return "ok";
  }

  Outcome awaitTermination() {
    auto terminated = pool_.value().whenTerminated();
    co_await Style::wait(std::move(terminated));
    co_return "true";
  }

  template <typename Handle>
  Handle& keep(std::map<int, Handle>& handles, int id, Handle handle) {
    const std::lock_guard guard(handlesMutex_);
    return handles[id] = std::move(handle);
  }

  void observe() {
    const coexec::ThreadPoolExecutor& pool = pool_.value();
    notes_.set("size", pool.poolSize());
    notes_.set("largest", pool.largestPoolSize());
    notes_.set("active", pool.activeCount());
    notes_.set("queued", pool.queueSize());
    notes_.set("tasks", pool.taskCount());
    notes_.set("completed", pool.completedTaskCount());
    if (pool.rejectedCount() > 0) notes_.set("rejections", pool.rejectedCount());
    notes_.set("core", pool.corePoolSize());
    notes_.set("maximum", pool.maximumPoolSize());
    notes_.set("keepAlive", pool.keepAliveTime() / std::chrono::milliseconds(1));
    notes_.set("coreTimesOut", pool.allowCoreThreadTimeOut());
    notes_.set("isShutdown", pool.isShutdown());
    notes_.set("isTerminating", pool.isTerminating());
    notes_.set("isTerminated", pool.isTerminated());
    for (const auto& [id, future] : futures_) notes_.set(text("future.", id), describe(future.state()));
    for (const auto& [id, handle] : handles_) notes_.set(text("future.", id), describe(handle.state()));
  }

  Notes notes_;
  // Runs the steps that may block.
  coexec::ThreadPoolExecutor callers_{{.corePoolSize = 0,
                                       .maximumPoolSize = INT_MAX,
                                       .workQueue = coexec::WorkQueue::handoff(),
                                       .onUnhandledException = countUnhandled()}};
  std::map<int, Job> jobs_;
  std::optional<coexec::ThreadPoolExecutor> pool_;
  std::optional<coexec::CompletionService<int>> service_;
  std::vector<coexec::Runnable> returned_;
  std::map<int, coexec::Future<>> calls_;
  std::mutex handlesMutex_;  // not needed at a quiet point
  std::map<int, coexec::Future<int>> futures_;
  std::map<int, coexec::TaskHandle> handles_;
};

}  // namespace oracle
