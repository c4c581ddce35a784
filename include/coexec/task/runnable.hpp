#pragma once

#include <coexec/task/detail/job.hpp>

#include <array>
#include <cstring>

namespace coexec {

class Runnable;

namespace detail {

/// Contains a small callable that can be moved by copying its bytes, or else a pointer in its first word.
using RunnableStorage = std::array<std::uintptr_t, 4>;

struct RunnableVtable {
  /// Takes ownership of the work in `storage`, and runs it as a task of `parent`.
  void (*run)(RunnableStorage& storage, TaskContext& parent);
  /// Destroys the work without running it. Null if the work is trivially destructible.
  void (*drop)(RunnableStorage& storage) noexcept;
};

template <typename T>
T* getStoredPointer(const RunnableStorage& storage) noexcept {
  return reinterpret_cast<T*>(storage[0]);
}

template <typename Body>
concept FitsInRunnable =
    std::is_trivially_move_constructible_v<Body> && std::is_trivially_destructible_v<Body> &&
    sizeof(Body) <= sizeof(RunnableStorage) && alignof(Body) <= alignof(RunnableStorage);

template <typename Body>
struct BoxedBody final : AlignedPoolAllocated {
  template <typename MakeBody>
  BoxedBody(std::in_place_t /*tag*/, MakeBody makeBody) : body(makeBody()) {}
  Body body;
};

template <typename Body, typename WorkType>
inline constexpr RunnableVtable kInlineVtable{
    [](RunnableStorage& storage, TaskContext& /*parent*/) {
      setCurrentLabel(Label(kCallableName<WorkType>));
      ManualLifetime<Body> body;
      std::memcpy(static_cast<void*>(&body), storage.data(), sizeof(Body));
      static_cast<void>(body.value()());
    },
    nullptr,
};

template <typename Body, typename WorkType>
inline constexpr RunnableVtable kBoxedVtable{
    [](RunnableStorage& storage, TaskContext& /*parent*/) {
      setCurrentLabel(Label(kCallableName<WorkType>));
      static_cast<void>(std::unique_ptr<BoxedBody<Body>>(getStoredPointer<BoxedBody<Body>>(storage))->body());
    },
    [](RunnableStorage& storage) noexcept { delete getStoredPointer<BoxedBody<Body>>(storage); }};

/// The storage owns one reference to a job.
extern const RunnableVtable kJobVtable;
/// The storage owns one reference to a job, and is the queue entry for which that job is marked as queued.
extern const RunnableVtable kQueuedJobVtable;

struct RunnableAccess;

}  // namespace detail

/// A move-only task, in the form in which queues store it. Destroying it without running it cancels its
/// future, if it has one.
class Runnable {
 public:
  Runnable() noexcept = default;

  /// Stores `work` as a task without a future.
  /// @param work A Task or a callable. Its result is discarded.
  /// @throws std::invalid_argument If `work` is an empty function.
  /// @throws std::logic_error If `work` is an empty Task.
  template <typename W>
    requires(!std::same_as<std::remove_cvref_t<W>, Runnable>) && Work<W>
  explicit Runnable(W&& work) {  // NOLINT(bugprone-forwarding-reference-overload): constrained
    using Body = detail::BoundWork<W>;
    const auto makeBody = [&] { return detail::bindWork(std::forward<W>(work)); };
    if constexpr (detail::CoroutineBody<Body>) {
      detail::CoreRef job = detail::makeJob(std::forward<W>(work));
      job->markDetached();
      storePointer(detail::kJobVtable, job.releaseOwnership());
    } else if constexpr (detail::FitsInRunnable<Body>) {
      const Body body = makeBody();
      // Padding and empty members have no value, and copying them is harmless.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
      std::memcpy(storage_.data(), static_cast<const void*>(&body), sizeof body);
#pragma GCC diagnostic pop
      vtable_ = &detail::kInlineVtable<Body, std::decay_t<W>>;
    } else {
      storePointer(detail::kBoxedVtable<Body, std::decay_t<W>>,
                   new detail::BoxedBody<Body>(std::in_place, makeBody));
    }
  }

  /// Leaves `other` empty.
  Runnable(Runnable&& other) noexcept
      : vtable_(std::exchange(other.vtable_, nullptr)), storage_(other.storage_) {}
  /// Destroys the current task without running it, and takes the task of `other`.
  Runnable& operator=(Runnable&& other) noexcept {
    Runnable previous(std::move(other));
    std::swap(vtable_, previous.vtable_);
    std::swap(storage_, previous.storage_);
    return *this;
  }
  /// Cancels the task's future, if it has one and was not run.
  ~Runnable() {
    if (vtable_ != nullptr && vtable_->drop != nullptr) vtable_->drop(storage_);
  }

