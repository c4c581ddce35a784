// liburing's functions, as the library sees them. An entry that must fail goes to the kernel as a no-op,
// and gets its error on the way back.
#include <liburing.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "faults/injector.hpp"
#include "faults/wrap.hpp"

using namespace coexec::test;

namespace {

using ErrorsByTag = std::map<std::uint64_t, int>;

std::string_view callOf(const io_uring_sqe& entry) {
  switch (entry.opcode) {
    case IORING_OP_POLL_ADD:
      return "ring_poll";
    case IORING_OP_CONNECT:
      return "ring_connect";
    case IORING_OP_RECV:
      return "ring_recv";
    case IORING_OP_SEND:
      return "ring_send";
    case IORING_OP_READ:
      return "ring_read";
    case IORING_OP_WRITE:
      return "ring_write";
    case IORING_OP_OPENAT:
      return "ring_open";
    case IORING_OP_STATX:
      return "ring_statx";
    case IORING_OP_FSYNC:
      return "ring_fsync";
    case IORING_OP_CLOSE:
      return "ring_close";
    case IORING_OP_ASYNC_CANCEL:
      return "ring_cancel";
    default:
      fail("the library submits an io_uring operation that has no fault");
  }
}

void spoil(io_uring_sqe& entry, ErrorsByTag& errors) {
  const int error = errorFor(callOf(entry));
  if (error == Fault::kShort) entry.len = std::min(entry.len, 1U);
  if (error <= 0) return;
  const Exemption exemption;
  if (entry.opcode == IORING_OP_CLOSE) close(entry.fd);
  const std::uint64_t tag = entry.user_data;
  errors[tag] = error;
  io_uring_prep_nop(&entry);
  entry.user_data = tag;
}

int submitSpoiled(io_uring* ring, auto submit) {
  if (const int error = errorFor("io_uring_enter")) return -error;
  ErrorsByTag errors;
  for (unsigned index = ring->sq.sqe_head; index != ring->sq.sqe_tail; ++index)
    spoil(ring->sq.sqes[index & ring->sq.ring_mask], errors);
  const int result = submit();
  unsigned head = 0;
  io_uring_cqe* answer = nullptr;
  io_uring_for_each_cqe(ring, head, answer) {
    if (const auto spoiled = errors.extract(answer->user_data)) answer->res = -spoiled.mapped();
  }
  expect(errors.empty(), "the kernel answers a no-op at once");
  return result;
}

}  // namespace

WRAP(int, io_uring_queue_init_params, unsigned entries, io_uring* ring, io_uring_params* parameters) {
  const int error = errorFor("io_uring_setup");
  return error != 0 ? -error : REAL(io_uring_queue_init_params)(entries, ring, parameters);
}
WRAP(int, io_uring_get_events, io_uring* ring) {
  const int error = errorFor("io_uring_get_events");
  return error != 0 ? -error : REAL(io_uring_get_events)(ring);
}
WRAP(int, io_uring_submit, io_uring* ring) {
  return submitSpoiled(ring, [=] { return REAL(io_uring_submit)(ring); });
}
WRAP(int, io_uring_submit_and_wait, io_uring* ring, unsigned count) {
  return submitSpoiled(ring, [=] { return REAL(io_uring_submit_and_wait)(ring, count); });
}
