#pragma once

#include <atomic>
#include <cstdint>

/// The parts of Relacy that the checker uses, without its macros and templates.
namespace model::relacy {

inline constexpr int kThreads = 8;

struct Exploration {
  std::uint64_t seed = 0;
  std::uint64_t firstSchedule = 1;
  std::uint64_t lastSchedule = 1;
  void (*before)() = nullptr;
  void (*firstThread)() = nullptr;
  void (*after)() = nullptr;  // once every thread has ended
};

/// Runs one schedule after another. Returns null, or what ended the last: a deadlock or a livelock.
const char* explore(const Exploration& exploration);
std::uint64_t currentSchedule() noexcept;

// --- Threads, each a fibre

int currentThread() noexcept;
bool isOnAStack(const void* address) noexcept;
void startThread(void* (*body)(void*), void* argument) noexcept;
/// Other threads may run here.
void preempt() noexcept;
/// The same, for a thread that is waiting for another to act.
void yield() noexcept;

enum class Wakening : std::uint8_t { Unblocked, TimedOut, Spurious };
Wakening block(bool mayTimeOut) noexcept;
/// Orders no memory.
void unblock(int thread) noexcept;

unsigned randomBelow(unsigned limit) noexcept;

// --- Memory. Variables last until the schedule ends.

struct AtomicVariable;
AtomicVariable& newAtomic(std::uint64_t value) noexcept;
/// Gives any recent value that the memory model allows.
std::uint64_t load(AtomicVariable& variable, std::memory_order order) noexcept;
void store(AtomicVariable& variable, std::uint64_t value, std::memory_order order) noexcept;
/// Reads the newest value and replaces it, in one step.
void replace(AtomicVariable& variable, std::uint64_t value, std::memory_order order) noexcept;
/// Reads the newest value, as a failed compare-and-swap does.
void loadNewest(AtomicVariable& variable, std::memory_order order) noexcept;
void fence(std::memory_order order) noexcept;
/// Orders the caller with each other thread, both ways.
void fenceWithEveryThread() noexcept;

struct PlainVariable;
/// It has the history of `original`, if there is one.
PlainVariable& newPlain(const PlainVariable* original) noexcept;
/// These return false for a data race.
bool read(PlainVariable& variable) noexcept;
bool write(PlainVariable& variable) noexcept;

}  // namespace model::relacy
