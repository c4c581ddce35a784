#pragma once

#include <coexec/runtime/this_task.hpp>
#include <coexec/task/task.hpp>

#include <functional>

#define COEXEC_ADVISE_WORK                                                                            \
  "work is a Task, or a callable that needs no argument but a std::stop_token; an lvalue Task needs " \
  "std::move"
#define COEXEC_ADVISE_WORK_WITH_ARGUMENTS                                                                 \
  "work is a Task, or a callable that takes the arguments after it, optionally after a std::stop_token; " \
  "an lvalue Task needs std::move, and a reference parameter std::ref"

namespace coexec {
namespace detail {

template <typename T>
inline constexpr bool kIsTask = false;
template <typename T>
inline constexpr bool kIsTask<Task<T>> = true;

template <typename W, typename... Arguments>
concept CallableWith = std::invocable<W&, Arguments...> || std::invocable<W&, std::stop_token, Arguments...>;

}  // namespace detail

/// What an executor runs: a Task, or a callable that takes `Arguments`, optionally after a std::stop_token.
/// The callable may return a Task. Work is stored by value, so an lvalue Task needs std::move.
template <typename W, typename... Arguments>
concept Work =
    ((detail::kIsTask<std::decay_t<W>> && sizeof...(Arguments) == 0) ||
     detail::CallableWith<std::decay_t<W>, std::decay_t<Arguments>...>) &&
    detail::kCanMake<std::decay_t<W>, W> && (detail::kCanMake<std::decay_t<Arguments>, Arguments> && ...);

/// Work that can run more than once: a callable, and not a Task.
template <typename W>
concept RepeatableWork = Work<W> && !detail::kIsTask<std::decay_t<W>>;

namespace detail {

template <typename W>
void requireCallable(const W& work) {
  if constexpr (kIsTask<W>) {
    if (!work.valid()) throwLogicError("this Task is empty: it was already awaited, or moved from");
  } else if constexpr (std::is_pointer_v<W> || std::is_member_pointer_v<W> ||
                       requires { work.target_type(); }) {
    if (!work) throw std::invalid_argument("the work is an empty function");
  }
}

/// Converts any work to a *body*: a callable without parameters, which owns `work` and `arguments`.
template <typename W, typename... Arguments>
  requires Work<W, Arguments...>
auto bindWork(W&& work, Arguments&&... arguments) {
  using Stored = std::decay_t<W>;
  if constexpr (!std::is_function_v<std::remove_reference_t<W>>) requireCallable(work);
  return [work = Stored(std::forward<W>(work)),
          ... arguments = std::decay_t<Arguments>(std::forward<Arguments>(arguments))]() mutable {
    if constexpr (kIsTask<Stored>) {
      return std::move(work);
    } else if constexpr (std::invocable<Stored&, std::decay_t<Arguments>...>) {
      return std::invoke(work, std::move(arguments)...);
    } else {
      return std::invoke(work, this_task::stopToken(), std::move(arguments)...);
    }
  };
}

template <typename W, typename... Arguments>
using BoundWork = decltype(bindWork(std::declval<W>(), std::declval<Arguments>()...));

template <typename Body>
concept CoroutineBody = kIsTask<std::invoke_result_t<Body&>>;

template <typename Body>
struct BodyValue : std::invoke_result<Body&> {};
template <CoroutineBody Body>
struct BodyValue<Body> : std::type_identity<typename std::invoke_result_t<Body&>::value_type> {};

}  // namespace detail

/// The type of the value of `W`: `T` if `W` is or returns a `Task<T>`, and otherwise its return type.
template <typename W, typename... Arguments>
  requires Work<W, Arguments...>
using WorkResult = typename detail::BodyValue<detail::BoundWork<W, Arguments...>>::type;

}  // namespace coexec
