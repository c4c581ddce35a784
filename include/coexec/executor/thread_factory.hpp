#pragma once

#include <coexec/task/runnable.hpp>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

namespace coexec {

class ThreadPoolExecutor;

/// A ThreadFactory's settings, meant for designated initializers.
struct ThreadOptions {
  /// `%d` stands for the thread's number. By default, the pool's name and "-%d". Linux keeps 15
  /// bytes: a longer name is cut at a character boundary and keeps its number.
  std::string namePattern{};
  /// In bytes. By default, the system's.
  std::size_t stackSize = 0;
  /// From -20 to 19. If the system rejects it, the error goes to onUnhandledException and the thread runs
  /// anyway.
  std::optional<int> niceness{};
  /// The CPUs that the threads may run on. By default, those of the thread that starts them.
  std::vector<int> cpus{};
  /// Whether the pool's destructor stops its tasks instead of letting them finish.
  bool daemon = false;
  /// Called on each thread before its first task. What it throws goes to onUnhandledException.
  std::function<void()> onStart{};
  /// Called on each thread after its last task. What it throws goes to onUnhandledException.
  std::function<void()> onExit{};
};

namespace detail {
class ExecutorImpl;
class NativeThread;
class WorkerManager;
}  // namespace detail

/// Starts a pool's threads.
class ThreadFactory {
 public:
  /// The settings.
  using Options = ThreadOptions;

  ThreadFactory() noexcept = default;
  /// Constructs a factory that starts threads with the given settings.
  /// @param options The settings.
  /// @throws std::invalid_argument If stackSize, niceness or an element of cpus is out of range.
  ThreadFactory(Options options);

  /// Constructs a factory that starts threads through a function of your own.
  /// @param make Takes a Runnable, and returns the new thread that runs it, or an empty std::thread if it
  ///   starts none.
  template <typename Make>
    requires std::is_invocable_r_v<std::thread, Make&, Runnable>
  ThreadFactory(Make make)
      : make_([shared = std::make_shared<Make>(std::move(make))](Runnable body) {
          return (*shared)(std::move(body));
        }) {}
  COEXEC_REFUSE_CALLABLE(ThreadFactory, (!std::is_invocable_r_v<std::thread, Given&, Runnable>),
                         "a thread factory takes a Runnable and returns the std::thread that runs it");

 private:
  friend class ThreadPoolExecutor;
  friend class detail::WorkerManager;

  /// `body` must keep `pool` alive. Throws if the factory throws, or returns no thread.
  detail::NativeThread startThread(const detail::ExecutorImpl& pool, std::size_t number,
                                   std::function<void()> body) const;

  Options options_;
  std::function<std::thread(Runnable)> make_;
};

}  // namespace coexec
