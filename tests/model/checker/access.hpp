#pragma once

#include <atomic>
#include <cstdint>

/// How the code under test reaches memory. Outside a schedule, these are ordinary accesses.
namespace model {

/// An address in the program, which is linked low.
using Site = std::uint32_t;

[[gnu::always_inline]] inline Site callersSite() noexcept {
  return static_cast<Site>(reinterpret_cast<std::uintptr_t>(__builtin_return_address(0)));
}
Site thisSite() noexcept;

/// Small enough to travel in registers.
struct Access {
  const void* address;
  std::uint32_t bytes;
  Site site;
};

/// These announce a plain access that is about to happen.
void noteRead(Access access) noexcept;
void noteWrite(Access access) noexcept;

enum class Update : std::uint8_t { Exchange, Add, Subtract, And, Or };

std::uint64_t atomicLoad(Access access, std::memory_order order) noexcept;
void atomicStore(Access access, std::uint64_t value, std::memory_order order) noexcept;
/// These return the value that they found.
std::uint64_t atomicUpdate(Access access, Update update, std::uint64_t operand,
                           std::memory_order order) noexcept;
std::uint64_t atomicCompareExchange(Access access, std::uint64_t expected, std::uint64_t desired,
                                    std::memory_order success, std::memory_order failure) noexcept;
bool failsSpuriously() noexcept;

}  // namespace model
