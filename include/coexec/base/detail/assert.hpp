#pragma once

#include <concepts>
#include <source_location>
#include <type_traits>

/// Checks an internal invariant in builds that define COEXEC_ASSERTIONS. Elsewhere the condition is compiled
/// but not evaluated. It does not depend on NDEBUG, so a user's build settings cannot slow the inline code.
///
/// A condition must have no side effect, and must load atomics relaxed: a stronger load would add an ordering
/// that hides a missing one from the model checker and from ThreadSanitizer.
#ifdef COEXEC_ASSERTIONS
#define COEXEC_ASSERT(...) \
  ((__VA_ARGS__) ? static_cast<void>(0) : coexec::detail::failAssertion(#__VA_ARGS__))
#else
#define COEXEC_ASSERT(...) static_cast<void>(noexcept(__VA_ARGS__))
#endif

namespace coexec::detail {

/// Writes `condition` and `location` to stderr, and aborts.
[[noreturn]] void failAssertion(const char* condition,
                                std::source_location location = std::source_location::current()) noexcept;

/// A static_cast down a polymorphic hierarchy, which asserts the dynamic type.
template <typename Derived, typename Base>
  requires std::derived_from<Derived, Base> && std::is_polymorphic_v<Base>
Derived& downcast(Base& object) noexcept {
#ifdef __cpp_rtti
  // A class that a program instantiates under -fno-rtti has a null type_info, the word before its vtable's
  // address point.
  COEXEC_ASSERT((*reinterpret_cast<const void* const* const*>(&object))[-1] == nullptr ||
                dynamic_cast<Derived*>(&object) != nullptr);
#endif
  return static_cast<Derived&>(object);
}

}  // namespace coexec::detail
