#pragma once

#include <coexec/executor/batch_arguments.hpp>
#include <coexec/executor/detail/executor_impl.hpp>
#include <coexec/runtime/waitable.hpp>
#include <coexec/task/detail/coroutine_operation.hpp>
#include <coexec/task/future.hpp>

#include <tuple>
#include <vector>

namespace coexec::detail {

/// The arguments of an invokeAll or invokeAny call. The jobs have not been submitted.
struct Batch {
  ExecutorImpl* executor;
  std::vector<CoreRef> jobs;
  Duration timeout = Duration::forever();
  Stragglers stragglers = Stragglers::Wait;
};

/// Submits the jobs, and returns when all have exited. If the timeout expires first, cancels the unfinished
/// ones.
Task<> runAll(const Batch& batch);
/// Submits the jobs until one succeeds, cancels the others, and returns the index of the successful one.
Task<std::size_t> runUntilSuccess(const Batch& batch);

template <std::ranges::input_range Range>
std::vector<CoreRef> makeJobsFromRange(Range&& range) {
  std::vector<CoreRef> jobs;
  if constexpr (std::ranges::sized_range<Range>) jobs.reserve(std::ranges::size(range));
  for (auto&& work : range) jobs.push_back(makeJob(static_cast<ElementOf<Range>>(work)));
  return jobs;
}

/// Moves the jobs into a vector. An initializer list would copy them, at two atomic operations each.
template <std::same_as<CoreRef>... Jobs>
std::vector<CoreRef> makeJobVector(Jobs... list) {
  std::vector<CoreRef> jobs;
  jobs.reserve(sizeof...(list));
  (jobs.push_back(std::move(list)), ...);
  return jobs;
}

template <typename Outcome, Task<Outcome> (*Run)(const Batch&)>
class BatchOperation : public CoroutineOperation<BatchOperation<Outcome, Run>, Outcome> {
 public:
  explicit BatchOperation(Batch batch) noexcept : batch_(std::move(batch)) {}
  BatchOperation(BatchOperation&&) noexcept = default;

  Task<Outcome> run(const TaskContext& context) {
    requireBlockingAllowed(context);
    return Run(batch_);
  }

 protected:
  std::vector<CoreRef>& getJobs() noexcept { return batch_.jobs; }

 private:
  Batch batch_;
};

template <typename T>
class InvokeAll : public BatchOperation<void, runAll> {
 public:
  using BatchOperation::BatchOperation;

  std::vector<Future<T>> finish() {
    takeTaskResult();
    return {std::make_move_iterator(getJobs().begin()), std::make_move_iterator(getJobs().end())};
  }
};

/// invokeAll for several arguments, whose result types may differ.
template <typename... Values>
class InvokeEach : public BatchOperation<void, runAll> {
 public:
  using BatchOperation::BatchOperation;

  std::tuple<Future<Values>...> finish() {
    takeTaskResult();
    auto job = getJobs().begin();
    return {Future<Values>(std::move(*job++))...};
  }
};

template <typename T>
class InvokeAny : public BatchOperation<std::size_t, runUntilSuccess> {
 public:
  using BatchOperation::BatchOperation;

  T finish() {
    const std::size_t successIndex = takeTaskResult();
    const std::vector<CoreRef> allJobs = std::move(getJobs());
    return downcast<ValueCore<T>>(*allJobs[successIndex]).takeValue();
  }
};

}  // namespace coexec::detail
