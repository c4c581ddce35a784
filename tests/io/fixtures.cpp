#include "fixtures.hpp"

#include <arpa/inet.h>
#include <linux/filter.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <random>

namespace coexec::test {
namespace {

template <class Result>
Result checked(Result result, const char* call) {
  if (result < 0) throw std::runtime_error(std::system_error(errno, std::generic_category(), call).what());
  return result;
}

// The kernel is asked directly, so that a fault in the library cannot pass for a refusal.
struct SkipWhereRingsAreRefused {
  SkipWhereRingsAreRefused() {
    if (isChildProcess() || forcedBackend() != "io_uring") return;
    io_uring_params parameters{};
    const auto ring = static_cast<int>(syscall(SYS_io_uring_setup, 1, &parameters));
    if (ring < 0) {
      const std::string reason = std::generic_category().message(errno);
      std::cout << "skipped: the kernel refuses io_uring: " << reason << '\n' << std::flush;
      constexpr int kMesonSkip = 77;
      std::_Exit(kMesonSkip);
    }
    close(ring);
  }
};

BOOST_TEST_GLOBAL_CONFIGURATION(SkipWhereRingsAreRefused);

Task<> calling(const std::function<void()>& action) { co_return action(); }

Task<> keepingFailure(Task<> task, std::exception_ptr& failure) {
  try {
    co_await std::move(task);
  } catch (...) {
    failure = std::current_exception();
  }
}

void runAs(const char* name, Form form, Executor* executor, const std::function<void(Caller&)>& body) {
  BOOST_TEST_CONTEXT(name) {
    Caller caller(form, executor);
    warmUp(caller);
    const std::size_t before = openDescriptors();
    body(caller);
    BOOST_CHECK_EQUAL(openDescriptors(), before);
  }
}

Peer loopbackSocket(std::uint16_t port, int (*attach)(int, const sockaddr*, socklen_t)) {
  Peer peer(socket(AF_INET, SOCK_STREAM, 0));
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(port);
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  checked(attach(peer.descriptor(), reinterpret_cast<sockaddr*>(&address), sizeof address), "loopback");
  return peer;
}

Link pipeLink(std::size_t streamEnd) {
  std::array<int, 2> ends{};
  checked(pipe(ends.data()), "pipe");
  return {io::Stream::adopt(ends[streamEnd]), Peer(ends[1 - streamEnd])};
}

}  // namespace

std::string Caller::readSome(io::Stream& stream, std::size_t room) {
  std::string text(room, '\0');
  text.resize(wait(stream.readSome(bytesOf(text))));
  return text;
}

std::string Caller::readExact(io::Stream& stream, std::size_t size) {
  std::string text(size, '\0');
  wait(stream.readExact(bytesOf(text)));
  return text;
}

std::string Caller::readLine(io::Stream& stream, std::size_t maxBytes) {
  return wait(stream.readLine(maxBytes)).value_or("<end>");
}

void Caller::call(const std::function<void()>& action) { executor_ ? run(calling(action)) : action(); }

// A stop request is passed on, so the outcome is always the operation's own.
void Caller::run(Task<> task) {
  if (executor_ == nullptr) {
    task.get();
    return;
  }
  std::exception_ptr failure;
  auto future = executor_->submit(keepingFailure(std::move(task), failure));
  const std::stop_callback link(this_task::stopToken(), [&] { future.cancel(true); });
  shield(future.whenExited()).get();
  if (failure) std::rethrow_exception(failure);
}

void forEachCaller(const std::function<void(Caller&)>& body) {
  auto pool = fixedThreadPool(2);
  IoExecutor ring(1);
  runAs("get() on a thread", Form::Get, nullptr, body);
  runAs("co_await on a thread", Form::Await, nullptr, body);
  runAs("get() on a pool", Form::Get, &pool, body);
  runAs("co_await on a pool", Form::Await, &pool, body);
  runAs("co_await on a ring", Form::Await, &ring, body);
}

std::size_t openDescriptors() {
  settle();
  const std::filesystem::directory_iterator entries("/proc/self/fd");
  return static_cast<std::size_t>(std::distance(begin(entries), end(entries)));
}

void warmUp(Caller& caller) {
  auto link = unixLink();
  CHECK_OUTCOME(caller.waitAtMost(link.stream.readLine(1), 100us), "timeout");
  caller.wait(io::File::open("/dev/null"));
}

Peer::Peer(int descriptor) : descriptor_(checked(descriptor, "making a peer")) {}

Peer Peer::connectTo(std::uint16_t port) { return loopbackSocket(port, ::connect); }

Peer Peer::bound() { return loopbackSocket(0, ::bind); }

void Peer::send(std::string_view text) const {
  while (!text.empty()) {
    text.remove_prefix(
        static_cast<std::size_t>(checked(write(descriptor_, text.data(), text.size()), "write")));
  }
}

std::string Peer::receive(std::size_t size) const {
  std::string text;
  std::string piece(std::min<std::size_t>(size, 65536), '\0');
  while (text.size() < size) {
    const auto got =
        checked(read(descriptor_, piece.data(), std::min(piece.size(), size - text.size())), "read");
    if (got == 0) break;
    text.append(piece, 0, static_cast<std::size_t>(got));
  }
  return text;
}

void Peer::close() {
  if (descriptor_ >= 0) ::close(std::exchange(descriptor_, -1));
}

void Peer::reset() {
  const linger abortive{.l_onoff = 1, .l_linger = 0};
  checked(setsockopt(descriptor_, SOL_SOCKET, SO_LINGER, &abortive, sizeof abortive), "setsockopt");
  close();
}

std::uint16_t Peer::localPort() const {
  sockaddr_in address{};
  socklen_t size = sizeof address;
  checked(getsockname(descriptor_, reinterpret_cast<sockaddr*>(&address), &size), "getsockname");
  return ntohs(address.sin_port);
}

Link tcpLink() {
  auto listener = io::TcpListener::bind(kLoopback, 0);
  auto peer = Peer::connectTo(listener.localPort());
  return {listener.accept().get(), std::move(peer)};
}

Link unixLink() {
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), "socketpair");
  return {io::Stream::adopt(ends[0]), Peer(ends[1])};
}

