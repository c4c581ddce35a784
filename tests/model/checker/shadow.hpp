#pragma once

#include "checker/access.hpp"
#include "checker/relacy_bridge.hpp"

/// Keeps a Relacy variable for every piece of memory that a schedule touches, found by its address.
namespace model::shadow {

/// Checks an atomic access against plain writes, and gives the atomic that lives there.
relacy::AtomicVariable& atomicAt(Access access) noexcept;
/// Puts an atomic's newest value in its own memory.
void mirror(Access access, std::uint64_t value) noexcept;
std::uint64_t valueInMemory(Access access) noexcept;

/// Excuses what static variables point to from leaking, and gives them their first values back.
void endSchedule() noexcept;

}  // namespace model::shadow
