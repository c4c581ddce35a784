// The RPC example's system calls alone: one thread, with a read and a write for whatever has arrived.
#include <iostream>
#include <unordered_map>

#include "rpc_wire.hpp"
#include "sockets.hpp"

int main() {
  using namespace perf;
  const Listener listener;
  std::cout << "listening on port " << listener.port << '\n' << std::flush;
  Poller poller;
  poller.watch(listener.descriptor);
  std::unordered_map<int, std::string> unread;
  std::string replies;
  for (;;) {
    poller.poll([&](int end) {
      if (end == listener.descriptor) {
        poller.watch(listener.accept());
      } else if (receiveInto(end, unread[end])) {
        replies.clear();
        takeFrames(unread[end], [&](Frame call) { Frame{call.id, replyTo(call.text)}.appendTo(replies); });
        sendAll(end, replies);
      } else {
        unread.erase(end);
        close(end);
      }
    });
  }
}
