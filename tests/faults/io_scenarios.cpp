// Scenarios for I/O. Their files go in the current folder.
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>

#include "faults/ledger.hpp"
#include "faults/scenarios.hpp"
#include "support/jobs.hpp"

namespace coexec::test {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kLine = "a line too long to be stored inline";
constexpr std::string_view kBody = "0123456789";

Task<> expectText(io::Stream& stream, std::string_view text) {
  std::string received(text.size(), '\0');
  co_await stream.readExact(std::as_writable_bytes(std::span(received)));
  expect(received == text, "a stream delivers what was written");
}

Task<> sendMessage(io::Stream& stream) {
  co_await stream.writeAll(kLine);
  co_await stream.writeAll("\r\n");
  co_await stream.writeAll(kBody);
  expect(stream.bytesWritten() == kLine.size() + 2 + kBody.size(), "a stream counts what it has written");
}

Task<> receiveMessage(io::Stream& stream) {
  const std::optional<std::string> line = co_await stream.readLine(100);
  expect(line == kLine, "readLine gives a whole line");
  co_await expectText(stream, kBody);
}

// Both ends outlive both sides, so that neither side's failure gives the other an error of its own.
template <class Listener>
Task<> converse(Listener& listener, Task<io::Stream> connecting) {
  auto [server, client] = co_await whenAll(listener.accept(), std::move(connecting));
  co_await whenAll(receiveMessage(server), sendMessage(client));
  server.shutdownWrite();
  const std::optional<std::string> more = co_await client.readLine(100);
  expect(!more, "a stream ends when its peer stops writing");
}

Task<> talkOverTcp(const char* host) {
  auto listener = io::TcpListener::bind(host, 0);
  expect(listener.localPort() != 0, "a listener knows its port");
  co_await converse(listener, io::connect(host, listener.localPort()));
}

Task<> talkOverUnixSocket() {
  constexpr const char* kPath = "socket";
  std::remove(kPath);
  auto listener = io::UnixListener::bind(kPath);
  co_await converse(listener, io::connectUnix(kPath));
}

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    expect(pipe(ends.data()) == 0, "a pipe can be made");
    try {
      source = io::Stream::adopt(ends[0]);
    } catch (...) {
      close(ends[1]);
      throw;
    }
    sink = io::Stream::adopt(ends[1]);
  }

  io::Stream source;
  io::Stream sink;
};

Task<> overfillPipe() {
  Pipe pipe;
  std::string text;
  for (int number = 0; text.size() < 150'000; ++number) text += std::to_string(number);
  co_await whenAll(pipe.sink.writeAll(text), expectText(pipe.source, text));
}

Task<> interruptReads() {
  Pipe pipe;
  co_await pipe.sink.writeAll(kLine);
  std::array<std::byte, 100> tooMany{};
  co_await expectFailure<TimeoutException>(withTimeout(pipe.source.readExact(tooMany), 500us));
  co_await expectText(pipe.source, kLine);
  co_await expectFailure<TimeoutException>(withTimeout(pipe.source.readSome(tooMany), 0us));
}

Task<> closeSoon(io::TcpListener& listener) {
  co_await sleepFor(200us);
  listener.close();
}

Task<> closeUnderAccept() {
  auto listener = io::TcpListener::bind("127.0.0.1", 0);
  try {
    co_await whenAll(listener.accept(), closeSoon(listener));
    fail("a closed listener accepted a connection");
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::bad_file_descriptor) throw;
  }
}

Task<> useFile() {
  io::File file = co_await io::File::open("file", io::OpenMode::Create);
  co_await whenAll(file.writeAt(kLine, 0), file.writeAt(kBody, kLine.size()));
  co_await file.sync();
  const std::uint64_t size = co_await file.size();
  expect(size == kLine.size() + kBody.size(), "a file has the size of what was written");
  std::string content(size, '\0');
  for (std::size_t filled = 0; filled < size;)
    filled += co_await file.readAt(std::as_writable_bytes(std::span(content)).subspan(filled), filled);
  expect(content.starts_with(kLine) && content.ends_with(kBody), "a file holds what was written");
  co_await file.close();
}

void raiseOnThisThread(int signal) {
  const Exemption exemption;  // The handler's write to its own pipe cannot really fail.
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, signal);
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
  raise(signal);
}

Task<> catchSignal() {
  auto signalled = io::waitForSignal({SIGUSR1});
  raiseOnThisThread(SIGUSR1);
  const int caught = co_await signalled;
  expect(caught == SIGUSR1, "waitForSignal gives the signal");
}

Task<> readForEver() {
  Pipe pipe;
  co_await pipe.source.readLine(100);
  fail("a read from an empty pipe ended");
}

void stopRings(Ledger& ledger) {
  ledger.allowCancellation();
  IoExecutor rings(2, ledger.handler());
  for (int ring = 0; ring < 2; ++ring) rings.execute(readForEver());
  for (int ring = 0; ring < 2; ++ring) ledger.submitCoroutine(rings).get();
  rings.shutdownNow();
}

}  // namespace

std::vector<Scenario> ioScenarios() {
  std::vector<Scenario> scenarios{{"stop_rings", stopRings, true}};
  const auto addOnThreadAndRing = [&](const std::string& name, Task<> (*body)()) {
    scenarios.push_back({name + "-on_thread", [body](Ledger&) { body().get(); }, true});
    scenarios.push_back({name + "-on_ring",
                         [body](Ledger& ledger) { IoExecutor(1, ledger.handler()).submit(body()).get(); },
                         true});
  };
  addOnThreadAndRing("tcp", [] { return talkOverTcp("127.0.0.1"); });
  addOnThreadAndRing("tcp_by_name", [] { return talkOverTcp("localhost"); });
  addOnThreadAndRing("unix_socket", talkOverUnixSocket);
  addOnThreadAndRing("full_pipe", overfillPipe);
  addOnThreadAndRing("interrupted_reads", interruptReads);
  addOnThreadAndRing("closed_listener", closeUnderAccept);
  addOnThreadAndRing("file", useFile);
  addOnThreadAndRing("signal", catchSignal);
  return scenarios;
}

}  // namespace coexec::test
