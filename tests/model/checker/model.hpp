#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>

/// What a model is written with. A model is a small concurrent program that is run under many schedules.
/// Data races, use after free, leaks, deadlocks and livelocks fail it without being asked for.
namespace model {

struct Registration {
  Registration(const char* modelName, std::uint64_t quickSchedules, void (*modelBody)()) noexcept;

  const char* name;
  std::uint64_t schedules;
  void (*body)();
  const Registration* next;
};

/// Defines a model, and how many schedules a quick run gives it.
#define MODEL(name, schedules)                                     \
  void name();                                                     \
  const ::model::Registration name##Entry{#name, schedules, name}; \
  void name()

void require(bool holds, const char* what) noexcept;
/// Fails the run if `happened` is true in none of its schedules: the model would be missing its point.
void sometimes(bool happened, const char* what) noexcept;

/// A number below `limit`, drawn by the schedule.
unsigned choose(unsigned limit) noexcept;
/// For a loop that waits for another thread.
void yield() noexcept;

/// Counts across threads without ordering them, and so without hiding a race.
class Tally {
 public:
  /// Returns the new count.
  int add(int amount = 1) noexcept;
  [[nodiscard]] int count() const noexcept;

 private:
  int count_ = 0;
};

using ThreadHandle = const std::uint32_t*;
ThreadHandle startThread(void* (*body)(void*), void* argument) noexcept;
ThreadHandle thisThread() noexcept;
void join(ThreadHandle thread) noexcept;

/// Runs each of `bodies` on a thread of its own, and waits for them all.
template <std::invocable... Bodies>
void inParallel(Bodies... bodies) {
  const std::array threads{startThread(
      [](void* body) -> void* {
        (*static_cast<Bodies*>(body))();
        return nullptr;
      },
      &bodies)...};
  for (const ThreadHandle thread : threads) join(thread);
}

/// In the mutants' build, each mutated expression asks this which of its two forms to take.
bool isMutant(int number) noexcept;

}  // namespace model
