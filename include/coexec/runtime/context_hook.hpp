#pragma once

#include <coexec/runtime/detail/context_snapshot.hpp>

#include <concepts>

namespace coexec {

/// Two callables that read and replace one piece of thread-local state, whose value can be copied.
template <typename Capture, typename Install>
concept ContextHookPair = std::invocable<const Capture&> &&
                          std::copy_constructible<std::decay_t<std::invoke_result_t<const Capture&>>> &&
                          std::invocable<const Install&, std::decay_t<std::invoke_result_t<const Capture&>>>;

namespace detail {

void registerContextHook(ContextHook& hook) noexcept;

template <typename Capture, typename Install>
class TypedContextHook final : public ContextHook {
  using State = std::decay_t<std::invoke_result_t<const Capture&>>;

 public:
  TypedContextHook(Capture capture, Install install)
      : capture_(std::move(capture)), install_(std::move(install)) {}

  [[nodiscard]] std::unique_ptr<HookValue> capture() const override { return std::make_unique<Value>(*this); }

  void preserveAround(FunctionRef<void()> body) const override {
    State previous = capture_();
    body();
    static_cast<void>(install_(std::move(previous)));
  }

 private:
  struct Value final : HookValue {
    explicit Value(const TypedContextHook& owner) : hook(owner), state(owner.capture_()) {}
    void install() const override { static_cast<void>(hook.install_(State(state))); }

    const TypedContextHook& hook;
    State state;
  };

  Capture capture_;
  Install install_;
};

}  // namespace detail

/// Propagates another library's thread-local state to tasks, as a TaskLocal is propagated, from now on and in
/// the whole process. Both callables are called from many threads concurrently.
///
/// Every submission and co_await then copies the value, so it should be as cheap to copy as a pointer.
/// @param capture Called with no arguments. Returns the calling thread's value.
/// @param install Called with a value, which it makes the calling thread's. Its result, such as the value
///   that it replaced, is ignored.
template <typename Capture, typename Install>
  requires ContextHookPair<Capture, Install>
void addContextHook(Capture capture, Install install) {
  detail::registerContextHook(
      *new detail::TypedContextHook<Capture, Install>(std::move(capture), std::move(install)));
}

}  // namespace coexec
