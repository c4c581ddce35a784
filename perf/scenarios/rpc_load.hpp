// Loads a server of the RPC example's protocol, from one thread with plain system calls.
#pragma once

#include <map>
#include <set>
#include <string>

#include "process.hpp"
#include "programs/rpc_wire.hpp"
#include "scenarios/scenario.hpp"
#include "sockets.hpp"

namespace perf {

class RpcLoad {
 public:
  // Starts the server, which listens on loopback and prints its port.
  RpcLoad(const char* program, Count connections) : server_(program, {}) {
    const auto greeting = server_.readLine();
    require(greeting.has_value(), "the server did not start");
    const auto port = static_cast<std::uint16_t>(std::stoi(greeting->substr(greeting->rfind(' '))));
    while (clients_.size() < connections) poller_.watch(clients_.try_emplace(connectTo(port)).first->first);
  }

  // Each connection keeps `size` calls in flight, until it has made `repeats` times as many.
  Outcome run(const Shape& shape) {
    const auto cpuBefore = server_.cpuTime();
    const Count calls = clients_.size() * shape.size * shape.repeats;
    for (auto& [end, client] : clients_) {
      client.unsent = shape.size * shape.repeats;
      topUp(end, client, shape.size);
    }
    for (Count answered = 0; answered < calls;) {
      poller_.poll([&](int end) {
        Client& client = clients_.at(end);
        require(receiveInto(end, client.unread), "the server closed a connection");
        takeFrames(client.unread, [&](Frame reply) {
          require(client.inFlight.erase(reply.id) == 1 && reply.text == "ok " + textOf(reply.id),
                  "a reply is not that of its call");
          ++answered;
        });
        topUp(end, client, shape.size);
      });
    }
    return {calls, {{"childCpu", static_cast<double>((server_.cpuTime() - cpuBefore).count())}}};
  }

 private:
  struct Client {
    Count unsent = 0;
    std::set<Count> inFlight;
    std::string unread;
  };

  static std::string textOf(Count id) { return std::to_string(id).append(50, '.'); }

  void topUp(int end, Client& client, Count window) {
    std::string bytes;
    for (; client.unsent > 0 && client.inFlight.size() < window; --client.unsent) {
      client.inFlight.insert(++lastId_);
      Frame{lastId_, "echo " + textOf(lastId_)}.appendTo(bytes);
    }
    sendAll(end, bytes);
  }

  Process server_;
  Poller poller_;
  std::map<int, Client> clients_;
  Count lastId_ = 0;
};

}  // namespace perf
