// Blocking TCP sockets on loopback, with plain system calls.
#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "system_call.hpp"

namespace perf {

inline sockaddr_in loopback(std::uint16_t port) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  address.sin_port = htons(port);
  return address;
}

inline int newSocket() { return checked(socket(AF_INET, SOCK_STREAM, 0), "socket"); }

inline int configured(int end) {
  const int on = 1;
  checked(setsockopt(end, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "TCP_NODELAY");
  // Closing then resets the connection. Otherwise thousands of ports would stay taken for a minute.
  const linger none{.l_onoff = 1, .l_linger = 0};
  checked(setsockopt(end, SOL_SOCKET, SO_LINGER, &none, sizeof none), "SO_LINGER");
  return end;
}

inline int connectTo(std::uint16_t port) {
  const int end = configured(newSocket());
  const sockaddr_in address = loopback(port);
  checked(connect(end, reinterpret_cast<const sockaddr*>(&address), sizeof address), "connect");
  return end;
}

// On a port that the kernel picks.
struct Listener {
  Listener() {
    sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    checked(bind(descriptor, reinterpret_cast<sockaddr*>(&address), size), "bind");
    checked(listen(descriptor, SOMAXCONN), "listen");
    checked(getsockname(descriptor, reinterpret_cast<sockaddr*>(&address), &size), "getsockname");
    port = ntohs(address.sin_port);
  }
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener() { close(descriptor); }

  int accept() const { return configured(checked(::accept(descriptor, nullptr, nullptr), "accept")); }

  int descriptor = newSocket();
  std::uint16_t port = 0;
};

inline void sendAll(int end, std::string_view bytes) {
  while (!bytes.empty())
    bytes.remove_prefix(checked(send(end, bytes.data(), bytes.size(), MSG_NOSIGNAL), "send"));
}

// False once the other end has gone.
inline bool receiveInto(int end, std::string& bytes) {
  std::array<char, 16'384> buffer;
  const auto size = recv(end, buffer.data(), buffer.size(), 0);
  if (size > 0) bytes.append(buffer.data(), size);
  return size > 0;
}

class Poller {
 public:
  void watch(int end) {
    epoll_event event{.events = EPOLLIN, .data = {.fd = end}};
    checked(epoll_ctl(descriptor_, EPOLL_CTL_ADD, end, &event), "epoll_ctl");
  }

  // Waits, and then calls onReadable(descriptor) for each that is.
  void poll(const auto& onReadable) {
    std::array<epoll_event, 128> events;
    const int count = epoll_wait(descriptor_, events.data(), events.size(), -1);
    if (count < 0 && errno == EINTR) return;
    for (const epoll_event& event : std::span(events).first(checked(count, "epoll_wait")))
      onReadable(int{event.data.fd});
  }

 private:
  int descriptor_ = checked(epoll_create1(0), "epoll_create1");
};

}  // namespace perf
