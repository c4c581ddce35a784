#pragma once

// These symbols are defined if any part of the program was built with the sanitizer.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::weak]] void __asan_init();
extern "C" [[gnu::weak]] void __tsan_init();
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace coexec::detail {

inline bool isThreadSanitizerActive() noexcept { return __tsan_init != nullptr; }
inline bool isAddressSanitizerActive() noexcept { return __asan_init != nullptr; }

}  // namespace coexec::detail
