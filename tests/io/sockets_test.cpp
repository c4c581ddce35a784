// Listening and connecting, and each way in which that can fail.
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <iostream>

#include "fixtures.hpp"
#include "support/jitter.hpp"

namespace coexec::test {
namespace {

using io::TcpListener;

std::string loopbackAddress(std::uint16_t port) { return "127.0.0.1:" + std::to_string(port); }

bool hasOption(const io::Stream& stream, int level, int option) {
  int value = 0;
  socklen_t size = sizeof value;
  return getsockopt(stream.nativeHandle(), level, option, &value, &size) == 0 && value != 0;
}

bool hasIpv6Loopback() {
  const bool present = contains(contentOf("/proc/net/if_inet6"), "00000000000000000000000000000001");
  if (!present) std::cout << "skipped ::1: this machine has no such address\n";
  return present;
}

void checkConnected(Caller& caller, io::Stream& client, io::Stream& server) {
  caller.wait(client.writeAll("ping\n"));
  BOOST_CHECK_EQUAL(caller.readLine(server), "ping");
  caller.wait(server.writeAll("pong\n"));
  BOOST_CHECK_EQUAL(caller.readLine(client), "pong");
  BOOST_CHECK_EQUAL(fcntl(client.nativeHandle(), F_GETFD), FD_CLOEXEC);
  BOOST_CHECK_EQUAL(fcntl(server.nativeHandle(), F_GETFD), FD_CLOEXEC);
}

TEST_EACH_CALLER(tcp_connects_by_ipv4_ipv6_or_name_without_delaying_writes) {
  for (const std::string host : {"127.0.0.1", "::1", "localhost"}) {
    if (host == "::1" && !hasIpv6Loopback()) continue;
    auto listener = TcpListener::bind(host, 0);
    auto client = caller.wait(io::connect(host, listener.localPort()));
    auto server = caller.wait(listener.accept());
    checkConnected(caller, client, server);
    BOOST_CHECK(hasOption(client, IPPROTO_TCP, TCP_NODELAY));
    BOOST_CHECK(hasOption(server, IPPROTO_TCP, TCP_NODELAY));
    const std::string port = std::to_string(listener.localPort());
    if (host == "::1") BOOST_CHECK_EQUAL(client.peerAddress(), "[::1]:" + port);
    if (host == "127.0.0.1") BOOST_CHECK_EQUAL(client.peerAddress(), "127.0.0.1:" + port);
  }
}

TEST_EACH_CALLER(unix_listener_owns_its_path_until_it_closes) {
  const TemporaryFolder folder;
  const std::string path = folder.path("socket");
  auto listener = io::UnixListener::bind(path);
  CHECK_ERROR(io::UnixListener::bind(path), address_in_use, path);
  auto client = caller.wait(io::connectUnix(path));
  auto server = caller.wait(listener.accept());
  checkConnected(caller, client, server);
  BOOST_CHECK_EQUAL(client.peerAddress(), path);
  listener.close();
  CHECK_ERROR(caller.wait(io::connectUnix(path)), no_such_file_or_directory, path);
  CHECK_ERROR(io::UnixListener::bind(folder.path(pattern(200))), filename_too_long, pattern(200));
}

TEST_EACH_CALLER(accept_waits_for_a_connection_and_names_its_peer) {
  auto listener = TcpListener::bind(kLoopback, 0);
  io::Stream stream;
  Background acceptor([&] { stream = caller.wait(listener.accept()); });
  BOOST_CHECK(acceptor.isBlocked());
  const auto peer = Peer::connectTo(listener.localPort());
  BOOST_CHECK_EQUAL(acceptor.outcome(), "ok");
  BOOST_CHECK_EQUAL(stream.peerAddress(), loopbackAddress(peer.localPort()));
}

TEST_CASE(port_is_exclusive_while_bound_and_reusable_at_once_afterwards) {
  auto listener = TcpListener::bind(kLoopback, 0);
  const auto port = listener.localPort();
  CHECK_ERROR(TcpListener::bind(kLoopback, port), address_in_use, loopbackAddress(port));
  const auto peer = Peer::connectTo(port);
  const auto connectionStillOnThePort = listener.accept().get();
  listener.close();
  BOOST_CHECK_EQUAL(TcpListener::bind(kLoopback, port).localPort(), port);
}

TEST_CASE(port_out_of_range_is_refused) {
  const auto listener = TcpListener::bind(kLoopback, 0);
  CHECK_OUTCOME(TcpListener::bind(kLoopback, 65536), "invalid_argument");
  CHECK_OUTCOME(io::connect(kLoopback, listener.localPort() + 65536).get(), "invalid_argument");
  CHECK_OUTCOME(io::connect(kLoopback, listener.localPort() - 65536).get(), "invalid_argument");
}

TEST_EACH_CALLER(refused_connection_names_the_address) {
  const auto deaf = Peer::bound();
  CHECK_ERROR(caller.wait(io::connect(kLoopback, deaf.localPort())), connection_refused,
              loopbackAddress(deaf.localPort()));
}

TEST_EACH_CALLER(failed_lookup_names_the_host) {
  // No query can hold a label this long, so the resolver asks no server.
  const std::string host = std::string(70, 'x') + ".invalid";
  for (const auto& error :
       {errorOf([&] { caller.wait(io::connect(host, 1)); }), errorOf([&] { TcpListener::bind(host, 0); })}) {
    BOOST_CHECK(error.code());
    BOOST_CHECK_EQUAL(error.code().category().name(), "name lookup");
    CHECK_CONTAINS(error.what(), host);
  }
}

TEST_EACH_CALLER(connect_that_gets_no_answer_can_be_stopped_or_timed_out) {
  const auto server = Peer::bound();
  BOOST_REQUIRE_EQUAL(listen(server.descriptor(), 0), 0);
  const auto fillsTheBacklog = Peer::connectTo(server.localPort());
  Background connector([&] { caller.wait(io::connect(kLoopback, server.localPort())); });
  BOOST_CHECK_EQUAL(connector.interruptedOutcome(), "interrupted");
  CHECK_OUTCOME(caller.waitAtMost(io::connect(kLoopback, server.localPort()), 1ms), "timeout");
}

TEST_EACH_CALLER(closing_a_listener_ends_every_pending_accept) {
  auto listener = TcpListener::bind(kLoopback, 0);
  Background first([&] { caller.wait(listener.accept()); });
  Background second([&] { caller.wait(listener.accept()); });
  BOOST_CHECK(first.isBlocked() && second.isBlocked());
  listener.close();
  BOOST_CHECK_EQUAL(first.outcome(), "system_error");
  BOOST_CHECK_EQUAL(second.outcome(), "system_error");
  CHECK_OUTCOME(caller.wait(listener.accept()), "system_error");
}

TEST_EACH_CALLER(accept_that_ends_early_takes_no_connection) {
  const TemporaryFolder folder;
  auto listener = io::UnixListener::bind(folder.path("socket"));
  CHECK_OUTCOME(caller.waitAtMost(listener.accept(), 0us), "timeout");
  CHECK_OUTCOME(caller.waitAtMost(listener.accept(), 1ms), "timeout");
  Background acceptor([&] { caller.wait(listener.accept()); });
  BOOST_CHECK_EQUAL(acceptor.interruptedOutcome(), "interrupted");
  auto client = io::connectUnix(folder.path("socket")).get();
  auto server = caller.waitAtMost(listener.accept(), 0us);
  checkConnected(caller, client, server);
}

TEST_EACH_CALLER(accept_that_loses_a_race_loses_no_connection) {
  std::array listeners{TcpListener::bind(kLoopback, 0), TcpListener::bind(kLoopback, 0)};
  for (int round = 0; round < rounds(300); ++round) {
    Background clients([&] {
      for (const int side : {round % 2, 1 - round % 2}) {
        Peer::connectTo(listeners[side].localPort()).send(std::to_string(side));
      }
    });
    auto result = caller.wait(whenAny(listeners[0].accept(), listeners[1].accept()));
    const std::size_t side = result.index();
    auto loser = caller.wait(listeners[1 - side].accept());
    BOOST_REQUIRE_EQUAL(caller.readLine(side == 0 ? std::get<0>(result) : std::get<1>(result)),
                        std::to_string(side));
    BOOST_REQUIRE_EQUAL(caller.readLine(loser), std::to_string(1 - side));
  }
}

// The ring is held up, so that the racer's two accepts both find a connection.
TEST_CASE(connection_that_a_losing_accept_gives_back_reaches_one_that_is_waiting) {
  auto listener = TcpListener::bind(kLoopback, 0);
  Blocker blocker;
  IoExecutor ring(1);
  Background racer([&] { Caller(Form::Await, &ring).wait(whenAny(listener.accept(), listener.accept())); });
  settle();
  Background waiter([&] { Caller(Form::Await, &ring).wait(listener.accept()); });
  settle();
  ring.execute(blocker.job());
  blocker.waitStarted();
  const std::array peers{Peer::connectTo(listener.localPort()), Peer::connectTo(listener.localPort())};
  blocker.release();
  BOOST_CHECK(!racer.isBlocked());
  BOOST_CHECK(!waiter.isBlocked());
}

// The kernel may wake only the first of two accepts. That one is stopped before its ring hears of it.
TEST_CASE(connection_that_wakes_a_stopped_accept_is_still_accepted) {
  auto listener = TcpListener::bind(kLoopback, 0);
  std::optional<Peer> peer;
  Blocker blocker;
  IoExecutor ring(1);
  const auto accept = [&] { Caller(Form::Await, &ring).wait(listener.accept()); };
  Background stopped(accept);
  settle();
  Background waiter(accept);
  settle();
  ring.execute(blocker.job());
  blocker.waitStarted();
  ring.execute([&] { peer.emplace(Peer::connectTo(listener.localPort())); });
  stopped.interrupt();
  blocker.release();
  BOOST_CHECK(stopped.outcome() == "ok" || !waiter.isBlocked());
}

TEST_EACH_CALLER(accept_that_succeeds_as_its_time_runs_out_loses_no_connection) {
  auto listener = TcpListener::bind(kLoopback, 0);
  constexpr int kConnections = rounds(600);
  Background clients([&] {
    Jitter jitter;
    for (int number = 0; number < kConnections; ++number) {
      std::this_thread::sleep_for(1us);
      jitter.pause(400us);
      Peer::connectTo(listener.localPort()).send(std::to_string(number));
    }
  });
  std::vector<int> accepted;
  for (int round = 0; std::ssize(accepted) < kConnections; ++round) {
    try {
      auto stream = caller.waitAtMost(listener.accept(), round % 100 * 1us);
      accepted.push_back(std::stoi(caller.readLine(stream)));
    } catch (const TimeoutException&) {
      // Whatever this accept had taken belongs to the next.
    }
  }
  std::ranges::sort(accepted);
  for (int number = 0; number < kConnections; ++number) BOOST_REQUIRE_EQUAL(accepted[number], number);
}

TEST_EACH_CALLER(running_out_of_descriptors_is_an_error_that_the_listener_survives) {
  const TemporaryFolder folder;
  const std::string path = folder.file("file", "text");
  auto listener = TcpListener::bind(kLoopback, 0);
  const auto port = listener.localPort();
  const auto peer = Peer::connectTo(port);
  peer.send("waited\n");

  // UBSan needs a pipe to vet a type that it has not met, so it meets those of a failure first.
  CHECK_ERROR(caller.wait(io::File::open(folder.path("missing"))), no_such_file_or_directory, "missing");
  const auto lowestFree = static_cast<rlim_t>(Peer::bound().descriptor());
  {
    const ScopedLimit limit(RLIMIT_NOFILE, lowestFree);
    CHECK_ERROR(caller.wait(listener.accept()), too_many_files_open, loopbackAddress(port));
    CHECK_ERROR(caller.wait(io::connect(kLoopback, port)), too_many_files_open, loopbackAddress(port));
    CHECK_ERROR(caller.wait(io::File::open(path)), too_many_files_open, path);
    CHECK_ERROR(TcpListener::bind(kLoopback, 0), too_many_files_open, kLoopback);
  }
  auto stream = caller.wait(listener.accept());
  BOOST_CHECK_EQUAL(caller.readLine(stream), "waited");
}

TEST_CASE(acceptor_on_a_busy_executor_does_not_hold_up_another) {
  auto listener = TcpListener::bind(kLoopback, 0);
  Blocker blocker;
  auto pool = fixedThreadPool(1);
  Future<> stuck = pool.submit([&]() -> Task<> { co_await listener.accept(); });
  pool.execute(blocker.job());
  blocker.waitStarted();
  const Peer peer = Peer::connectTo(listener.localPort());
  CHECK_OUTCOME(listener.accept().get(), "ok");
  stuck.cancel();
  blocker.release();
}

TEST_CASE(connection_that_a_losing_accept_had_taken_goes_to_the_next) {
  auto listener = TcpListener::bind(kLoopback, 0);
  const Peer peer = Peer::connectTo(listener.localPort());
  peer.send("kept\n");
  Event ready;
  ready.set();
  settle();
  BOOST_CHECK_EQUAL(whenAny(ready.wait(), shield(listener.accept())).get().index(), 0U);
  BOOST_CHECK_EQUAL(listener.accept().get().readLine(10).get().value(), "kept");
}

TEST_CASE(assigning_to_a_listener_replaces_it) {
  auto listener = TcpListener::bind(kLoopback, 0);
  auto other = TcpListener::bind(kLoopback, 0);
  const std::uint16_t port = other.localPort();
  listener = std::move(other);
  BOOST_CHECK_EQUAL(listener.localPort(), port);
}

TEST_CASE(empty_host_is_refused) {
  CHECK_CONTAINS(messageOf([] { TcpListener::bind("", 0); }), "the host is empty");
}

TEST_EACH_CALLER(unix_connect_waits_for_room_in_a_full_backlog) {
  const TemporaryFolder folder;
  const std::string path = folder.path("socket");
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  const Peer listener(socket(AF_UNIX, SOCK_STREAM, 0));
  BOOST_REQUIRE_EQUAL(bind(listener.descriptor(), reinterpret_cast<sockaddr*>(&address), sizeof address), 0);
  BOOST_REQUIRE_EQUAL(listen(listener.descriptor(), 0), 0);
  const io::Stream first = caller.wait(io::connectUnix(path));
  CHECK_OUTCOME(caller.waitAtMost(io::connectUnix(path), 20ms), "timeout");
  Background second([&] { caller.wait(io::connectUnix(path)); });
  const Peer accepted(accept(listener.descriptor(), nullptr, nullptr));
  BOOST_CHECK_EQUAL(second.outcome(), "ok");
}

}  // namespace
}  // namespace coexec::test
