// Each atomic operation is a point at which the thread may be preempted, and then one step in Relacy.

#include "checker/report.hpp"
#include "checker/shadow.hpp"

namespace model {
namespace {

relacy::AtomicVariable& arriveAt(Access access) noexcept {
  relacy::preempt();
  return shadow::atomicAt(access);
}

std::uint64_t apply(Update update, std::uint64_t value, std::uint64_t operand) noexcept {
  switch (update) {
    case Update::Add:
      return value + operand;
    case Update::Subtract:
      return value - operand;
    case Update::And:
      return value & operand;
    case Update::Or:
      return value | operand;
    default:
      return operand;
  }
}

void replace(relacy::AtomicVariable* variable, Access access, std::uint64_t value,
             std::memory_order order) noexcept {
  shadow::mirror(access, value);
  if (variable == nullptr) return;
  value = shadow::valueInMemory(access);  // cut to its width
  relacy::replace(*variable, value, order);
  trace("update", access, value);
}

}  // namespace

std::uint64_t atomicLoad(Access access, std::memory_order order) noexcept {
  if (!running) return shadow::valueInMemory(access);
  const std::uint64_t value = relacy::load(arriveAt(access), order);
  trace(value == shadow::valueInMemory(access) ? "load" : "stale load", access, value);
  return value;
}

void atomicStore(Access access, std::uint64_t value, std::memory_order order) noexcept {
  if (running) {
    relacy::store(arriveAt(access), value, order);
    trace("store", access, value);
  }
  shadow::mirror(access, value);
}

std::uint64_t atomicUpdate(Access access, Update update, std::uint64_t operand,
                           std::memory_order order) noexcept {
  relacy::AtomicVariable* variable = running ? &arriveAt(access) : nullptr;
  const std::uint64_t found = shadow::valueInMemory(access);
  replace(variable, access, apply(update, found, operand), order);
  return found;
}

std::uint64_t atomicCompareExchange(Access access, std::uint64_t expected, std::uint64_t desired,
                                    std::memory_order success, std::memory_order failure) noexcept {
  relacy::AtomicVariable* variable = running ? &arriveAt(access) : nullptr;
  const std::uint64_t found = shadow::valueInMemory(access);
  if (found == expected) {
    replace(variable, access, desired, success);
  } else if (variable != nullptr) {
    relacy::loadNewest(*variable, failure);
    trace("failed CAS", access, found);
  }
  return found;
}

bool failsSpuriously() noexcept { return running && relacy::randomBelow(8) == 0; }

}  // namespace model
