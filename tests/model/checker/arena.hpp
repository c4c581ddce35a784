#pragma once

#include <array>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <span>
#include <utility>

namespace model {

/// Room for the checker's own records of one schedule. It never calls operator new, which serves the model.
template <typename T, std::size_t Capacity>
class Arena {
 public:
  template <typename... Arguments>
  T& add(Arguments&&... arguments) noexcept {
    if (size_ == Capacity) {
      std::fputs("error: the model is too large for the checker's tables\n", stderr);
      std::_Exit(2);
    }
    return *new (&bytes_[size_++ * sizeof(T)]) T(std::forward<Arguments>(arguments)...);
  }

  std::span<T> items() noexcept { return {reinterpret_cast<T*>(bytes_.data()), size_}; }
  /// Runs no destructor.
  void clear() noexcept { size_ = 0; }

 private:
  alignas(T) std::array<std::byte, Capacity * sizeof(T)> bytes_{};
  std::size_t size_ = 0;
};

}  // namespace model
