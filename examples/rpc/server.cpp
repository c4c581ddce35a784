// Answers `echo TEXT`, `sleep MILLISECONDS` and `primes BELOW`. A connection's calls run side by side.

#include <coexec/coexec.hpp>

#include <chrono>
#include <cstdint>
#include <stdexcept>
#include <string>

#include "common/parse_number.hpp"
#include "common/tcp_server.hpp"
#include "protocol.hpp"

using namespace coexec;
using std::chrono::milliseconds;

// Past this, the server stops reading, and TCP holds the client back.
constexpr int kMaxCallsPerConnection = 256;
constexpr std::size_t kWriteBytes = 65536;

bool isPrime(std::uint64_t number) {
  for (std::uint64_t divisor = 2; divisor * divisor <= number; ++divisor) {
    if (number % divisor == 0) return false;
  }
  return number >= 2;
}

unsigned countPrimes(unsigned below) {
  unsigned count = 0;
  for (unsigned number = 0; number < below; ++number) {
    this_task::throwIfStopRequested();  // The connection has failed, or the server is stopping.
    count += isPrime(number);
  }
  return count;
}

Task<std::string> evaluate(Executor& pool, std::string_view call) {
  const auto [method, argument] = splitFirstWord(call);
  if (method == "echo") co_return std::string(argument);
  if (method == "sleep") {
    co_await sleepFor(milliseconds(parseNumber<unsigned>(argument)));
    co_return "slept";
  }
  if (method == "primes") {
    // On this ring's own thread, counting would hold up all of its connections.
    const unsigned count = co_await pool.submit(countPrimes, parseNumber<unsigned>(argument));
    co_return std::to_string(count);
  }
  throw std::invalid_argument("there is no method " + std::string(method));
}

class Connection {
 public:
  Connection(io::Stream& client, milliseconds timeout, Executor& pool)
      : client_(client), timeout_(timeout), pool_(pool) {}

  // It ends once every call is answered. A failed read or write stops them all.
  Task<> serve() { co_await whenAll(answerCalls(), writeReplies()); }

 private:
  Task<> answerCalls() {
    co_await withScope([this](TaskScope& calls) { return readCalls(calls); });
    replies_.close();
  }

  Task<> readCalls(TaskScope& calls) {
    while (auto call = co_await readMessage(client_)) {
      Semaphore::Permit place = co_await places_.acquire();
      calls.spawn(answer(std::move(place), std::move(*call)));
    }
  }

  // Replies that are ready together share a write.
  Task<> writeReplies() {
    while (auto text = co_await replies_.receive()) {
      while (const auto more = text->size() < kWriteBytes ? replies_.tryReceive() : std::nullopt)
        *text += *more;
      co_await withTimeout(client_.writeAll(*text), timeout_);
    }
  }

  Task<> answer([[maybe_unused]] Semaphore::Permit place, Message call) {
    std::string reply;
    try {
      const std::string value = co_await evaluate(pool_, call.text);
      reply = encode(call.id, "ok " + value);
    } catch (const std::invalid_argument& error) {
      // It quotes the call, which may have filled a message by itself.
      reply = encode(call.id, "error " + std::string(error.what()).substr(0, 200));
    }
    co_await replies_.send(std::move(reply));
  }

  io::Stream& client_;
  milliseconds timeout_;
  Executor& pool_;
  Semaphore places_{kMaxCallsPerConnection};
  Channel<std::string> replies_{64};
};

int main(int argc, char** argv) {
  ThreadPoolExecutor pool({.name = "rpc"});
  return runTcpServer(argc, argv, [&](io::Stream& client, milliseconds timeout) -> Task<> {
    Connection connection(client, timeout, pool);
    co_await connection.serve();
  });
}
