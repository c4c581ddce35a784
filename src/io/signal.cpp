// Signals are caught by a handler. A signalfd would need them blocked in every thread of the program.

#include <coexec/io/signal.hpp>

#include <coexec/base/detail/process.hpp>

#include <fcntl.h>

#include <array>
#include <csignal>
#include <mutex>

#include "base/text.hpp"
#include "io/io_call.hpp"

namespace coexec::detail {
namespace {

/// Tells the signal handler which pipes to write to. Each SignalRegistration owns one slot, and a slot is
/// free if its `pipe` is -1. `mutex` serializes all changes, but the handler cannot lock it.
///
/// Invariant: the handler writes only to an open pipe. All the atomics are sequentially consistent.
///
/// - A registration stores `pipe` and `generation` before `signals`, which the handler reads first.
/// - To unregister, it clears `signals`, and then waits until `runningHandlerCount` is 0 before it closes the
///   pipe. The handler increments that count before it reads `signals`, so it either skips the slot or is
///   waited for.
///
/// `previousActions` has each signal's action from before its first registration. The handler reads an entry
/// only for a signal that was registered before a fork, and that registration prevents writes to it.
struct SignalTable {
  struct Slot {
    Atomic<std::uint64_t> signals{0};
    Atomic<int> pipe{-1};
    Atomic<std::uint32_t> generation{0};
  };

  std::array<Slot, 64> slots;
  Atomic<int> runningHandlerCount{0};
  std::array<struct sigaction, NSIG> previousActions{};
  std::mutex mutex;
};

constinit SignalTable signalTable;

std::uint64_t getSignalBit(int signal) noexcept {
  COEXEC_ASSERT(signal >= 1 && signal <= 64);
  return std::uint64_t{1} << (signal - 1);
}

std::uint64_t getRegisteredSignals() noexcept {
  std::uint64_t all = 0;
  for (const SignalTable::Slot& slot : signalTable.slots) all |= slot.signals.load();
  return all;
}

// If the pipe is full, the signal is dropped: the reader has many pending already.
void writeSignal(int pipe, int signal) noexcept {
  const auto number = static_cast<unsigned char>(signal);
  [[maybe_unused]] const ssize_t written = write(pipe, &number, 1);
}

extern "C" void handleSignal(int signal) {
  const int savedErrno = errno;
  ++signalTable.runningHandlerCount;
  bool isRegisteredHere = false;
  bool isRegisteredByParent = false;
  for (const SignalTable::Slot& slot : signalTable.slots) {
    if ((slot.signals.load() & getSignalBit(signal)) == 0) continue;
    const bool isOwnProcess = slot.generation.load() == processGeneration;
    (isOwnProcess ? isRegisteredHere : isRegisteredByParent) = true;
    if (isOwnProcess) writeSignal(slot.pipe.load(), signal);
  }
  // A forked child inherits the handler, but must react with the previous action.
  if (isRegisteredByParent && !isRegisteredHere) {
    sigaction(signal, &signalTable.previousActions[static_cast<std::size_t>(signal)], nullptr);
    raise(signal);
  }
  --signalTable.runningHandlerCount;
  errno = savedErrno;
}

std::uint64_t makeSignalMask(std::span<const int> signals) {
  if (signals.empty())
    throw std::invalid_argument("waitForSignal: signals is empty; pass at least one signal");
  std::uint64_t mask = 0;
  for (const int signal : signals) {
    struct sigaction current{};
    if (signal == SIGKILL || signal == SIGSTOP || sigaction(signal, nullptr, &current) != 0)
      throwInvalidArgument("waitForSignal: signal {} cannot be caught", signal);
    mask |= getSignalBit(signal);
  }
  return mask;
}

}  // namespace

/// While it exists, each of its signals is written as one byte to its own pipe.
class SignalRegistration {
 public:
  SignalRegistration(std::uint64_t signals, UniqueFd readEnd, UniqueFd writeEnd)
      : source(std::move(readEnd), "a signal"), sink(std::move(writeEnd)) {
    registerForkHandler();
    const std::lock_guard guard(signalTable.mutex);
    slot_ = std::ranges::find_if(signalTable.slots,
                                 [](const SignalTable::Slot& slot) { return slot.pipe.load() < 0; });
    if (slot_ == signalTable.slots.end())
      throw std::length_error("at most 64 waitForSignal waitables can exist at the same time");
    COEXEC_ASSERT(slot_->signals.load(kRelaxed) == 0);
    const std::uint64_t added = signals & ~getRegisteredSignals();
    slot_->pipe = sink.get();
    slot_->generation = processGeneration;
    slot_->signals = signals;
    struct sigaction action{};
    action.sa_handler = handleSignal;
    action.sa_flags = SA_RESTART;
    for (int signal = 1; signal < NSIG; ++signal) {
      struct sigaction* saved = (added & getSignalBit(signal)) != 0
                                    ? &signalTable.previousActions[static_cast<std::size_t>(signal)]
                                    : nullptr;
      if ((signals & getSignalBit(signal)) != 0) sigaction(signal, &action, saved);
    }
  }

  ~SignalRegistration() {
    const std::lock_guard guard(signalTable.mutex);
    COEXEC_ASSERT(slot_->pipe.load(kRelaxed) == sink.get());
    const std::uint64_t ownSignals = slot_->signals.exchange(0);
    const std::uint64_t dropped = ownSignals & ~getRegisteredSignals();
    for (int signal = 1; signal < NSIG; ++signal) {
      if ((dropped & getSignalBit(signal)) != 0)
        sigaction(signal, &signalTable.previousActions[static_cast<std::size_t>(signal)], nullptr);
    }
    for (Backoff backoff; signalTable.runningHandlerCount != 0;) backoff.pause();
    slot_->pipe = -1;
  }

  Descriptor source;
  const UniqueFd sink;

 private:
  SignalTable::Slot* slot_ = nullptr;
};

SignalWait::SignalWait(std::span<const int> signals) {
  const std::uint64_t mask = makeSignalMask(signals);
  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK), "wait for", "a signal");
  registration_ = std::make_shared<SignalRegistration>(mask, UniqueFd(ends[0]), UniqueFd(ends[1]));
}

SignalWait::~SignalWait() {
  if (receivedSignal_ != 0) writeSignal(registration_->sink.get(), receivedSignal_);
}

Task<> SignalWait::run(const TaskContext& /*context*/) {
  co_await makeIoWait(registration_->source, "wait for",
                      {.call = IoArguments::Call::Read, .data = &receivedSignal_, .size = 1});
}

int SignalWait::finish() {
  takeTaskResult();
  return std::exchange(receivedSignal_, 0);
}

}  // namespace coexec::detail
