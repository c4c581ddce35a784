#pragma once

#include <coexec/base/detail/synchronization.hpp>
#include <coexec/runtime/detail/wake_list.hpp>

#include "io/system_call.hpp"

namespace coexec::detail {

/// An open file descriptor, and the calls in flight on it.
///
/// Invariant: the kernel's descriptor stays open while any call has its number. Otherwise that call could
/// reach an unrelated file that reuses the number. A call gets the number only under `lock_`, in
/// tryRegisterCall or withFd, and both fail once `isClosed_` is set. close() sets it under the same lock and
/// interrupts the registered calls. The descriptor is then closed by close()'s caller if there are none, and
/// otherwise by the last one to unregister.
///
/// `lock_` guards `fd_`, `calls_` and writes to `isClosed_`. It is taken inside a StopState's lock, and an
/// I/O thread's inbox is locked inside it.
class Descriptor {
 public:
  /// `name` is the path or address that errors show.
  Descriptor(UniqueFd fd, std::string name) noexcept : fd_(std::move(fd)), name_(std::move(name)) {}

  /// Registers `call`, which close() will notify, and calls `begin` with the descriptor under the lock.
  /// Returns false, and does neither, after close().
  bool tryRegisterCall(Listener& call, std::invocable<int> auto begin) {
    const std::lock_guard guard(lock_);
    if (isClosed_) return false;
    COEXEC_ASSERT(fd_.get() >= 0 && !call.isLinked());
    calls_.pushBack(call);
    begin(fd_.get());
    return true;
  }

  void unregisterCall(Listener& call) noexcept {
    UniqueFd fdToClose;  // destroyed after the lock is released
    const std::lock_guard guard(lock_);
    COEXEC_ASSERT(call.isLinked());
    calls_.remove(call);
    if (isClosed_ && calls_.empty()) fdToClose = std::move(fd_);
  }

  /// Calls `systemCall` with the descriptor under the lock, so it must not block. Throws std::system_error
  /// after close(), or if it returns a negative result.
  int withFd(const char* action, std::invocable<int> auto systemCall) {
    const std::lock_guard guard(lock_);
    if (isClosed_) throwClosed(action);
    return checked(systemCall(fd_.get()), action, name_);
  }

  /// Interrupts the registered calls and rejects later ones. Returns the descriptor for the caller to close,
  /// or -1 if a call is in flight or this is not the first close().
  UniqueFd close() noexcept {
    WakeList wakeups;
    const std::lock_guard guard(lock_);
    if (isClosed_.exchange(true)) return UniqueFd();
    for (Listener* call = calls_.front(); call != nullptr; call = calls_.after(*call)) call->notify(wakeups);
    return calls_.empty() ? std::move(fd_) : UniqueFd();
  }

  [[nodiscard]] bool isClosed() const noexcept { return isClosed_.load(); }
  [[noreturn]] void throwClosed(const char* action) const {
    throwSystemError(EBADF, action, name_ + ", which was closed");
  }

  /// Records `result` if it reports a broken connection. Returns `result`, or the recorded error if `result`
  /// is a receive's end of stream.
  ///
  /// The kernel reports a reset to one call only, which may be a send or a read whose result is discarded.
  /// Later receives see a normal end of stream, which would pass truncated data as complete. A direct send on
  /// another thread may have consumed the error and not yet recorded it, so this waits for that send.
  int applyStickyError(int result, bool isReceive) noexcept {
    if (result == -ECONNRESET || result == -ETIMEDOUT) stickyError_ = result;
    if (result != 0 || !isReceive) return result;
    for (Backoff backoff; isSendingDirectly_.load();) backoff.pause();
    return stickyError_.load();
  }

  /// Set from before a direct send, which is a non-blocking one outside the reactor, until applyStickyError
  /// has seen its result. A stream has one write at a time, so a flag suffices.
  void setSendingDirectly(bool isSending) noexcept {
    // Release: pairs with the load in applyStickyError, which then sees `stickyError_`. The kernel's lock on
    // the socket orders the store of `true` before any end of stream that the send causes.
    isSendingDirectly_.store(isSending, kRelease);
  }

  [[nodiscard]] bool hasCalls() noexcept {
    const std::lock_guard guard(lock_);
    return !calls_.empty();
  }
  /// Returns -1 after close().
  [[nodiscard]] int getFd() noexcept {
    const std::lock_guard guard(lock_);
    return isClosed_ ? -1 : fd_.get();
  }
  [[nodiscard]] const std::string& getName() const noexcept { return name_; }

 private:
  SpinLock lock_;
  Atomic<bool> isClosed_{false};
  Atomic<bool> isSendingDirectly_{false};
  Atomic<int> stickyError_{0};
  UniqueFd fd_;
  IntrusiveList<Listener> calls_;
  const std::string name_;
};

}  // namespace coexec::detail
