// Sends a line to itself over TCP. The server awaits on a ring, and the client blocks on the main thread.

#include <coexec/coexec.hpp>

#include <iostream>
#include <string>

using namespace coexec;

Task<> echoOneClient(io::TcpListener& listener) {
  io::Stream client = co_await listener.accept();
  while (const auto line = co_await client.readLine(100)) co_await client.writeAll(*line + '\n');
}

int main() {
  auto listener = io::TcpListener::bind("127.0.0.1", 0);
  IoExecutor rings(1);
  Future<> served = rings.submit(echoOneClient(listener));

  io::Stream server = io::connect("127.0.0.1", listener.localPort()).get();
  server.writeAll("hello\n").get();
  const std::string echo = server.readLine(100).get().value_or("nothing");
  server.close();
  served.get();

  std::cout << echo << " came back over " << (io::backend() == io::Backend::Epoll ? "epoll\n" : "io_uring\n");
  return echo == "hello" ? 0 : 1;
}
