// Sockets and files:
//
//   coexec        coroutines on an IoExecutor of one thread
//   coexec-epoll  the same on the epoll back end
//   coexec-pool   coroutines on a ThreadPoolExecutor of one thread, whose I/O goes through the shared ring
//   coexec-get    a plain thread for each socket or reader, which calls get() on every operation
#include <cstdlib>

#include "contestants/coexec_pool.hpp"
#include "scenarios/file_reads.hpp"
#include "scenarios/tcp_echo.hpp"
#include "system_call.hpp"

namespace perf {
namespace {

namespace io = coexec::io;

Coroutine play(io::Stream& stream, EchoClient& client) {
  while (client.hasMore()) {
    co_await stream.writeAll(client.nextRequest());
    co_await stream.readExact(client.reply());
    client.check();
  }
}

Coroutine play(io::Stream& stream, EchoServer& server) {
  while (server.hasMore()) {
    const std::size_t size = co_await stream.readSome(server.buffer());
    co_await stream.writeAll(server.received(size));
  }
}

Coroutine play(io::File& file, BlockReader& reader) {
  while (reader.hasMore()) {
    const std::size_t size = co_await file.readAt(reader.buffer(), reader.nextOffset());
    reader.check(size);
  }
}

void playBlocking(io::Stream& stream, EchoClient& client) {
  while (client.hasMore()) {
    stream.writeAll(client.nextRequest()).get();
    stream.readExact(client.reply()).get();
    client.check();
  }
}

void playBlocking(io::Stream& stream, EchoServer& server) {
  while (server.hasMore()) stream.writeAll(server.received(stream.readSome(server.buffer()).get())).get();
}

void playBlocking(io::File& file, BlockReader& reader) {
  while (reader.hasMore()) reader.check(file.readAt(reader.buffer(), reader.nextOffset()).get());
}

// A host's run(parties, handleOf) plays the nth party on handleOf(n), all at once.
template <class Executor>
struct Coroutines {
  void run(auto& parties, const auto& handleOf) {
    std::vector<Coroutine> all;
    all.reserve(parties.size());
    for (std::size_t index = 0; index < parties.size(); ++index)
      all.push_back(play(handleOf(index), parties[index]));
    executor.submit(awaitAll(std::move(all))).get();
  }

  static Coroutine awaitAll(std::vector<Coroutine> all) { co_await coexec::whenAll(std::move(all)); }

  Executor executor;
};

struct OnRing : Coroutines<coexec::IoExecutor> {
  OnRing() : Coroutines{coexec::IoExecutor(1)} {}
};

struct OnPool : Coroutines<coexec::ThreadPoolExecutor> {
  OnPool() : Coroutines{coexec::ThreadPoolExecutor({.corePoolSize = 1})} {}
};

struct OnThreads {
  void run(auto& parties, const auto& handleOf) {
    onThreads(parties.size(), [&](Count index) { playBlocking(handleOf(index), parties[index]); });
  }
};

template <class Host>
class Side {
 public:
  explicit Side(const std::vector<int>& ends) {
    for (const int end : ends) streams_.push_back(io::Stream::adopt(end));
  }

  void run(auto& parties) {
    host_.run(parties, [this](std::size_t index) -> io::Stream& { return streams_[index]; });
  }

 private:
  Host host_;
  std::vector<io::Stream> streams_;
};

template <class Host>
class File {
 public:
  explicit File(const std::string& path) : file_(io::File::open(path).get()) {}

  void run(std::vector<BlockReader>& readers) {
    host_.run(readers, [this](std::size_t) -> io::File& { return file_; });
  }

 private:
  Host host_;
  io::File file_;
};

// Forced, so that a build or a kernel without io_uring fails instead of passing off epoll's figures.
template <Outcome (*Scenario)(const Shape&), io::Backend Wanted = io::Backend::IoUring>
Outcome forced(const Shape& shape) {
  constexpr const char* kName = Wanted == io::Backend::Epoll ? "epoll" : "io_uring";
  // NOLINTNEXTLINE(concurrency-mt-unsafe): once, before there is a second thread
  [[maybe_unused]] static const int once = checked(setenv("COEXEC_IO_BACKEND", kName, 1), "setenv");
  require(io::backend() == Wanted, "coexec is on the wrong back end");
  return Scenario(shape);
}

}  // namespace

Catalog catalog() {
  constexpr auto kEpoll = io::Backend::Epoll;
  return {"coexec",
          {{"coexec", "tcpEcho", forced<tcpEcho<Side<OnRing>>>},
           {"coexec", "wideTcpEcho", forced<tcpEcho<Side<OnRing>>>},
           {"coexec", "fileReads", forced<fileReads<File<OnRing>>>},
           {"coexec-epoll", "tcpEcho", forced<tcpEcho<Side<OnRing>>, kEpoll>},
           {"coexec-epoll", "wideTcpEcho", forced<tcpEcho<Side<OnRing>>, kEpoll>},
           {"coexec-epoll", "fileReads", forced<fileReads<File<OnRing>>, kEpoll>},
           {"coexec-pool", "tcpEcho", forced<tcpEcho<Side<OnPool>>>},
           {"coexec-pool", "wideTcpEcho", forced<tcpEcho<Side<OnPool>>>},
           {"coexec-pool", "fileReads", forced<fileReads<File<OnPool>>>},
           {"coexec-get", "tcpEcho", forced<tcpEcho<Side<OnThreads>>>},
           {"coexec-get", "fileReads", forced<fileReads<File<OnThreads>>>}}};
}

}  // namespace perf
