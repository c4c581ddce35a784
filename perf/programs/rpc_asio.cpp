// The RPC example's server with Asio, and with the same promises: a thread for each CPU, a coroutine for
// each call, at most 256 calls a connection, one reply written at a time, and a time limit on that.
#include <boost/asio/cancel_after.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/experimental/channel.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <deque>
#include <iostream>
#include <memory>
#include <thread>
#include <vector>

#include "rpc_wire.hpp"

namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using namespace std::chrono_literals;

// Naming the executor's type spares Asio the type erasure of its default.
using Executor = asio::io_context::executor_type;
using Coroutine = asio::awaitable<void, Executor>;
using Socket = tcp::socket::rebind_executor<Executor>::other;
// Asio's stand-in for a lock: a channel with a place for each permit.
using Permits = asio::experimental::channel<Executor, void()>;

struct Connection {
  explicit Connection(Socket accepted) : socket(std::move(accepted)) {
    socket.set_option(tcp::no_delay(true));
  }

  Socket socket;
  Permits calls{socket.get_executor(), 256};
  Permits writing{socket.get_executor(), 1};
  asio::steady_timer::rebind_executor<Executor>::other timer{socket.get_executor()};
};

struct Call {
  std::uint64_t id;
  std::string text;
};

Coroutine answer(std::shared_ptr<Connection> connection, Call call) {
  std::string reply;
  perf::Frame{call.id, perf::replyTo(call.text)}.appendTo(reply);
  if (!connection->writing.try_send()) co_await connection->writing.async_send();
  try {
    co_await async_write(connection->socket, asio::buffer(reply), asio::cancel_after(connection->timer, 30s));
  } catch (const boost::system::system_error&) {
    connection->socket.close();
  }
  connection->writing.try_receive([](auto...) {});
  connection->calls.try_receive([](auto...) {});
}

Coroutine readCalls(std::shared_ptr<Connection> connection) {
  std::vector<char> buffer(16'384);
  std::string unread;
  std::vector<Call> calls;
  for (;;) {
    const std::size_t size = co_await connection->socket.async_read_some(asio::buffer(buffer));
    unread.append(buffer.data(), size);
    perf::takeFrames(unread, [&](perf::Frame call) { calls.push_back({call.id, std::string(call.text)}); });
    for (Call& call : calls) {
      if (!connection->calls.try_send()) co_await connection->calls.async_send();
      co_spawn(connection->socket.get_executor(), answer(connection, std::move(call)), asio::detached);
    }
    calls.clear();
  }
}

struct Loop {
  asio::io_context context{1};
  asio::executor_work_guard<Executor> keepRunning{context.get_executor()};
  std::jthread thread{[this] { context.run(); }};
};

}  // namespace

int main() {
  std::deque<Loop> loops(std::thread::hardware_concurrency());
  tcp::acceptor acceptor(loops.front().context, {asio::ip::address_v4::loopback(), 0});
  std::cout << "listening on port " << acceptor.local_endpoint().port() << '\n' << std::flush;
  for (std::size_t accepted = 0;; ++accepted) {
    const Executor executor = loops[accepted % loops.size()].context.get_executor();
    co_spawn(executor, readCalls(std::make_shared<Connection>(acceptor.accept(executor))), asio::detached);
  }
}
