#include "checker/relacy_bridge.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <random>

#include "checker/arena.hpp"

#include <relacy/relacy.hpp>
#undef new
#undef delete

#include "checker/stalling_scheduler.hpp"

namespace model::relacy {

struct AtomicVariable : rl::atomic_data_impl<kThreads> {
  [[nodiscard]] unsigned newest() const noexcept { return current_index_ % history_size; }

  std::array<std::uint64_t, history_size> values{};
};

struct PlainVariable final : rl::var_data_impl<kThreads> {};

namespace {

using Scheduler = StallingScheduler<kThreads>;
using Fibre = rl::aligned<rl::thread_info<kThreads>>;
using Order = std::memory_order;

constexpr unsigned kMostSteps = 200'000;

const Exploration* current = nullptr;
Arena<AtomicVariable, 1 << 12> atomics;
Arena<PlainVariable, 1 << 16> plains;

rl::thread_info_base& self() noexcept { return *rl::ctx().threadx_; }
// NOLINTNEXTLINE(bugprone-pointer-arithmetic-on-polymorphic-object): Relacy keeps them in one array
std::span<Fibre> fibres() noexcept { return {&static_cast<Fibre&>(self()) - self().index_, kThreads}; }

/// The C++ runtime keeps the exceptions in flight by real thread, so a fibre takes its own along.
class ExceptionsSetAside {
 public:
  ExceptionsSetAside() noexcept : state_(std::exchange(live(), {})) {}
  ExceptionsSetAside(const ExceptionsSetAside&) = delete;
  ExceptionsSetAside& operator=(const ExceptionsSetAside&) = delete;
  ~ExceptionsSetAside() { live() = state_; }

 private:
  struct State {
    void* caught;
    unsigned uncaught;
  };

  static State& live() noexcept { return *reinterpret_cast<State*>(abi::__cxa_get_globals()); }

  State state_;
};

struct Suite : rl::test_suite<Suite, 1> {
  // NOLINTNEXTLINE(readability-identifier-naming): Relacy reads it
  static constexpr rl::thread_id_t dynamic_thread_count = kThreads - 1;

