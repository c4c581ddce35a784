#pragma once

// Turns a misuse into one compiler error that says what to write instead. The rejecting overloads are deleted
// functions, so concepts and traits have the same values as without them.

#include <concepts>
#include <cstddef>
#include <type_traits>

namespace coexec::detail {

/// A message as a template argument, which compilers print when they name the function.
template <std::size_t Size>
struct Advice {
  constexpr Advice(const char (&message)[Size]) noexcept {
    for (std::size_t index = 0; index < Size; ++index) text[index] = message[index];
  }
  char text[Size]{};
};

/// A parameter that accepts any argument, as a worse match than any other overload.
struct AnyArgument {
  template <typename T>
  AnyArgument(const T& /*argument*/) noexcept {}
};

/// std::constructible_from, but opaque: Clang 23 explains that concept's failure with an error of its own.
template <typename T, typename Source>
inline constexpr bool kCanMake = std::constructible_from<T, Source>;

template <typename T>
concept PlainCallable = std::is_function_v<T> || requires { &T::operator(); };

}  // namespace coexec::detail

// C++26's deleted function with a reason, which Clang allows in every language mode.
#ifdef __clang__
#define COEXEC_DELETE(advice)                                                                          \
  _Pragma("clang diagnostic push") _Pragma("clang diagnostic ignored \"-Wc++26-extensions\"") delete ( \
      advice)_Pragma("clang diagnostic pop")
#else
#define COEXEC_DELETE(advice) delete
#endif

// Clang adds an error for each class that is passed through `...`, and GCC prints each parameter.
#ifdef __clang__
#define COEXEC_ANY_ARGUMENTS                                                                     \
  coexec::detail::AnyArgument, coexec::detail::AnyArgument = 0, coexec::detail::AnyArgument = 0, \
                               coexec::detail::AnyArgument = 0, coexec::detail::AnyArgument = 0, ...
#else
#define COEXEC_ANY_ARGUMENTS coexec::detail::AnyArgument, ...
#endif

// The arguments are names and declarators, and `...` makes the worst match.
// NOLINTBEGIN(bugprone-macro-parentheses, modernize-avoid-variadic-functions)

/// Declares a function that is an error to call.
#define COEXEC_REFUSE(declaration, advice)   \
  template <coexec::detail::Advice = advice> \
  declaration = COEXEC_DELETE(advice)

/// Rejects the calls that no other overload of `name` accepts.
#define COEXEC_OTHERWISE(name, advice) COEXEC_REFUSE(void name(COEXEC_ANY_ARGUMENTS), advice)

/// Makes a class move-only.
#define COEXEC_MOVE_ONLY(Class, advice)                   \
  Class(Class&&) noexcept = default;                      \
  Class& operator=(Class&&) noexcept = default;           \
  Class(const Class&) = COEXEC_DELETE(advice);            \
  Class& operator=(const Class&) = COEXEC_DELETE(advice); \
  COEXEC_REFUSE(Class(Class&), advice);                   \
  COEXEC_REFUSE(Class& operator=(Class&), advice)

/// Rejects construction from a function or lambda, of type `Given`, if `condition` is true.
#define COEXEC_REFUSE_CALLABLE(Class, condition, advice)                          \
  template <coexec::detail::PlainCallable Given, coexec::detail::Advice = advice> \
    requires(condition)                                                           \
  Class(const Given&) = COEXEC_DELETE(advice)

// NOLINTEND(bugprone-macro-parentheses, modernize-avoid-variadic-functions)

#define COEXEC_ADVISE_WAITING "this is not the value yet: call get() on it, or co_await it"

/// Rejects the conversion of a waitable to the `Value` that waiting on it returns.
#define COEXEC_NOT_YET(Value)                                                           \
  template <std::same_as<Value> Target, coexec::detail::Advice = COEXEC_ADVISE_WAITING> \
  operator Target() const = COEXEC_DELETE(COEXEC_ADVISE_WAITING)
