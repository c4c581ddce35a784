#pragma once

#include <coexec/base/detail/misuse.hpp>
#include <coexec/base/detail/pool_allocator.hpp>

#include <concepts>
#include <cstdint>
#include <memory>

namespace coexec {

namespace detail {

class BindingContext;

/// The part of TaskLocal that does not depend on the value's type.
class LocalKey {
 public:
  LocalKey() noexcept;
  LocalKey(const LocalKey&) = delete;
  LocalKey& operator=(const LocalKey&) = delete;

  [[nodiscard]] const void* find() const noexcept;
  [[nodiscard]] BindingContext& bind(std::shared_ptr<const void> value) const;
  static void unbind(BindingContext& binding) noexcept;

 private:
  std::uint64_t id_;  // not its address, which a later key of another type could have
};

}  // namespace detail

/// A key for a value that belongs to a task, as a thread_local belongs to a thread: a trace id, for example.
///
/// A task shares the bindings that are in effect when it is submitted, scheduled, spawned or first awaited,
/// and keeps them across every co_await. Its own bindings are never visible to its parent, a sibling or an
/// unrelated later task.
/// @tparam T The type of the value.
template <std::destructible T>
class TaskLocal {
 public:
  /// Keeps a value bound until it is destroyed. It must be destroyed in the function or Task that created it.
  /// In another library's coroutine it must not live across a co_await.
  class [[nodiscard("the binding ends when this is destroyed; write `auto bound = key.bind(value);`")]]
  Binding {
   public:
    /// Equivalent to `key.bind(value)`, for use with std::optional::emplace.
    /// @param key The key to bind.
    /// @param value What the bound T is constructed from.
    template <typename Value = T>
      requires detail::kCanMake<T, Value>
    Binding(const TaskLocal& key, Value&& value)
        : context_(key.key_.bind(
              std::allocate_shared<Stored>(detail::PoolAllocator<Stored>(), std::forward<Value>(value)))) {}
    Binding(const Binding&) = delete;
    Binding& operator=(const Binding&) = delete;
    /// Ends the binding. Tasks that already share the value keep it.
    ~Binding() { detail::LocalKey::unbind(context_); }

   private:
    using Stored = std::remove_cv_t<T>;

    detail::BindingContext& context_;
  };

  /// Binds a value to this key, hiding any outer binding of the key.
  /// @param value What the bound T is constructed from. The binding owns that T.
  /// @returns A guard that ends the binding when it is destroyed.
  template <typename Value = T>
    requires detail::kCanMake<T, Value>
  Binding bind(Value&& value) const {
    return Binding(*this, std::forward<Value>(value));
  }

  /// Looks up the innermost binding of this key.
  /// @returns The bound value, or null if there is none. It is valid as long as the binding, or the task that
  ///   shares it, exists.
  [[nodiscard]] const T* get() const noexcept { return static_cast<const T*>(key_.find()); }

 private:
  detail::LocalKey key_;
};

}  // namespace coexec
