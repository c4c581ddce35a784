#pragma once

// What COEXEC_ATOMICS_HEADER names. Members are inlined so that a report shows the library's own line.

#include <bit>
#include <tuple>
#include <type_traits>

#include "checker/access.hpp"

namespace coexec::detail {

template <typename T>
class Atomic {
  using Order = std::memory_order;
  using Update = model::Update;
  using Bits = std::tuple_element_t<std::countr_zero(sizeof(T)),
                                    std::tuple<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>>;

 public:
  // To begin or end an atomic's life is a plain write, which races with any use that is not ordered.
  [[gnu::always_inline]] constexpr Atomic(T value = T()) noexcept : value_(value) {
    if (!std::is_constant_evaluated()) model::noteWrite(access());
  }
  [[gnu::always_inline]] constexpr ~Atomic() {
    if (!std::is_constant_evaluated()) model::noteWrite(access());
  }
  Atomic(const Atomic&) = delete;
  Atomic& operator=(const Atomic&) = delete;

  [[gnu::always_inline]] T load(Order order = Order::seq_cst) const noexcept {
    return fromBits(model::atomicLoad(access(), order));
  }
  [[gnu::always_inline]] void store(T value, Order order = Order::seq_cst) noexcept {
    model::atomicStore(access(), toBits(value), order);
  }

  [[gnu::always_inline]] T exchange(T value, Order order = Order::seq_cst) noexcept {
    return update(Update::Exchange, value, order);
  }
  [[gnu::always_inline]] T fetch_add(T value, Order order = Order::seq_cst) noexcept {
    return update(Update::Add, value, order);
  }
  [[gnu::always_inline]] T fetch_sub(T value, Order order = Order::seq_cst) noexcept {
    return update(Update::Subtract, value, order);
  }
  [[gnu::always_inline]] T fetch_and(T value, Order order = Order::seq_cst) noexcept {
    return update(Update::And, value, order);
  }
  [[gnu::always_inline]] T fetch_or(T value, Order order = Order::seq_cst) noexcept {
    return update(Update::Or, value, order);
  }

  [[gnu::always_inline]] bool compare_exchange_strong(T& expected, T desired, Order success,
                                                      Order failure) noexcept {
    const Bits wanted = toBits(expected);
    const std::uint64_t found =
        model::atomicCompareExchange(access(), wanted, toBits(desired), success, failure);
    if (found != wanted) expected = fromBits(found);
    return found == wanted;
  }
  [[gnu::always_inline]] bool compare_exchange_strong(T& expected, T desired,
                                                      Order order = Order::seq_cst) noexcept {
    return compare_exchange_strong(expected, desired, order, order);
  }
  [[gnu::always_inline]] bool compare_exchange_weak(T& expected, T desired, auto... orders) noexcept {
    return !model::failsSpuriously() && compare_exchange_strong(expected, desired, orders...);
  }

  [[gnu::always_inline]] operator T() const noexcept { return load(); }
  // NOLINTNEXTLINE(misc-unconventional-assign-operator): as std::atomic's
  [[gnu::always_inline]] T operator=(T value) noexcept {
    store(value);
    return value;
  }
  [[gnu::always_inline]] T operator+=(T amount) noexcept { return fetch_add(amount) + amount; }
  [[gnu::always_inline]] T operator-=(T amount) noexcept { return fetch_sub(amount) - amount; }
  [[gnu::always_inline]] T operator++() noexcept { return *this += 1; }
  [[gnu::always_inline]] T operator--() noexcept { return *this -= 1; }
  [[gnu::always_inline]] T operator++(int) noexcept { return fetch_add(1); }
  [[gnu::always_inline]] T operator--(int) noexcept { return fetch_sub(1); }

 private:
  static Bits toBits(T value) noexcept { return std::bit_cast<Bits>(value); }
  static T fromBits(std::uint64_t bits) noexcept { return std::bit_cast<T>(static_cast<Bits>(bits)); }

  [[gnu::always_inline]] model::Access access() const noexcept {
    return {this, sizeof(T), model::thisSite()};
  }
  [[gnu::always_inline]] T update(Update how, T operand, Order order) noexcept {
    return fromBits(model::atomicUpdate(access(), how, toBits(operand), order));
  }

  alignas(sizeof(T)) T value_;
};

}  // namespace coexec::detail
