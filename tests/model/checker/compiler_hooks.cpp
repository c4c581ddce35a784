// The code under test is compiled with -fsanitize=thread but linked with this, not with that sanitizer.
// So the checker sees every plain access, and the atomics inside std::shared_ptr and std::stop_token.

#include <cstring>

#include "checker/access.hpp"
#include "checker/relacy_bridge.hpp"
#include "checker/report.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,bugprone-macro-parentheses)
#define AT(address, bytes) \
  model::Access { address, static_cast<std::uint32_t>(bytes), model::callersSite() }

#define PLAIN_HOOKS(bytes)                                                                  \
  void __tsan_read##bytes(void* address) { model::noteRead(AT(address, bytes)); }           \
  void __tsan_write##bytes(void* address) { model::noteWrite(AT(address, bytes)); }         \
  void __tsan_unaligned_read##bytes(void* address) { model::noteRead(AT(address, bytes)); } \
  void __tsan_unaligned_write##bytes(void* address) { model::noteWrite(AT(address, bytes)); }

#define UPDATE_HOOK(bits, T, name, update)                                                   \
  T __tsan_atomic##bits##_##name(void* address, T operand, std::memory_order order) {        \
    return static_cast<T>(                                                                   \
        model::atomicUpdate(AT(address, sizeof(T)), model::Update::update, operand, order)); \
  }

#define ATOMIC_HOOKS(bits, T)                                                                          \
  T __tsan_atomic##bits##_load(void* address, std::memory_order order) {                               \
    return static_cast<T>(model::atomicLoad(AT(address, sizeof(T)), order));                           \
  }                                                                                                    \
  void __tsan_atomic##bits##_store(void* address, T value, std::memory_order order) {                  \
    model::atomicStore(AT(address, sizeof(T)), value, order);                                          \
  }                                                                                                    \
  T __tsan_atomic##bits##_compare_exchange_val(void* address, T expected, T desired,                   \
                                               std::memory_order success, std::memory_order failure) { \
    return static_cast<T>(                                                                             \
        model::atomicCompareExchange(AT(address, sizeof(T)), expected, desired, success, failure));    \
  }                                                                                                    \
  UPDATE_HOOK(bits, T, exchange, Exchange)                                                             \
  UPDATE_HOOK(bits, T, fetch_add, Add)                                                                 \
  UPDATE_HOOK(bits, T, fetch_sub, Subtract)                                                            \
  UPDATE_HOOK(bits, T, fetch_and, And)                                                                 \
  UPDATE_HOOK(bits, T, fetch_or, Or)

extern "C" {

// Seeing this, the recycler hands every block straight back to operator delete.
void __tsan_init() {}

PLAIN_HOOKS(1)
PLAIN_HOOKS(2)
PLAIN_HOOKS(4)
PLAIN_HOOKS(8)
PLAIN_HOOKS(16)

ATOMIC_HOOKS(8, std::uint8_t)
ATOMIC_HOOKS(16, std::uint16_t)
ATOMIC_HOOKS(32, std::uint32_t)
ATOMIC_HOOKS(64, std::uint64_t)

void __tsan_atomic_signal_fence(std::memory_order /*order*/) {}
void __tsan_atomic_thread_fence(std::memory_order order) {
  if (model::running) model::relacy::fence(order);
}

void __tsan_vptr_read(void* pointer) { model::noteRead(AT(pointer, sizeof(void*))); }
void __tsan_vptr_update(void* pointer, void* table) {
  // A destructor starts by storing the pointer that is already there.
  if (*static_cast<void**>(pointer) != table) model::noteWrite(AT(pointer, sizeof(void*)));
}

void* __tsan_memset(void* target, int value, std::size_t bytes) {
  model::noteWrite(AT(target, bytes));
  return std::memset(target, value, bytes);
}

void* __tsan_memmove(void* target, const void* source, std::size_t bytes) {
  model::noteRead(AT(source, bytes));
  model::noteWrite(AT(target, bytes));
  return std::memmove(target, source, bytes);
}
[[gnu::alias("__tsan_memmove")]] void* __tsan_memcpy(void* target, const void* source, std::size_t bytes);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,bugprone-macro-parentheses)
