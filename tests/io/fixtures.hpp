// The places that I/O is called from, and peers that use plain system calls instead of the library.
#pragma once

#include <sys/resource.h>

#include <filesystem>
#include <span>
#include <system_error>

#include "support/support.hpp"

namespace coexec::test {

inline constexpr const char* kLoopback = "127.0.0.1";

// Waits on an operation in one way and one place, and hands the outcome to the calling thread.
class Caller {
 public:
  // Without an executor, the wait happens on the calling thread.
  Caller(Form form, Executor* executor) : form_(form), executor_(executor) {}

  template <class Waitable>
  ResultOf<Waitable> wait(Waitable&& waitable) {
    using Result = ResultOf<Waitable>;
    if (form_ == Form::Get) return block<Result>([&] { return static_cast<Waitable&&>(waitable).get(); });
    if constexpr (std::is_void_v<Result>) {
      run(awaitAndDiscard(std::forward<Waitable>(waitable)));
    } else {
      std::optional<Result> slot;
      run(awaitInto(slot, std::forward<Waitable>(waitable)));
      return std::move(slot).value();
    }
  }

  template <class Waitable>
  ResultOf<Waitable> waitAtMost(Waitable waitable, std::chrono::microseconds limit) {
    if (form_ == Form::Get) return block<ResultOf<Waitable>>([&] { return std::move(waitable).get(limit); });
    return wait(withTimeout(std::move(waitable), limit));
  }

  // What one readSome gives.
  std::string readSome(io::Stream& stream, std::size_t room = 64);
  std::string readExact(io::Stream& stream, std::size_t size);
  // "<end>" stands for the empty optional.
  std::string readLine(io::Stream& stream, std::size_t maxBytes = 64);

 private:
  template <class Result, class Get>
  Result block(const Get& get) {
    if constexpr (std::is_void_v<Result>) {
      call(get);
    } else {
      std::optional<Result> slot;
      call([&] { slot.emplace(get()); });
      return std::move(slot).value();
    }
  }

  void call(const std::function<void()>& action);
  void run(Task<> task);

  Form form_;
  Executor* executor_;
};

// Runs `body` with get() and co_await on this thread and on a pool, and with co_await on a ring.
// Checks that no run leaves a descriptor open.
void forEachCaller(const std::function<void(Caller&)>& body);

// Counted once every other thread is asleep.
std::size_t openDescriptors();

// Starts whatever threads and descriptors I/O from this caller needs.
void warmUp(Caller& caller);

// The far end of a stream, or a socket that the library is to connect to. Its calls block.
class Peer {
 public:
  explicit Peer(int descriptor);
  Peer(Peer&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  ~Peer() { close(); }

  static Peer connectTo(std::uint16_t port);
  // Holds a loopback port, and refuses connections to it.
  static Peer bound();

  void send(std::string_view text) const;
  // Fewer bytes only if the stream ends first.
  std::string receive(std::size_t size) const;
  std::string receiveToEnd() const { return receive(std::string::npos); }
  void close();
  void reset();

  std::uint16_t localPort() const;
  int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
};

struct Link {
  io::Stream stream;
  Peer peer;
};

Link tcpLink();
Link unixLink();
Link pipeFromPeer();
Link pipeToPeer();

enum class Direction { FromPeer, ToPeer };

// Runs `body` over TCP, a Unix socket and a pipe.
void forEachLink(Direction direction, const std::function<void(io::Stream&, Peer&)>& body);

class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  ~TemporaryFolder() { std::filesystem::remove_all(path_); }

  std::string path(std::string_view name) const { return path_ / name; }
  // Makes a file, and gives its path.
  std::string file(std::string_view name, std::string_view content) const;

 private:
  std::filesystem::path path_;
};

std::string contentOf(const std::string& path);

// Sets a soft resource limit, as far as the hard one allows, until it is destroyed.
class ScopedLimit {
 public:
  ScopedLimit(int resource, rlim_t wanted);
  ScopedLimit(const ScopedLimit&) = delete;
  ~ScopedLimit() { setrlimit(resource_, &before_); }

  rlim_t granted() const { return granted_; }

 private:
  int resource_;
  rlimit before_{};
  rlim_t granted_;
};

inline std::span<std::byte> bytesOf(std::string& text) { return std::as_writable_bytes(std::span(text)); }

// Bytes in which a loss, a repeat or a swap shows.
std::string pattern(std::size_t size);

// Reads a line of any length that these cases use.
Task<std::string> nextLine(io::Stream& stream);

// What COEXEC_IO_BACKEND says, or "".
std::string forcedBackend();

// For a child process that has no other thread yet. Null leaves the choice to the library.
void forceBackend(const char* name);

// Has seccomp answer `call` with `action`, on this thread and those that it starts.
int filterSystemCall(std::uint32_t call, std::uint32_t action, unsigned flags = 0);

// The std::system_error that `action` throws. Anything else gives the code 0, and its outcome as the text.
std::system_error errorOf(const std::function<void()>& action);

void checkError(const std::system_error& error, std::errc cause, std::string_view subject, int line);

}  // namespace coexec::test

// Checks for a std::system_error with that code, whose message gives the cause and names `subject`.
#define CHECK_ERROR(expression, cause, subject) \
  checkError(errorOf([&] { static_cast<void>(expression); }), std::errc::cause, subject, __LINE__)

#define TEST_EACH_CALLER(name)                    \
  void name##_from(Caller&);                      \
  TEST_CASE(name) { forEachCaller(name##_from); } \
  void name##_from(Caller& caller)
