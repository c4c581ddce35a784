#pragma once

#include <coexec/runtime/detail/waiter.hpp>
#include <coexec/runtime/waitable.hpp>

#include <algorithm>
#include <span>

#include "io/descriptor.hpp"
#include "io/reactor.hpp"

namespace coexec::detail {

class IoThread;

/// The operation beneath all I/O: one system call, made directly if it need not wait, and otherwise by an I/O
/// thread. If the call succeeds, finish() returns its result, even if a stop request came too. Otherwise it
/// throws InterruptedException or std::system_error.
///
/// Invariant: the task resumes only when neither the kernel nor the I/O thread refers to this object or its
/// buffer. The completion and an interruption, by a stop request or Descriptor::close, compete for the
/// Waiter's claim:
///
/// - If the completion wins, it resumes the task, and no cancellation is ever posted.
/// - If an interruption wins, wake() only posts `cancellation_`. The I/O thread then runs cancel() and
///   complete(), in either order, and the second one resumes the task.
///
/// cancel() never precedes the submission. registerWaiter submits under the locks of the StopState and the
/// Descriptor, an interruption needs one of those, and the inbox is FIFO.
///
/// After the submission, only the I/O thread writes `result_`, `isCompleted_` and `isCancelling_`. An
/// interrupting thread reads `isCancelling_` in wake(), before it posts the message that sets it.
class IoCall final : public Waiter {
 public:
  /// `action` is the verb in an error's "cannot ..." message. `descriptor` must outlive the call.
  IoCall(Descriptor& descriptor, const char* action, IoArguments arguments) noexcept
      : IoCall(descriptor.getName(), action, arguments) {
    descriptor_ = &descriptor;
  }
  /// For a call on `subject` that has no Descriptor.
  IoCall(const std::string& subject, const char* action, IoArguments arguments) noexcept
      : subject_(subject), action_(action) {
    request_.arguments = arguments;
  }
  IoCall(const IoCall& other) noexcept : IoCall(other.subject_, other.action_, other.request_.arguments) {
    descriptor_ = other.descriptor_;
  }

  bool start(Continuation& done, TaskContext& context);
  std::size_t finish() const {
    if (result_ < 0) throwFailure();
    return static_cast<std::size_t>(result_);
  }

 private:
  struct Request final : IoRequest {
    void complete(int result, WakeList& wakeups) noexcept override { call->complete(result, wakeups); }
    IoCall* call;
  };

  struct Message : Continuation {
    IoCall* call;
  };

  bool registerWaiter(WakeList& wakeups) noexcept override;
  void unregisterWaiter() noexcept override {}
  void wake(WakeList& more) noexcept override;

  bool tryDirectCall() noexcept;
  void submit() noexcept;
  void post(Message& message, void (*proceed)(Continuation&) noexcept) noexcept;
  void complete(int result, WakeList& wakeups) noexcept;
  void cancel() noexcept;
  [[noreturn]] void throwFailure() const;

  Descriptor* descriptor_ = nullptr;
  const std::string& subject_;
  const char* action_;
  IoThread* ioThread_ = nullptr;
  Request request_;
  MemberListener<IoCall, &IoCall::interrupt> closeListener_{*this};
  Message submission_;
  Message cancellation_;
  int result_ = -ECANCELED;
  bool isCompleted_ = false;
  bool isCancelling_ = false;
};

/// Returns the arguments to read or write `bytes`. The length is clamped, so that it cannot wrap to 0 in 32
/// bits.
inline IoArguments makeTransferArguments(IoArguments::Call call, std::span<const std::byte> bytes,
                                         std::uint64_t offset = 0) noexcept {
  constexpr std::size_t kMaxSize = std::size_t{1} << 30;
  return {.call = call,
          .data = const_cast<std::byte*>(bytes.data()),
          .size = static_cast<std::uint32_t>(std::min(bytes.size(), kMaxSize)),
          .offset = offset};
}

template <typename Subject = Descriptor>
using IoWait = Wait<IoCall, Subject&, const char*, IoArguments>;

/// Returns a waitable for one IoCall. `subject` is a Descriptor, or else the name that errors show.
template <typename Subject>
IoWait<Subject> makeIoWait(Subject& subject, const char* action, IoArguments arguments) noexcept {
  return IoWait<Subject>(std::in_place, subject, action, arguments);
}

}  // namespace coexec::detail
