// A small HTTP/1.1 server, with a coroutine for each connection.
//
//   http-server --port 8080 &
//   curl 127.0.0.1:8080/
//   curl 127.0.0.1:8080/echo --data hello
//   curl 127.0.0.1:8080/sort --data hello
//   curl 127.0.0.1:8080/metrics

#include <algorithm>
#include <chrono>
#include <coexec/coexec.hpp>
#include <string>

#include "common/tcp_server.hpp"
#include "connection.hpp"

using namespace coexec;

const std::string kBytes = "Content-Type: application/octet-stream\r\n";

// Computing would hold up every connection on the ring, so a pool does it.
Task<Response> sortBytes(ThreadPoolExecutor& pool, std::string bytes) {
  std::optional<Future<>> sorted = pool.trySubmit([&bytes] { std::ranges::sort(bytes); });
  Response response{.status = 503};
  if (!sorted) co_return response;
  co_await std::move(*sorted);
  response = {.body = std::move(bytes), .headers = kBytes};
  co_return response;
}

Response answerAtOnce(const std::string& path, const Request& request) {
  const bool reads = request.method == "GET" || request.method == "HEAD";
  if (path == "/" || path == "/metrics") {
    if (!reads) return {.status = 405, .headers = "Allow: GET, HEAD\r\n"};
    if (path == "/") return {.body = "Hello from coexec\n", .headers = "Content-Type: text/plain\r\n"};
    return {.body = prometheusText(),
            .headers = "Content-Type: " + std::string(kPrometheusContentType) + "\r\n"};
  }
  if (path != "/echo" && path != "/sort") return {.status = 404};
  if (request.method != "POST") return {.status = 405, .headers = "Allow: POST\r\n"};
  return {.body = request.body, .headers = kBytes};
}

Task<Response> route(ThreadPoolExecutor& pool, const Request& request) {
  const std::string path = request.target.substr(0, request.target.find('?'));
  if (path == "/sort" && request.method == "POST") co_return co_await sortBytes(pool, request.body);
  co_return answerAtOnce(path, request);
}

int main(int argc, char** argv) {
  ThreadPoolExecutor pool({.name = "sort", .workQueue = WorkQueue::bounded(100), .timing = true});
  const Router router = [&pool](const Request& request) { return route(pool, request); };
  return runTcpServer(argc, argv, [&router](io::Stream& client, std::chrono::milliseconds timeout) {
    return serveHttp(client, timeout, router);
  });
}
