// The C library's functions, as the library sees them. meson.build lists the same names for the linker.
#include <netdb.h>
#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "faults/injector.hpp"
#include "faults/wrap.hpp"

using namespace coexec::test;

namespace {

bool fails(std::string_view call) {
  const int error = errorFor(call);
  if (error != 0) errno = error;
  return error != 0;
}

template <class Buffer, class... Rest>
ssize_t transfer(std::string_view call, ssize_t (*real)(int, Buffer, size_t, Rest...), int fd, Buffer data,
                 size_t size, Rest... rest) {
  if (!fails(call)) return real(fd, data, size, rest...);
  return errno == Fault::kShort ? real(fd, data, std::min<size_t>(size, 1), rest...) : -1;
}

}  // namespace

WRAP(void*, mmap64, void* address, size_t size, int access, int flags, int fd, off_t offset) {
  if (fails("mmap")) return MAP_FAILED;
  ++resourcesInUse().mappings;
  return REAL(mmap64)(address, size, access, flags, fd, offset);
}
WRAP(int, munmap, void* address, size_t size) {
  --resourcesInUse().mappings;
  return REAL(munmap)(address, size);
}

WRAP(int, pthread_create, pthread_t* thread, const pthread_attr_t* settings, void* (*run)(void*),
     void* data) {
  if (fails("pthread_create")) return errno;
  ++resourcesInUse().unjoinedThreads;
  return REAL(pthread_create)(thread, settings, run, data);
}
WRAP(int, pthread_join, pthread_t thread, void** result) {
  --resourcesInUse().unjoinedThreads;
  return REAL(pthread_join)(thread, result);
}
WRAP(int, pthread_detach, pthread_t thread) {
  --resourcesInUse().unjoinedThreads;
  return REAL(pthread_detach)(thread);
}

// What starts a std::thread. Its own call to pthread_create is in a shared library, out of the linker's
// reach.
WRAP(void, _ZNSt6thread15_M_start_threadESt10unique_ptrINS_6_StateESt14default_deleteIS1_EEPFvvE,
     void* thread, void* state, void (*dependency)()) {
  if (fails("std::thread")) throw std::system_error(errno, std::generic_category());
  REAL(_ZNSt6thread15_M_start_threadESt10unique_ptrINS_6_StateESt14default_deleteIS1_EEPFvvE)(thread, state,
                                                                                              dependency);
}

// Every name is loopback, so that no name server is asked.
WRAP(int, getaddrinfo, const char* host, const char* port, const addrinfo* hints, addrinfo** found) {
  if (fails("getaddrinfo")) return EAI_SYSTEM;
  return REAL(getaddrinfo)((hints->ai_flags & AI_NUMERICHOST) != 0 ? host : "127.0.0.1", port, hints, found);
}
WRAP(int, getnameinfo, const sockaddr* address, socklen_t size, char* host, socklen_t hostSize, char* port,
     socklen_t portSize, int flags) {
  return fails("getnameinfo") ? EAI_SYSTEM
                              : REAL(getnameinfo)(address, size, host, hostSize, port, portSize, flags);
}

WRAP(int, socket, int family, int type, int protocol) {
  return fails("socket") ? -1 : REAL(socket)(family, type, protocol);
}
WRAP(int, setsockopt, int fd, int level, int option, const void* value, socklen_t size) {
  return fails("setsockopt") ? -1 : REAL(setsockopt)(fd, level, option, value, size);
}
WRAP(int, bind, int fd, const sockaddr* address, socklen_t size) {
  return fails("bind") ? -1 : REAL(bind)(fd, address, size);
}
WRAP(int, listen, int fd, int backlog) { return fails("listen") ? -1 : REAL(listen)(fd, backlog); }
WRAP(int, getsockname, int fd, sockaddr* address, socklen_t* size) {
  return fails("getsockname") ? -1 : REAL(getsockname)(fd, address, size);
}
WRAP(int, getpeername, int fd, sockaddr* address, socklen_t* size) {
  return fails("getpeername") ? -1 : REAL(getpeername)(fd, address, size);
}
WRAP(int, accept4, int fd, sockaddr* address, socklen_t* size, int flags) {
  return fails("accept4") ? -1 : REAL(accept4)(fd, address, size, flags);
}
WRAP(int, connect, int fd, const sockaddr* address, socklen_t size) {
  return fails("connect") ? -1 : REAL(connect)(fd, address, size);
}
WRAP(int, shutdown, int fd, int how) { return fails("shutdown") ? -1 : REAL(shutdown)(fd, how); }

