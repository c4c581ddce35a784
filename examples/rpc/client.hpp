#pragma once

#include <coexec/coexec.hpp>

#include <atomic>
#include <cstdint>
#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <string>

// One connection with many calls in flight, from any threads and coroutines.
class RpcClient {
 public:
  RpcClient(coexec::Executor& executor, coexec::io::Stream server);
  // Fails the calls that are still pending. It blocks, so it must not run on a ring.
  ~RpcClient();

  // Never waits. The future fails with the server's error, with whatever ended the connection, or because
  // too many calls are still unsent. Cancelling it forgets the call.
  // Throws std::invalid_argument if `request` is too long for a message.
  coexec::Future<std::string> call(const std::string& request);

 private:
  using Pending = std::map<std::uint64_t, coexec::Promise<std::string>>;

  // Shared with the futures' callbacks, which may still be running when their waiters destroy the client.
  struct Calls {
    Pending::node_type take(std::uint64_t id);

    // Guards the two below. A promise is taken out before it is set, since setting it calls take().
    std::mutex mutex;
    Pending pending;
    std::exception_ptr lost;
  };

  coexec::Task<> run();
  coexec::Task<> writeCalls();
  coexec::Task<> readReplies();
  void fail(std::uint64_t id, const std::string& reason);

  coexec::io::Stream server_;
  coexec::Channel<std::string> unsent_{4096};
  std::atomic<std::uint64_t> lastId_ = 0;
  std::shared_ptr<Calls> calls_ = std::make_shared<Calls>();

  coexec::Future<> running_;
};
