#include "scenarios/tcp_echo.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <cstring>

#include "sockets.hpp"
#include "system_call.hpp"

namespace perf {
namespace {

constexpr std::size_t kStampSpacing = 512;

void allowAllDescriptors() {
  rlimit limit{};
  checked(getrlimit(RLIMIT_NOFILE, &limit), "getrlimit");
  limit.rlim_cur = limit.rlim_max;
  checked(setrlimit(RLIMIT_NOFILE, &limit), "setrlimit");
}

}  // namespace

void EchoClient::begin(const Shape& shape, Count connection) {
  request_.resize(shape.size);
  reply_.resize(shape.size);
  if (stamp_ == 0) stamp_ = connection + 1;
  roundTripsLeft_ = shape.repeats;
}

// Stamped throughout, so that no stale or misplaced piece passes for the reply.
std::span<const std::byte> EchoClient::nextRequest() {
  for (std::size_t at = 0; at < request_.size(); at += kStampSpacing) {
    stamp_ = spin(stamp_, 1);
    std::memcpy(&request_[at], &stamp_, std::min(sizeof stamp_, request_.size() - at));
  }
  return request_;
}

void EchoClient::check() {
  require(std::memcmp(reply_.data(), request_.data(), request_.size()) == 0, "a reply is not its request");
  --roundTripsLeft_;
  Tally::add(1);
}

void EchoServer::begin(const Shape& shape) {
  buffer_.resize(shape.size);
  bytesLeft_ = shape.size * shape.repeats;
}

std::span<const std::byte> EchoServer::received(std::size_t size) {
  require(size > 0 && size <= bytesLeft_, "a server got too few bytes, or too many");
  bytesLeft_ -= size;
  return buffer().first(size);
}

Connections::Connections(Count count) {
  allowAllDescriptors();
  const Listener listener;
  while (clientEnds.size() < count) {
    clientEnds.push_back(connectTo(listener.port));
    serverEnds.push_back(listener.accept());
  }
}

}  // namespace perf
