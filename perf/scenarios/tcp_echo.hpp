// TCP echo on loopback. Each side has an adapter of its own, built from its ends of the connections, which it
// then owns. run(parties) plays the clients or the servers, the nth on the nth socket, until all are done.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "scenarios/scenario.hpp"
#include "scenarios/tally.hpp"

namespace perf {

// While it has more: send all of nextRequest(), fill reply(), and check().
class EchoClient {
 public:
  void begin(const Shape& shape, Count connection);

  bool hasMore() const { return roundTripsLeft_ > 0; }
  std::span<const std::byte> nextRequest();
  std::span<std::byte> reply() { return reply_; }
  void check();

 private:
  std::vector<std::byte> request_;
  std::vector<std::byte> reply_;
  Count stamp_ = 0;
  Count roundTripsLeft_ = 0;
};

// While it has more: read some bytes into buffer(), and send all of received(their number).
class EchoServer {
 public:
  void begin(const Shape& shape);

  bool hasMore() const { return bytesLeft_ > 0; }
  std::span<std::byte> buffer() { return buffer_; }
  std::span<const std::byte> received(std::size_t size);

 private:
  std::vector<std::byte> buffer_;
  Count bytesLeft_ = 0;
};

// Connected sockets with TCP_NODELAY.
struct Connections {
  explicit Connections(Count count);

  std::vector<int> clientEnds;
  std::vector<int> serverEnds;
};

// `callers` connections, each with one message of `size` bytes in flight. An operation is a round trip.
template <class Side>
Outcome tcpEcho(const Shape& shape) {
  // The first request pays for these, and no sample does.
  static const Connections connections(shape.callers);
  static Side clientSide(connections.clientEnds);
  static Side serverSide(connections.serverEnds);
  static std::vector<EchoClient> clients(shape.callers);
  static std::vector<EchoServer> servers(shape.callers);

  for (Count index = 0; index < shape.callers; ++index) {
    clients.at(index).begin(shape, index);
    servers.at(index).begin(shape);
  }
  const Tally tally;
  // A failure ends the process, since the other side would wait for ever.
  onThreads(2, [](Count side) noexcept { side == 0 ? clientSide.run(clients) : serverSide.run(servers); });
  tally.expect(shape.callers * shape.repeats);
  return {shape.callers * shape.repeats};
}

}  // namespace perf
