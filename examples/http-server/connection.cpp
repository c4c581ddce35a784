#include "connection.hpp"

#include <coexec/coexec.hpp>

#include <array>
#include <span>
#include <string>
#include <utility>

using namespace coexec;
using namespace std::chrono_literals;

namespace {

class Connection {
 public:
  Connection(io::Stream& client, std::chrono::milliseconds timeout) : client_(client), timeout_(timeout) {}

  Task<> serve(const Router& route) {
    for (bool keepAlive = true; keepAlive;) {
      // The one wait that a stop request ends. A pipelined request is in `input_` already.
      if (input_.empty()) co_await withTimeout(readMore(), timeout_);
      if (input_.empty()) co_return;

      Request request;
      Response response;
      try {
        request = co_await shield(withTimeout(readRequest(), timeout_));
        response = co_await shield(route(request));
      } catch (const BadRequest& error) {
        response = {.status = error.status, .body = std::string(error.what()) + '\n'};
      } catch (const TimeoutException&) {
        response = {.status = 408, .body = "the request took too long\n"};
      }

      if (this_task::stopRequested()) request.keepAlive = false;
      keepAlive = request.keepAlive;
      const std::string text = serialize(response, request);
      co_await shield(withTimeout(client_.writeAll(text), timeout_));
    }
    co_await shield(withTimeout(hangUp(), 1s));
  }

 private:
  // False at the end of the stream.
  Task<bool> readMore() {
    const std::size_t size = co_await client_.readSome(std::as_writable_bytes(std::span(buffer_)));
    input_.append(buffer_.data(), size);
    co_return size > 0;
  }

  Task<Request> readRequest() {
    RequestParser parser;
    bool invited = false;
    while (!parser.consume(input_)) {
      if (parser.expectsContinue() && !std::exchange(invited, true))
        co_await client_.writeAll("HTTP/1.1 100 Continue\r\n\r\n");
      if (!co_await readMore()) throw BadRequest(400, "the request is incomplete");
    }
    co_return parser.take();
  }

  // Closing with input unread would reset the connection, and could lose the last response.
  Task<> hangUp() {
    client_.shutdownWrite();
    for (bool open = true; open; input_.clear()) open = co_await readMore();
  }

  io::Stream& client_;
  std::chrono::milliseconds timeout_;
  std::array<char, 2048> buffer_{};
  std::string input_;
};

}  // namespace

Task<> serveHttp(io::Stream& client, std::chrono::milliseconds timeout, const Router& route) {
  Connection connection(client, timeout);
  co_await connection.serve(route);
}
