// After the echo server in Asio's examples: a coroutine a connection, on an io_context that is told it has
// one thread. Asio's default back end on Linux is epoll.
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/deferred.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/write.hpp>

#include "contestants/boost_version.hpp"
#include "scenarios/tcp_echo.hpp"

namespace perf {
namespace {

namespace asio = boost::asio;
using asio::deferred;
using asio::ip::tcp;

// Naming the executor's type spares Asio the type erasure of its default.
using Executor = asio::io_context::executor_type;
using Coroutine = asio::awaitable<void, Executor>;
using Socket = tcp::socket::rebind_executor<Executor>::other;

auto bufferOf(auto bytes) { return asio::buffer(bytes.data(), bytes.size()); }

Coroutine play(Socket& socket, EchoClient& client) {
  while (client.hasMore()) {
    co_await async_write(socket, bufferOf(client.nextRequest()), deferred);
    co_await async_read(socket, bufferOf(client.reply()), deferred);
    client.check();
  }
}

Coroutine play(Socket& socket, EchoServer& server) {
  while (server.hasMore()) {
    const std::size_t size = co_await socket.async_read_some(bufferOf(server.buffer()), deferred);
    co_await async_write(socket, bufferOf(server.received(size)), deferred);
  }
}

void rethrow(const std::exception_ptr& failure) {
  if (failure) std::rethrow_exception(failure);
}

class Side {
 public:
  explicit Side(const std::vector<int>& ends) {
    for (const int end : ends) sockets_.emplace_back(context_.get_executor(), tcp::v4(), end);
  }

  void run(auto& parties) {
    for (std::size_t index = 0; index < parties.size(); ++index)
      co_spawn(context_.get_executor(), play(sockets_[index], parties[index]), rethrow);
    context_.run();
    context_.restart();
  }

 private:
  asio::io_context context_{1};
  std::vector<Socket> sockets_;
};

}  // namespace

Catalog catalog() {
  return {boostVersion("Asio"), {{"asio", "tcpEcho", tcpEcho<Side>}, {"asio", "wideTcpEcho", tcpEcho<Side>}}};
}

}  // namespace perf
