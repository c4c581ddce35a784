// Makes calls on one connection, and prints a line for each. Exits with 1 if any failed.
//
//   rpc_client get   127.0.0.1 PORT 1000 'sleep 300' 'primes 100'    blocks for each in turn
//   rpc_client await 127.0.0.1 PORT 1000 'sleep 300' 'primes 100'    has them all in flight at once

#include <coexec/coexec.hpp>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <span>
#include <string>
#include <vector>

#include "client.hpp"
#include "common/parse_number.hpp"

using namespace coexec;
using std::chrono::milliseconds;

struct Outcome {
  bool succeeded;
  std::string text;
};

Outcome callBlocking(RpcClient& client, const std::string& request, milliseconds timeout) {
  try {
    return {true, client.call(request).get(timeout)};
  } catch (const std::exception& error) {
    return {false, error.what()};
  }
}

Task<Outcome> callAwaiting(RpcClient& client, const std::string& request, milliseconds timeout) {
  try {
    std::string value = co_await withTimeout(client.call(request), timeout);
    co_return {true, std::move(value)};
  } catch (const std::exception& error) {
    co_return {false, error.what()};
  }
}

std::vector<Outcome> callInTurn(RpcClient& client, std::span<const std::string> requests,
                                milliseconds timeout) {
  std::vector<Outcome> outcomes;
  for (const std::string& request : requests) outcomes.push_back(callBlocking(client, request, timeout));
  return outcomes;
}

Task<std::vector<Outcome>> callAtOnce(RpcClient& client, std::span<const std::string> requests,
                                      milliseconds timeout) {
  std::vector<Task<Outcome>> calls;
  for (const std::string& request : requests) calls.push_back(callAwaiting(client, request, timeout));
  co_return co_await whenAll(std::move(calls));
}

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.size() < 5 || (arguments[0] != "get" && arguments[0] != "await"))
    throw std::invalid_argument("Usage: rpc_client get|await HOST PORT TIMEOUT_MS CALL...");
  const auto port = parseNumber<std::uint16_t>(arguments[2]);
  const milliseconds timeout(parseNumber<unsigned>(arguments[3], 1));
  const auto requests = std::span(arguments).subspan(4);

  IoExecutor rings(1);
  RpcClient client(rings, io::connect(arguments[1], port).get(timeout));
  const std::vector<Outcome> outcomes = arguments[0] == "get"
                                            ? callInTurn(client, requests, timeout)
                                            : rings.submit(callAtOnce(client, requests, timeout)).get();

  for (const Outcome& outcome : outcomes)
    std::cout << (outcome.succeeded ? "" : "failed: ") << outcome.text << '\n';
  return std::ranges::all_of(outcomes, &Outcome::succeeded) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "rpc_client: " << error.what() << '\n';
  return 2;
}
