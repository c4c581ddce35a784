#include "client.hpp"

#include <stdexcept>
#include <utility>

#include "protocol.hpp"

using namespace coexec;

RpcClient::RpcClient(Executor& executor, io::Stream server)
    : server_(std::move(server)), running_(executor.submit(run())) {}

RpcClient::~RpcClient() {
  server_.close();
  shield(running_.whenExited()).get();
}

Future<std::string> RpcClient::call(const std::string& request) {
  const std::uint64_t id = ++lastId_;
  std::string message = encode(id, request);
  Promise<std::string> promise;
  Future<std::string> reply = promise.future();
  std::unique_lock lock(calls_->mutex);
  if (calls_->lost) {
    promise.setException(calls_->lost);
    return reply;
  }
  calls_->pending.emplace(id, std::move(promise));
  lock.unlock();

  // Or a call that timed out would stay until it was answered.
  reply.onDone([calls = calls_, id] { calls->take(id); });
  if (!unsent_.trySend(std::move(message))) fail(id, "too many calls are waiting to be sent");
  return reply;
}

Task<> RpcClient::run() {
  try {
    co_await whenAll(readReplies(), writeCalls());  // Only a failure ends either, and it stops the other.
  } catch (...) {
    server_.close();
    std::unique_lock lock(calls_->mutex);
    calls_->lost = std::current_exception();
    Pending unanswered = std::exchange(calls_->pending, {});
    lock.unlock();
    for (auto& [id, promise] : unanswered) promise.setException(std::current_exception());
  }
}

// With one writer, no caller's deadline can leave half a message on the connection.
Task<> RpcClient::writeCalls() {
  while (const auto message = co_await unsent_.receive()) co_await server_.writeAll(*message);
}

Task<> RpcClient::readReplies() {
  while (const auto reply = co_await readMessage(server_)) {
    const auto [outcome, text] = splitFirstWord(reply->text);
    if (outcome != "ok") {
      fail(reply->id, std::string(text));
    } else if (auto call = calls_->take(reply->id)) {
      call.mapped().setValue(std::string(text));
    }
  }
  throw std::runtime_error("the server closed the connection");
}

RpcClient::Pending::node_type RpcClient::Calls::take(std::uint64_t id) {
  const std::lock_guard lock(mutex);
  return pending.extract(id);
}

void RpcClient::fail(std::uint64_t id, const std::string& reason) {
  if (auto call = calls_->take(id))
    call.mapped().setException(std::make_exception_ptr(std::runtime_error(reason)));
}