Link pipeFromPeer() { return pipeLink(0); }

Link pipeToPeer() { return pipeLink(1); }

void forEachLink(Direction direction, const std::function<void(io::Stream&, Peer&)>& body) {
  const auto over = [&](const char* name, Link link) {
    BOOST_TEST_CONTEXT(name) { body(link.stream, link.peer); }
  };
  over("over TCP", tcpLink());
  over("over a Unix socket", unixLink());
  over("over a pipe", direction == Direction::FromPeer ? pipeFromPeer() : pipeToPeer());
}

TemporaryFolder::TemporaryFolder() {
  std::string name = std::filesystem::temp_directory_path() / "coexec-XXXXXX";
  BOOST_REQUIRE(mkdtemp(name.data()) != nullptr);
  path_ = name;
}

std::string TemporaryFolder::file(std::string_view name, std::string_view content) const {
  std::ofstream(path(name)) << content;
  return path(name);
}

std::string contentOf(const std::string& path) {
  std::ostringstream content;
  content << std::ifstream(path).rdbuf();
  return content.str();
}

ScopedLimit::ScopedLimit(int resource, rlim_t wanted) : resource_(resource) {
  checked(getrlimit(resource, &before_), "getrlimit");
  granted_ = std::min(wanted, before_.rlim_max);
  const rlimit limit{.rlim_cur = granted_, .rlim_max = before_.rlim_max};
  checked(setrlimit(resource, &limit), "setrlimit");
}

std::string pattern(std::size_t size) {
  constexpr std::size_t kPrimePeriod = 65521;
  std::minstd_rand random;
  std::string text;
  while (text.size() < std::min(size, kPrimePeriod)) text += static_cast<char>('a' + random() % 26);
  while (text.size() < size) text += text;
  text.resize(size);
  return text;
}

Task<std::string> nextLine(io::Stream& stream) {
  const auto line = co_await stream.readLine(64);
  co_return line.value_or("<end>");
}

std::string forcedBackend() {
  const char* name = std::getenv("COEXEC_IO_BACKEND");  // NOLINT(concurrency-mt-unsafe)
  return name == nullptr ? "" : name;
}

void forceBackend(const char* name) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe)
  BOOST_REQUIRE_EQUAL(name ? setenv("COEXEC_IO_BACKEND", name, 1) : unsetenv("COEXEC_IO_BACKEND"), 0);
}

int filterSystemCall(std::uint32_t call, std::uint32_t action, unsigned flags) {
  std::array<sock_filter, 4> steps{{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, action),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog program{.len = steps.size(), .filter = steps.data()};
  BOOST_REQUIRE_EQUAL(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  const auto result = static_cast<int>(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program));
  BOOST_REQUIRE_GE(result, 0);
  return result;
}

std::system_error errorOf(const std::function<void()>& action) {
  try {
    action();
  } catch (const std::system_error& error) {
    return error;
  } catch (...) {
    return {std::error_code(), describe(std::current_exception())};
  }
  return {std::error_code(), describe(nullptr)};
}

void checkError(const std::system_error& error, std::errc cause, std::string_view subject, int line) {
  const std::string reason = std::make_error_code(cause).message();
  BOOST_CHECK_MESSAGE(
      error.code() == cause && contains(error.what(), reason) && contains(error.what(), subject),
      "line " << line << " ended with \"" << error.what() << "\", not \"" << reason << "\" naming \""
              << subject << '"');
}

}  // namespace coexec::test