  void before() {
    atomics.clear();
    plains.clear();
    current->before();
  }
  void thread(unsigned /*index*/) { current->firstThread(); }
  void after() { current->after(); }
};

bool acquires(Order order) noexcept { return order != Order::relaxed && order != Order::release; }

}  // namespace

const char* explore(const Exploration& exploration) {
  current = &exploration;
  Scheduler::seed = exploration.seed;
  std::ostream nowhere(nullptr);
  rl::test_params parameters;
  parameters.output_stream = parameters.progress_stream = &nowhere;
  parameters.execution_depth_limit = kMostSteps;
  parameters.iteration_count = exploration.lastSchedule;
  rl::ostringstream first;
  first << exploration.firstSchedule;
  parameters.initial_state = first.str();
  const rl::test_result_e result = rl::run_test<Suite, Scheduler>(parameters, nowhere, false);
  return result == rl::test_result_success ? nullptr : rl::test_result_str(result);
}

std::uint64_t currentSchedule() noexcept { return Scheduler::scheduleNumber; }

int currentThread() noexcept { return self().index_; }

bool isOnAStack(const void* address) noexcept {
  return std::ranges::any_of(fibres(), [&](const Fibre& fibre) {
    const stack_t& stack = fibre.fiber_.fib.uc_stack;
    return reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(stack.ss_sp) <
           stack.ss_size;
  });
}

void startThread(void* (*body)(void*), void* argument) noexcept { rl::ctx().create_thread(body, argument); }

void preempt() noexcept {
  const ExceptionsSetAside exceptions;
  rl::ctx().sched();
}

void yield() noexcept {
  const ExceptionsSetAside exceptions;
  rl::ctx().yield(1, {});
}

Wakening block(bool mayTimeOut) noexcept {
  const ExceptionsSetAside exceptions;
  const rl::unpark_reason reason = rl::ctx().park_current_thread(mayTimeOut, true, false, {});
  if (reason == rl::unpark_reason_timeout) return Wakening::TimedOut;
  return reason == rl::unpark_reason_spurious ? Wakening::Spurious : Wakening::Unblocked;
}

void unblock(int thread) noexcept { rl::ctx().unpark_thread(thread, false, {}); }

unsigned randomBelow(unsigned limit) noexcept { return rl::rand(limit); }

AtomicVariable& newAtomic(std::uint64_t value) noexcept {
  AtomicVariable& variable = atomics.add();
  const unsigned index = self().atomic_init(&variable);
  std::ranges::fill(variable.history_[index].first_seen_order_, ~rl::timestamp_t{0});  // by nobody yet
  variable.values[index] = value;
  return variable;
}

std::uint64_t load(AtomicVariable& variable, Order order) noexcept {
  // Relacy lets a thread that has yielded or slept see only newer values. That would hide the lost wake-ups
  // of whoever spins before it sleeps, and a spinning thread gets to the newest by chance anyway.
  self().last_yield_ = 0;
  if (order != Order::seq_cst) {
    return variable.values[acquires(order) ? self().atomic_load_acquire(&variable)
                                           : self().atomic_load_relaxed(&variable)];
  }
  const unsigned index = self().atomic_load_seq_cst(&variable);
  // Since C++20, no later sequentially consistent load may see an older value than this one did.
  variable.history_[index].seq_cst_ = true;
  return variable.values[index];
}

void store(AtomicVariable& variable, std::uint64_t value, Order order) noexcept {
  // Since C++20, a thread's own later store does not continue its release sequence.
  rl::thread_id_t& previousWriter = variable.history_[variable.newest()].thread_id_;
  const rl::thread_id_t hidden = std::exchange(previousWriter, -1);
  if (order == Order::seq_cst) {
    self().atomic_store_seq_cst(&variable);
  } else {
    order == Order::release ? self().atomic_store_release(&variable) : self().atomic_store_relaxed(&variable);
  }
  previousWriter = hidden;
  variable.values[variable.newest()] = value;
}

void replace(AtomicVariable& variable, std::uint64_t value, Order order) noexcept {
  using Thread = rl::thread_info_base;
  constexpr std::array kByOrder{&Thread::atomic_rmw_relaxed, &Thread::atomic_rmw_acquire,
                                &Thread::atomic_rmw_acquire, &Thread::atomic_rmw_release,
                                &Thread::atomic_rmw_acq_rel, &Thread::atomic_rmw_seq_cst};
  bool unseen = false;
  variable.values[(self().*kByOrder[static_cast<std::size_t>(order)])(&variable, unseen)] = value;
}

void loadNewest(AtomicVariable& variable, Order order) noexcept {
  acquires(order) ? self().atomic_load_acquire_rmw(&variable) : self().atomic_load_relaxed_rmw(&variable);
}

void fence(Order order) noexcept {
  const ExceptionsSetAside exceptions;
  if (order == Order::seq_cst) rl::ctx().atomic_thread_fence_seq_cst();
  if (acquires(order)) rl::ctx().atomic_thread_fence_acquire();
  if (order >= Order::release) rl::ctx().atomic_thread_fence_release();
}

// Relacy's own system-wide fence would also order the other threads with each other.
void fenceWithEveryThread() noexcept {
  rl::sync_var<kThreads> toOthers;
  rl::sync_var<kThreads> fromOthers;
  toOthers.release(&self());
  for (Fibre& fibre : fibres()) {
    fromOthers.release(&fibre);
    toOthers.acquire(&fibre);
  }
  fromOthers.acquire(&self());
}

PlainVariable& newPlain(const PlainVariable* original) noexcept {
  return original != nullptr ? plains.add(*original) : plains.add();
}

bool read(PlainVariable& variable) noexcept { return variable.load(self()); }
bool write(PlainVariable& variable) noexcept { return variable.store(self()); }

}  // namespace model::relacy
