#include "faults/ledger.hpp"

#include <cerrno>
#include <system_error>
#include <thread>

namespace coexec::test {

struct Job::Record {
  enum class Admission : std::uint8_t { Unknown, Refused, Accepted };

  std::atomic<int> runs = 0;
  Admission admission = Admission::Unknown;
  SharedFuture<int> future;
};

namespace {

using namespace std::chrono_literals;

template <class Error>
bool isA(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const Error&) {
    return true;
  } catch (...) {
    return false;
  }
}

Task<int> afterSuspending(Job job) {
  co_await yield();
  co_await sleepFor(100us);
  co_return job();
}

ThreadPoolOptions reportingTo(Ledger& ledger, ThreadPoolOptions options) {
  options.onUnhandledException = ledger.handler();
  return options;
}

}  // namespace

int Job::operator()() const {
  expect(++record_->runs == 1, "a task runs at most once");
  return kResult;
}

Task<int> Job::asCoroutine() const { return afterSuspending(*this); }

std::function<int()> Job::slowly() const {
  return [job = *this] {
    std::this_thread::sleep_for(300us);
    return job();
  };
}

Task<int> sleepForEver(Job job) {
  co_await sleepFor(1h);
  co_return job();
}

Job Ledger::job() {
  const Exemption exemption;
  const std::lock_guard lock(mutex_);
  return Job(records_.emplace_back(std::make_shared<Job::Record>()));
}

void Ledger::execute(Executor& executor) {
  submit([&](const Job& job) {
    executor.execute(job);
    return Future<int>();
  });
}

SharedFuture<int> Ledger::submit(Executor& executor) {
  return submit([&](const Job& job) { return executor.submit(job); });
}

SharedFuture<int> Ledger::submitCoroutine(Executor& executor) {
  return submit([&](const Job& job) { return executor.submit(job.asCoroutine()); });
}

SharedFuture<int> Ledger::submitSlow(Executor& executor) {
  return submit([&](const Job& job) { return executor.submit(job.slowly()); });
}

SharedFuture<int> Ledger::submit(const std::function<Future<int>(const Job&)>& handOver) {
  const Job work = job();
  Job::Record& record = *work.record_;
  record.admission = Job::Record::Admission::Refused;
  if (Future<int> future = handOver(work); future.valid()) record.future = std::move(future).share();
  record.admission = Job::Record::Admission::Accepted;
  return record.future;
}

ExceptionHandler Ledger::handler() {
  return [this](const std::exception_ptr& failure) {
    if (isA<Deliberate>(failure)) {
      ++deliberateReports_;
    } else if (!allowsCancellation_ || !isA<QueueTimeoutException>(failure)) {
      requireInjected(failure);
      ++injectedReports_;
    }
  };
}

void Ledger::requireInjected(const std::exception_ptr& failure) const {
  const int injected = surfacing_ != nullptr ? surfacing_->error : 0;
  try {
    std::rethrow_exception(failure);
  } catch (const ExecutionException& wrapper) {
    requireInjected(wrapper.cause());
  } catch (const std::system_error& error) {
    if (error.code().value() != injected) fail("an error that was not injected: ", error.what());
  } catch (const std::bad_alloc&) {
    expect(injected == ENOMEM, "std::bad_alloc means that memory ran out");
  } catch (const std::exception& error) {
    fail("an exception that was not injected: ", error.what());
  }
}

void Ledger::auditFuture(const SharedFuture<int>& future, int runs) const {
  switch (future.state()) {
    case FutureState::Running:
      fail("a future was never settled");
    case FutureState::Success:
      expect(runs == 1 && future.resultNow() == Job::kResult, "a future's value comes from its task");
      break;
    case FutureState::Failed:
      if (!allowsCancellation_ || !(isA<InterruptedException>(future.exceptionNow()) ||
                                    isA<QueueTimeoutException>(future.exceptionNow())))
        requireInjected(future.exceptionNow());
      break;
    case FutureState::Cancelled:
      expect(allowsCancellation_, "an accepted task is not dropped");
      break;
  }
}

void Ledger::audit() {
  using Admission = Job::Record::Admission;
  for (const auto& record : records_) {
    expect(record.use_count() == 1, "a task's captures are destroyed");
    if (record->admission == Admission::Refused) expect(record->runs == 0, "a refused task never runs");
    if (record->future.valid()) {
      auditFuture(record->future, record->runs);
    } else if (record->admission == Admission::Accepted) {
      expect(record->runs == 1, "an accepted task runs");
    }
  }
}

Loan::~Loan() {
  for (const auto& borrower : borrowers_)
    expect(borrower.use_count() == 1, "a wait ends only after the work that it owns has exited");
}

Job Loan::job() {
  const Exemption exemption;
  Job job = ledger_.job();
  borrowers_.emplace_back(job.record_);
  return job;
}

std::vector<std::function<int()>> Loan::slowJobs(std::size_t count) {
  const Exemption exemption;
  std::vector<std::function<int()>> jobs;
  while (jobs.size() < count) jobs.push_back(job().slowly());
  return jobs;
}

AuditedPool::AuditedPool(Ledger& ledger, ThreadPoolOptions options)
    : pool_(reportingTo(ledger, std::move(options))) {}

AuditedPool::~AuditedPool() {
  const Exemption exemption;
  try {
    if (!pool_.isShutdown()) pool_.submitWhenRoom([] {}).get().get();
  } catch (const ExecutionException&) {  // The worker is not exempt. Only a hang would be wrong.
  }
  pool_.close();
  expect(pool_.isTerminated(), "a closed pool is terminated");
  expect(pool_.poolSize() + pool_.activeCount() + pool_.queueSize() == 0, "a closed pool is empty");
  expect(pool_.taskCount() == pool_.completedTaskCount(), "a closed pool has completed what it took");
}

}  // namespace coexec::test