  /// Tests whether it contains a task.
  /// @returns False if it was default-constructed, has been run, or was moved from.
  explicit operator bool() const noexcept { return vtable_ != nullptr; }

  /// Runs the task to completion on the calling thread, even if it is a coroutine, and leaves this Runnable
  /// empty. If the task has no future, its exception propagates to the caller.
  /// @throws std::logic_error If this Runnable is empty.
  void run();
  /// Calls run(), so that a Runnable can be passed to a std::thread.
  void operator()() { run(); }

 private:
  friend struct detail::RunnableAccess;

  void storePointer(const detail::RunnableVtable& vtable, void* pointer) noexcept {
    COEXEC_ASSERT(vtable_ == nullptr && pointer != nullptr);
    vtable_ = &vtable;
    storage_[0] = reinterpret_cast<std::uintptr_t>(pointer);
  }

  const detail::RunnableVtable* vtable_ = nullptr;
  detail::RunnableStorage storage_{};
};

namespace detail {

/// The operations on a Runnable that are reserved for executors.
struct RunnableAccess {
  using Words = std::array<std::uintptr_t, 5>;

  static Runnable createFromPointer(const RunnableVtable& vtable, void* pointer) noexcept {
    Runnable task;
    task.storePointer(vtable, pointer);
    return task;
  }

  /// Returns a Runnable with a new reference to `job`, which no other thread can reach yet.
  static Runnable createFirstEntry(FutureCore& job) noexcept {
    job.addFirstEntry(nullptr);
    return createFromPointer(kJobVtable, &job);
  }

  static void requireNonEmpty(const Runnable& task) {
    if (!task) throwLogicError("this Runnable is empty: it was already run, or moved from");
  }

  static const RunnableVtable* getVtable(const Runnable& task) noexcept { return task.vtable_; }
  static void setVtable(Runnable& task, const RunnableVtable* vtable) noexcept { task.vtable_ = vtable; }

  /// Returns null unless `task` refers to a job.
  static FutureCore* getJob(const Runnable& task) noexcept {
    return task.vtable_ == &kJobVtable || task.vtable_ == &kQueuedJobVtable
               ? getStoredPointer<FutureCore>(task.storage_)
               : nullptr;
  }

  /// Returns the job of `task`. A task that has none is first wrapped in a detached job, which can have a
  /// JobExtension. Throws std::bad_alloc.
  static FutureCore& convertToJob(Runnable& task);

  /// Attaches the calling thread's ContextSnapshot to `task`, if there is anything to capture.
  static void captureContext(Runnable& task) {
    if (ContextSnapshot::isNeeded()) [[unlikely]]
      convertToJob(task).ensureExtension();
  }

  /// A job's priority level is stored in the word after its pointer. Every other task has level 0.
  static std::size_t getPriority(const Runnable& task) noexcept {
    return getJob(task) != nullptr ? task.storage_[1] : 0;
  }
  static void setPriority(Runnable& task, std::size_t level) noexcept {
    COEXEC_ASSERT(getJob(task) != nullptr);
    task.storage_[1] = level;
  }

  /// Runs `task` and leaves it empty. `parent` must be the running context. A coroutine runs only until its
  /// first suspension.
  static void runInContext(Runnable& task, TaskContext& parent) {
    COEXEC_ASSERT(task.vtable_ != nullptr);
    std::exchange(task.vtable_, nullptr)->run(task.storage_, parent);
  }

  /// Like Runnable::run, with `owner` as the task's executor.
  static void runToCompletion(Runnable& task, Scheduler* owner);

  /// Returns a bitwise copy of `task`. To transfer ownership to the copy, set the vtable of `task` to null.
  static Words getWords(const Runnable& task) noexcept {
    const RunnableStorage& storage = task.storage_;
    return {reinterpret_cast<std::uintptr_t>(task.vtable_), storage[0], storage[1], storage[2], storage[3]};
  }

  /// Makes the empty `task` the owner of `words`, which came from getWords.
  static void setWords(Runnable& task, const Words& words) noexcept {
    COEXEC_ASSERT(task.vtable_ == nullptr);
    task.vtable_ = reinterpret_cast<const RunnableVtable*>(words[0]);
    task.storage_ = {words[1], words[2], words[3], words[4]};
  }
};

}  // namespace detail
}  // namespace coexec