WRAP(ssize_t, recv, int fd, void* data, size_t size, int flags) {
  return transfer("recv", REAL(recv), fd, data, size, flags);
}
WRAP(ssize_t, send, int fd, const void* data, size_t size, int flags) {
  return transfer("send", REAL(send), fd, data, size, flags);
}
WRAP(ssize_t, read, int fd, void* data, size_t size) { return transfer("read", REAL(read), fd, data, size); }
WRAP(ssize_t, write, int fd, const void* data, size_t size) {
  return transfer("write", REAL(write), fd, data, size);
}
WRAP(ssize_t, pread64, int fd, void* data, size_t size, off_t offset) {
  return transfer("pread", REAL(pread64), fd, data, size, offset);
}
// Nothing is cached, so that reads reach the calls that can fail.
WRAP(ssize_t, preadv64v2, int /*fd*/, const iovec* /*parts*/, int /*count*/, off_t /*offset*/,
     int /*flags*/) {
  errno = EAGAIN;
  return -1;
}
WRAP(ssize_t, pwrite64, int fd, const void* data, size_t size, off_t offset) {
  return transfer("pwrite", REAL(pwrite64), fd, data, size, offset);
}

WRAP(int, open64, const char* path, int flags, mode_t mode) {
  return fails("open") ? -1 : REAL(open64)(path, flags, mode);
}
WRAP(int, statx, int fd, const char* path, int flags, unsigned mask, struct statx* status) {
  return fails("statx") ? -1 : REAL(statx)(fd, path, flags, mask, status);
}
WRAP(int, fstat64, int fd, struct stat64* status) { return fails("fstat") ? -1 : REAL(fstat64)(fd, status); }
WRAP(int, fcntl64, int fd, int command, long argument) {
  return fails("fcntl") ? -1 : REAL(fcntl64)(fd, command, argument);
}
WRAP(off_t, lseek64, int fd, off_t offset, int origin) {
  return fails("lseek") ? -1 : REAL(lseek64)(fd, offset, origin);
}
WRAP(int, fsync, int fd) { return fails("fsync") ? -1 : REAL(fsync)(fd); }
WRAP(int, unlink, const char* path) { return fails("unlink") ? -1 : REAL(unlink)(path); }
WRAP(int, pipe2, int* ends, int flags) { return fails("pipe2") ? -1 : REAL(pipe2)(ends, flags); }

// As on Linux, one that fails has still closed the descriptor.
WRAP(int, close, int fd) {
  expect(REAL(close)(fd) == 0, "only open descriptors are closed");
  return fails("close") ? -1 : 0;
}

WRAP(int, eventfd, unsigned count, int flags) { return fails("eventfd") ? -1 : REAL(eventfd)(count, flags); }
WRAP(int, poll, pollfd* interests, nfds_t count, int timeout) {
  return fails("poll") ? -1 : REAL(poll)(interests, count, timeout);
}
WRAP(int, epoll_create1, int flags) { return fails("epoll_create1") ? -1 : REAL(epoll_create1)(flags); }
WRAP(int, epoll_ctl, int epoll, int change, int fd, epoll_event* interest) {
  return fails("epoll_ctl") ? -1 : REAL(epoll_ctl)(epoll, change, fd, interest);
}
WRAP(int, epoll_wait, int epoll, epoll_event* events, int room, int timeout) {
  return fails("epoll_wait") ? -1 : REAL(epoll_wait)(epoll, events, room, timeout);
}
