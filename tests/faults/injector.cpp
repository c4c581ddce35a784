#include "faults/injector.hpp"

#include <cerrno>
#include <iterator>

namespace coexec::test {
namespace {

constexpr auto kHidden = Fault::Effect::Hidden;
constexpr int kShort = Fault::kShort;

constexpr Fault kFaults[] = {
    {"new", ENOMEM},
    {"mmap", ENOMEM},
    {"pthread_create", EAGAIN},

    {"getaddrinfo", EMFILE},
    {"getnameinfo", ENOMEM, kHidden},
    {"socket", EMFILE},
    {"setsockopt", ENOBUFS, kHidden},
    {"bind", EADDRINUSE},
    {"listen", EADDRINUSE},
    {"getsockname", ENOBUFS},
    {"getpeername", ENOBUFS, kHidden},
    {"accept4", EMFILE},
    {"accept4", ECONNABORTED, kHidden},
    {"shutdown", ENOTCONN},
    {"unlink", EIO, kHidden},
    {"pipe2", EMFILE},
    {"fstat", ENOMEM},
    {"fcntl", EPERM},
    {"lseek", ESPIPE},
    {"close", EIO},
    {"eventfd", EMFILE},

    {"epoll_create1", EMFILE},
    {"epoll_ctl", ENOSPC},
    {"epoll_wait", EINTR, kHidden},
    {"poll", ENOMEM},
    {"connect", ENETUNREACH},
    {"recv", ECONNRESET},
    {"recv", EAGAIN, kHidden},
    {"recv", kShort, kHidden},
    {"send", EPIPE},
    {"send", EAGAIN, kHidden},
    {"send", kShort, kHidden},
    {"read", EIO},
    {"read", EAGAIN, kHidden},
    {"read", kShort, kHidden},
    {"write", EPIPE},
    {"write", EAGAIN, kHidden},
    {"write", kShort, kHidden},
    {"open", EMFILE},
    {"pread", EIO},
    {"pread", kShort, kHidden},
    {"pwrite", ENOSPC},
    {"pwrite", kShort, kHidden},
    {"statx", ENOMEM},
    {"fsync", EIO},

#ifdef COEXEC_HAS_LIBURING
    {"std::thread", EAGAIN},
    {"io_uring_setup", ENOMEM},
    {"io_uring_setup", EMFILE},
    {"io_uring_setup", EINVAL},
    {"io_uring_get_events", EPERM},
    {"io_uring_enter", EINTR, kHidden},
    {"io_uring_enter", EAGAIN, kHidden},
    {"io_uring_enter", EBUSY, kHidden},
    {"ring_poll", ENOMEM},
    {"ring_connect", ENETUNREACH},
    {"ring_recv", ECONNRESET},
    {"ring_recv", EAGAIN, kHidden},
    {"ring_recv", kShort, kHidden},
    {"ring_send", EPIPE},
    {"ring_send", EAGAIN, kHidden},
    {"ring_send", kShort, kHidden},
    {"ring_read", EIO},
    {"ring_read", kShort, kHidden},
    {"ring_write", ENOSPC},
    {"ring_write", kShort, kHidden},
    {"ring_open", EMFILE},
    {"ring_statx", ENOMEM},
    {"ring_fsync", EIO},
    {"ring_close", EIO},
#endif
};
static_assert(std::size(kFaults) <= Census::kMostFaults);

// Written only while `armedCensus` is null.
Plan armedPlan;
std::atomic<Census*> armedCensus = nullptr;
thread_local int exemptions = 0;

bool isDue(int position) {
  if (armedPlan.pattern == Pattern::OnlyNth) return position == armedPlan.n;
  if (armedPlan.pattern == Pattern::EveryNth) return position % armedPlan.n == 0;
  return position >= armedPlan.n;
}

// The library is right to repeat a call with a passing error for ever, so a thread's next one succeeds.
bool mayStrike(const Fault& fault) {
  thread_local bool struckLast = false;
  struckLast = !struckLast;
  return fault.effect != kHidden || struckLast || armedPlan.pattern == Pattern::OnlyNth;
}

}  // namespace

std::span<const Fault> allFaults() { return kFaults; }

ArmedPlan::ArmedPlan(const Plan& plan, Census& census) {
  armedPlan = plan;
  armedCensus = &census;
}

ArmedPlan::~ArmedPlan() { armedCensus = nullptr; }

Exemption::Exemption() { ++exemptions; }
Exemption::~Exemption() { --exemptions; }

int errorFor(std::string_view call) {
  Census* census = armedCensus;
  if (census == nullptr || exemptions > 0) return 0;
  for (const Fault& fault : kFaults) {
    if (fault.call != call) continue;
    const int position = ++census->calls[&fault - kFaults];
    if (&fault != armedPlan.fault || !isDue(position) || !mayStrike(fault)) continue;
    ++census->strikes;
    return fault.error;
  }
  return 0;
}

Resources& resourcesInUse() {
  static constinit Resources resources{};
  return resources;
}

}  // namespace coexec::test
