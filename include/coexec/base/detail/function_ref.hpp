#pragma once

#include <concepts>
#include <utility>

namespace coexec::detail {

template <typename Signature>
class FunctionRef;

/// A non-owning reference to a callable. Unlike std::function, it never allocates.
template <typename Result, typename... Arguments>
class FunctionRef<Result(Arguments...)> {
 public:
  template <std::invocable<Arguments...> Callable>
    requires(!std::same_as<Callable, FunctionRef>)
  FunctionRef(const Callable& callable) noexcept
      : target_(&callable), call_([](const void* target, Arguments... arguments) -> Result {
          return (*static_cast<const Callable*>(target))(std::forward<Arguments>(arguments)...);
        }) {}

  Result operator()(Arguments... arguments) const {
    return call_(target_, std::forward<Arguments>(arguments)...);
  }

 private:
  const void* target_;
  Result (*call_)(const void*, Arguments...);
};

}  // namespace coexec::detail
