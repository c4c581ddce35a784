#include "io/io_call.hpp"

#include "io/io_thread.hpp"
#include "runtime/thread_state.hpp"

namespace coexec::detail {

bool IoCall::start(Continuation& done, TaskContext& context) {
  COEXEC_ASSERT(ioThread_ == nullptr);
  if (interruptIfStopped(context)) return true;
  if (!thisThread.isBlockingForbidden && tryDirectCall()) return true;
  ioThread_ = &IoThread::selectForTask(context);
  request_.call = this;
  static constexpr WaitSubject::Kind kKind{
      "I/O", [](const void* name) { return "on " + *static_cast<const std::string*>(name); }};
  if (!context.isStoppedOrExpired()) return suspend(done, context, {&kKind, &subject_});
  // The timeout has already expired, but a call that is ready must still succeed, and only the kernel knows
  // whether it is. So submit it where nothing can interrupt it, and let the reactor cancel it.
  request_.mustNotWait = true;
  TaskContext unstoppable(context.getScheduler(), nullptr, TaskContext::kPassive);
  return suspend(done, unstoppable, {});
}

// A round trip to the I/O thread takes two context switches, and most writes and many reads need not wait.
bool IoCall::tryDirectCall() noexcept {
  struct InFlight final : Listener {
    void notify(WakeList& /*wakeups*/) noexcept override {}
  } inFlight;
  // One call in this many goes to the I/O thread anyway, so that a task whose stream is always ready cannot
  // monopolize its thread.
  constexpr unsigned kCallsPerSuspension = 64;
  constinit static thread_local unsigned callCount = 0;
  if (++callCount % kCallsPerSuspension == 0) return false;
  IoArguments& arguments = request_.arguments;
  if (descriptor_ == nullptr || !arguments.supportsDirectCall() ||
      !descriptor_->tryRegisterCall(inFlight, [&arguments](int fd) { arguments.descriptor = fd; }))
    return false;
  const bool isSend = arguments.call == IoArguments::Call::Send;
  if (isSend) descriptor_->setSendingDirectly(true);
  std::optional<int> result = arguments.tryWithoutBlocking();
  // An end of stream may hide a reset that a send on the I/O thread has consumed but not yet recorded, so
  // that thread repeats the receive.
  if (result == 0 && arguments.call == IoArguments::Call::Receive) result.reset();
  if (result) result_ = descriptor_->applyStickyError(*result, false);
  if (isSend) descriptor_->setSendingDirectly(false);
  descriptor_->unregisterCall(inFlight);
  return result.has_value();
}

bool IoCall::registerWaiter(WakeList& /*wakeups*/) noexcept {
  if (descriptor_ == nullptr) {
    submit();
    return true;
  }
  return descriptor_->tryRegisterCall(closeListener_, [this](int fd) {
    request_.arguments.descriptor = fd;
    submit();
  });
}

void IoCall::post(Message& message, void (*proceed)(Continuation&) noexcept) noexcept {
  message.proceed = proceed;
  message.context = &ioThread_->getRootContext();
  message.call = this;
  ioThread_->post(message);
}

void IoCall::submit() noexcept {
  if (IoThread::current() == ioThread_) {
    ioThread_->getReactor().submit(request_);
    return;
  }
  post(submission_, [](Continuation& message) noexcept {
    IoCall& self = *static_cast<Message&>(message).call;
    self.ioThread_->getReactor().submit(self.request_);
  });
}

void IoCall::wake(WakeList& more) noexcept {
  if (!isInterrupted() || isCancelling_) {
    COEXEC_ASSERT(isCompleted_);
    Waiter::wake(more);
  } else {
    post(cancellation_,
         [](Continuation& message) noexcept { static_cast<Message&>(message).call->cancel(); });
  }
}

void IoCall::cancel() noexcept {
  COEXEC_ASSERT(IoThread::current() == ioThread_ && !isCancelling_);
  isCancelling_ = true;
  WakeList wakeups;
  isCompleted_ ? wakeups.add(*this) : ioThread_->getReactor().cancel(request_);
}

void IoCall::complete(int result, WakeList& wakeups) noexcept {
  COEXEC_ASSERT(IoThread::current() == ioThread_ && !isCompleted_);
  // A connect that is repeated after a poll returns EISCONN if the first attempt has succeeded.
  result_ = result == -EISCONN && request_.arguments.call == IoArguments::Call::Connect ? 0 : result;
  isCompleted_ = true;
  if (descriptor_ != nullptr) {
    result_ = descriptor_->applyStickyError(result_, request_.arguments.call == IoArguments::Call::Receive);
    descriptor_->unregisterCall(closeListener_);
  }
  if (isCancelling_) {
    wakeups.add(*this);
  } else {
    signal(wakeups);
  }
}

void IoCall::throwFailure() const {
  const bool wasCancelled = result_ == -ECANCELED || result_ == -EINTR;
  if (wasCancelled && descriptor_ != nullptr && descriptor_->isClosed()) descriptor_->throwClosed(action_);
  if (wasCancelled && (isInterrupted() || request_.mustNotWait)) throwInterrupted();
  throwSystemError(-result_, action_, subject_);
}

}  // namespace coexec::detail
