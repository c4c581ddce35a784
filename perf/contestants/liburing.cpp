// What the kernel's plain operations cost: a loop on a ring, with no coroutines, cancellation or lifecycle.
#include <fcntl.h>
#include <liburing.h>

#include "scenarios/file_reads.hpp"
#include "scenarios/tcp_echo.hpp"
#include "system_call.hpp"

namespace perf {
namespace {

unsigned succeeded(int result, const char* call) {
  if (result < 0) throw std::system_error(-result, std::generic_category(), call);
  return result;
}

// Belongs to the thread that makes it. Each of its users has at most one operation in flight.
class Ring {
 public:
  explicit Ring(std::size_t users) {
    constexpr unsigned kFastest = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN;
    int result = io_uring_queue_init(users, &ring_, kFastest);
    // Linux before 6.1.
    if (result == -EINVAL) result = io_uring_queue_init(users, &ring_, 0);
    succeeded(result, "set up io_uring");
  }
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;
  ~Ring() { io_uring_queue_exit(&ring_); }

  // prepare(entry) fills in the user's next operation.
  void add(std::size_t user, const auto& prepare) {
    io_uring_sqe* entry = io_uring_get_sqe(&ring_);
    prepare(entry);
    entry->user_data = user;
    ++inFlight_;
  }

  // Calls onDone(user, bytes) for each operation, until none is left.
  void drain(const auto& onDone) {
    while (inFlight_ > 0) {
      const int result = io_uring_submit_and_wait(&ring_, 1);
      if (result != -EINTR) succeeded(result, "submit to io_uring");
      unsigned head = 0;
      unsigned seen = 0;
      io_uring_cqe* answer = nullptr;
      io_uring_for_each_cqe(&ring_, head, answer) {
        onDone(answer->user_data, succeeded(answer->res, "an operation on io_uring"));
        ++seen;
      }
      io_uring_cq_advance(&ring_, seen);
      inFlight_ -= seen;
    }
  }

 private:
  io_uring ring_{};
  std::size_t inFlight_ = 0;
};

// What a connection has yet to do. Sending comes first.
struct Transfer {
  std::span<const std::byte> unsent{};
  std::span<std::byte> unfilled{};
};

Transfer nextOf(EchoClient& client) {
  return client.hasMore() ? Transfer{client.nextRequest(), client.reply()} : Transfer{};
}

Transfer nextOf(EchoServer& server) {
  return server.hasMore() ? Transfer{.unfilled = server.buffer()} : Transfer{};
}

Transfer afterReceiving(EchoClient& client, std::span<std::byte> into, std::size_t size) {
  require(size > 0, "a reply ended early");
  if (size < into.size()) return {.unfilled = into.subspan(size)};
  client.check();
  return nextOf(client);
}

Transfer afterReceiving(EchoServer& server, std::span<std::byte>, std::size_t size) {
  const auto echo = server.received(size);
  return {echo, nextOf(server).unfilled};
}

class Side {
 public:
  explicit Side(const std::vector<int>& ends) : ends_(ends), transfers_(ends.size()) {}

  void run(auto& parties) {
    // Each run may be on another thread.
    Ring ring(parties.size());
    for (std::size_t index = 0; index < parties.size(); ++index) {
      transfers_[index] = nextOf(parties[index]);
      proceed(ring, index);
    }
    ring.drain([&](std::size_t index, std::size_t size) {
      Transfer& transfer = transfers_[index];
      if (transfer.unsent.empty()) {
        transfer = afterReceiving(parties[index], transfer.unfilled, size);
      } else {
        transfer.unsent = transfer.unsent.subspan(size);
      }
      proceed(ring, index);
    });
  }

 private:
  void proceed(Ring& ring, std::size_t index) {
    const Transfer& transfer = transfers_[index];
    if (transfer.unsent.empty() && transfer.unfilled.empty()) return;
    ring.add(index, [&](io_uring_sqe* entry) {
      if (transfer.unsent.empty()) {
        io_uring_prep_recv(entry, ends_[index], transfer.unfilled.data(), transfer.unfilled.size(), 0);
      } else {
        io_uring_prep_send(entry, ends_[index], transfer.unsent.data(), transfer.unsent.size(), MSG_NOSIGNAL);
      }
    });
  }

  std::vector<int> ends_;
  std::vector<Transfer> transfers_;
};

class File {
 public:
  explicit File(const std::string& path) : descriptor_(checked(open(path.c_str(), O_RDONLY), "open")) {}

  void run(std::vector<BlockReader>& readers) {
    static Ring ring(readers.size());
    const auto proceed = [&](std::size_t index) {
      BlockReader& reader = readers[index];
      if (!reader.hasMore()) return;
      ring.add(index, [&](io_uring_sqe* entry) {
        io_uring_prep_read(entry, descriptor_, reader.buffer().data(), kBlockSize, reader.nextOffset());
      });
    };
    for (std::size_t index = 0; index < readers.size(); ++index) proceed(index);
    ring.drain([&](std::size_t index, std::size_t size) {
      readers[index].check(size);
      proceed(index);
    });
  }

 private:
  int descriptor_;
};

}  // namespace

Catalog catalog() {
  return {"liburing",
          {{"liburing", "tcpEcho", tcpEcho<Side>},
           {"liburing", "wideTcpEcho", tcpEcho<Side>},
           {"liburing", "fileReads", fileReads<File>}}};
}

}  // namespace perf
