#pragma once

#include <coexec/base/detail/atomic.hpp>

#include <pthread.h>

#include <cstddef>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <thread>

namespace coexec::detail {

/// A thread that the library started, or adopted from a user's factory. The destructor detaches it.
class NativeThread {
 public:
  struct Settings {
    std::string name{};
    std::size_t stackSize = 0;
    std::span<const int> cpus{};
  };

  NativeThread() noexcept = default;
  explicit NativeThread(std::thread thread) noexcept : adopted_(std::move(thread)) {}
  /// Starts a thread that blocks the signals meant for the program. Throws std::system_error.
  NativeThread(const Settings& settings, std::move_only_function<void()> body);
  NativeThread(NativeThread&& other) noexcept { swap(other); }
  NativeThread& operator=(NativeThread&& other) noexcept {
    swap(other);
    return *this;
  }
  ~NativeThread();

  explicit operator bool() const noexcept { return handle_ || adopted_.joinable(); }

  /// Does nothing if there is no thread, or if it is the caller.
  void join() noexcept;

 private:
  void swap(NativeThread& other) noexcept {
    handle_.swap(other.handle_);
    adopted_.swap(other.adopted_);
  }

  std::optional<pthread_t> handle_;
  std::thread adopted_;
};

/// A thread of the library's own, as opposed to a pool's worker. It starts at most once, on first use.
/// Destroying this object detaches the thread. All members may be called from any thread.
class ServiceThread {
 public:
  /// Starts a thread that calls `body`, unless one has started. If `setUp` is given, the thread calls it
  /// first and this function waits for that call. Throws std::system_error or what `setUp` throws, and may
  /// then be called again.
  template <std::invocable Body, typename SetUp = std::nullptr_t>
  void ensureStarted(std::string_view name, Body body, SetUp setUp = nullptr) {
    if (!isStarted_.load()) start(name, std::move(body), std::move(setUp));
  }

  /// Does nothing if the thread has not started, or is the calling thread.
  void join() noexcept;

 private:
  void start(std::string_view name, std::move_only_function<void()> body,
             std::move_only_function<void()> setUp);

  Atomic<bool> isStarted_{false};
  std::mutex mutex_;  // guards thread_
  NativeThread thread_;
};

}  // namespace coexec::detail
