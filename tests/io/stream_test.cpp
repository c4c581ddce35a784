// Reading and writing sockets and pipes, and what is left when such a wait ends early.
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "fixtures.hpp"
#include "support/jitter.hpp"

namespace coexec::test {
namespace {

// More than the kernel buffers on any kind of link.
const std::string& flood() {
  static const std::string text = pattern(16 << 20);
  return text;
}

void waitReadable(const io::Stream& stream) {
  pollfd watched{.fd = stream.nativeHandle(), .events = POLLIN, .revents = 0};
  BOOST_REQUIRE_EQUAL(poll(&watched, 1, -1), 1);
}

TEST_EACH_CALLER(read_some_gives_what_has_arrived_and_zero_at_the_end) {
  forEachLink(Direction::FromPeer, [&](io::Stream& stream, Peer& peer) {
    BOOST_CHECK_EQUAL(caller.readSome(stream, 0), "");
    peer.send("abcdef");
    BOOST_CHECK_EQUAL(caller.readSome(stream, 4), "abcd");
    BOOST_CHECK_EQUAL(caller.readSome(stream), "ef");
    Background reader([&] { caller.readSome(stream); });
    BOOST_CHECK(reader.isBlocked());
    peer.close();
    BOOST_CHECK_EQUAL(reader.outcome(), "ok");
    BOOST_CHECK_EQUAL(caller.readSome(stream), "");
  });
}

TEST_EACH_CALLER(read_exact_waits_for_every_piece) {
  forEachLink(Direction::FromPeer, [&](io::Stream& stream, Peer& peer) {
    std::string text;
    peer.send("ab");
    Background reader([&] { text = caller.readExact(stream, 5); });
    BOOST_CHECK(reader.isBlocked());
    peer.send("cdefg");
    BOOST_CHECK_EQUAL(reader.outcome(), "ok");
    BOOST_CHECK_EQUAL(text, "abcde");
    BOOST_CHECK_EQUAL(caller.readSome(stream), "fg");
  });
}

TEST_EACH_CALLER(read_exact_throws_at_an_early_end_and_keeps_its_bytes) {
  Link link = tcpLink();
  link.peer.send("abc");
  link.peer.close();
  CHECK_ERROR(caller.readExact(link.stream, 4), no_message_available, link.stream.peerAddress());
  BOOST_CHECK_EQUAL(caller.readSome(link.stream), "abc");
}

TEST_EACH_CALLER(read_line_strips_one_lf_or_crlf_and_nothing_else) {
  forEachLink(Direction::FromPeer, [&](io::Stream& stream, Peer& peer) {
    using namespace std::string_literals;
    peer.send("lf\ncrlf\r\n\n\r\nin\rside\ntwo\r\r\nn\0l\nunended"s);
    peer.close();
    for (const auto& line : {"lf"s, "crlf"s, ""s, ""s, "in\rside"s, "two\r"s, "n\0l"s, "unended"s}) {
      BOOST_CHECK_EQUAL(caller.readLine(stream), line);
    }
    BOOST_CHECK_EQUAL(caller.readLine(stream), "<end>");
    BOOST_CHECK_EQUAL(caller.readLine(stream), "<end>");
  });
}

TEST_EACH_CALLER(line_limit_leaves_out_the_ending_even_when_that_arrives_in_two_pieces) {
  Link link = unixLink();
  std::string line;
  link.peer.send("1234\n1234\r");
  BOOST_CHECK_EQUAL(caller.readLine(link.stream, 4), "1234");
  Background reader([&] { line = caller.readLine(link.stream, 4); });
  BOOST_CHECK(reader.isBlocked());
  link.peer.send("\n");
  BOOST_CHECK_EQUAL(reader.outcome(), "ok");
  BOOST_CHECK_EQUAL(line, "1234");
}

TEST_EACH_CALLER(line_past_its_limit_is_an_error_that_keeps_the_bytes) {
  for (const char* text : {"12345\n", "12345\r\n", "123456"}) {
    Link link = tcpLink();
    link.peer.send(text);
    CHECK_ERROR(caller.readLine(link.stream, 4), message_size, link.stream.peerAddress());
    BOOST_CHECK_EQUAL(caller.readSome(link.stream), text);
  }
}

TEST_EACH_CALLER(unended_last_line_obeys_the_limit) {
  Link link = unixLink();
  link.peer.send("12345");
  link.peer.close();
  CHECK_ERROR(caller.readLine(link.stream, 4), message_size, link.stream.peerAddress());
  BOOST_CHECK_EQUAL(caller.readLine(link.stream, SIZE_MAX), "12345");
}

TEST_EACH_CALLER(lines_and_bytes_of_any_length_can_be_mixed) {
  Link link = unixLink();
  const std::string text = pattern(300'000);
  Background sender([&] { link.peer.send(text + "\r\n" + text + "short\nrest"); });
  BOOST_CHECK(caller.readLine(link.stream, text.size()) == text);
  BOOST_CHECK(caller.readExact(link.stream, text.size()) == text);
  BOOST_CHECK_EQUAL(caller.readLine(link.stream), "short");
  BOOST_CHECK_EQUAL(caller.readExact(link.stream, 4), "rest");
}

TEST_EACH_CALLER(write_all_carries_on_after_short_writes) {
  forEachLink(Direction::ToPeer, [&](io::Stream& stream, Peer& peer) {
    const std::size_t first = caller.wait(stream.writeSome(flood()));
    BOOST_CHECK_GT(first, 0U);
    BOOST_REQUIRE_LT(first, flood().size());
    BOOST_CHECK_EQUAL(stream.bytesWritten(), first);
    std::string received;
    Background receiver([&] { received = peer.receive(flood().size()); });
    caller.wait(stream.writeAll(std::as_bytes(std::span(flood())).subspan(first)));
    caller.wait(stream.writeAll(""));
    BOOST_CHECK_EQUAL(receiver.outcome(), "ok");
    BOOST_CHECK(received == flood());
    BOOST_CHECK_EQUAL(stream.bytesWritten(), flood().size());
  });
}

TEST_EACH_CALLER(bytes_written_tells_how_far_an_interrupted_write_got) {
  forEachLink(Direction::ToPeer, [&](io::Stream& stream, Peer& peer) {
    Background writer([&] { caller.wait(stream.writeAll(flood())); });
    BOOST_CHECK_EQUAL(writer.interruptedOutcome(), "interrupted");
    const std::size_t written = stream.bytesWritten();
    stream.close();
    const std::string received = peer.receiveToEnd();
    BOOST_CHECK_GT(written, 0U);
    BOOST_CHECK_EQUAL(received.size(), written);
    BOOST_CHECK(flood().starts_with(received));
  });
}

TEST_EACH_CALLER(write_to_a_peer_that_does_not_read_times_out) {
  Link link = unixLink();
  CHECK_OUTCOME(caller.waitAtMost(link.stream.writeAll(flood()), 2ms), "timeout");
  BOOST_CHECK(flood().starts_with(link.peer.receive(link.stream.bytesWritten())));
  caller.wait(link.stream.writeAll("NEXT"));
  BOOST_CHECK_EQUAL(link.peer.receive(4), "NEXT");
}

TEST_EACH_CALLER(shutdown_write_ends_one_direction_only) {
  Link link = tcpLink();
  caller.wait(link.stream.writeAll("question"));
  link.stream.shutdownWrite();
  BOOST_CHECK_EQUAL(link.peer.receiveToEnd(), "question");
  link.peer.send("answer\n");
  BOOST_CHECK_EQUAL(caller.readLine(link.stream), "answer");
  CHECK_ERROR(caller.wait(link.stream.writeAll("more")), broken_pipe, link.stream.peerAddress());
}

TEST_EACH_CALLER(one_read_and_one_write_may_overlap_but_no_second_of_either) {
  Link link = unixLink();
  std::string line;
  Background reader([&] { line = caller.readLine(link.stream); });
  Background writer([&] { caller.wait(link.stream.writeAll(std::string_view(flood()).substr(0, 4 << 20))); });
  BOOST_CHECK(reader.isBlocked() && writer.isBlocked());
  CHECK_OUTCOME(link.stream.readLine(64).get(), "logic_error");
  CHECK_OUTCOME(link.stream.writeAll("second").get(), "logic_error");
  link.peer.send("line\n");
  BOOST_CHECK_EQUAL(reader.outcome(), "ok");
  BOOST_CHECK_EQUAL(line, "line");
  BOOST_CHECK(flood().starts_with(link.peer.receive(4 << 20)));
  BOOST_CHECK_EQUAL(writer.outcome(), "ok");
}

TEST_EACH_CALLER(reset_connection_is_an_error_that_names_the_peer) {
  Link link = tcpLink();
  const std::string address = "127.0.0.1:" + std::to_string(link.peer.localPort());
  Background resetter([&] {
    link.peer.receive(1);
    link.peer.reset();
  });
  caller.wait(link.stream.writeAll("?"));
  CHECK_ERROR(caller.readSome(link.stream), connection_reset, address);
  CHECK_ERROR(caller.wait(link.stream.writeAll("late")), broken_pipe, address);
}

TEST_EACH_CALLER(closing_a_stream_ends_its_pending_read_and_the_peer_sees_the_end) {
  for (const auto makeLink : {tcpLink, unixLink}) {
    Link link = makeLink();
    Background reader([&] { caller.readSome(link.stream); });
    BOOST_CHECK(reader.isBlocked());
    link.stream.close();
    BOOST_CHECK_EQUAL(reader.outcome(), "system_error");
    BOOST_CHECK_EQUAL(link.peer.receiveToEnd(), "");
    BOOST_CHECK_EQUAL(link.stream.nativeHandle(), -1);
    CHECK_OUTCOME(caller.readLine(link.stream), "system_error");
    CHECK_OUTCOME(caller.wait(link.stream.writeSome("late")), "system_error");
  }
}

TEST_EACH_CALLER(closing_a_stream_ends_its_pending_write) {
  forEachLink(Direction::ToPeer, [&](io::Stream& stream, Peer& peer) {
    Background writer([&] { caller.wait(stream.writeAll(flood())); });
    BOOST_CHECK(writer.isBlocked());
    stream.close();
    BOOST_CHECK_EQUAL(writer.outcome(), "system_error");
    BOOST_CHECK_EQUAL(peer.receiveToEnd().size(), stream.bytesWritten());
  });
}

TEST_EACH_CALLER(close_that_races_a_read_always_ends_it) {
  Jitter jitter;
  for (int round = 0; round < rounds(1000); ++round) {
    Link link = round % 2 == 0 ? unixLink() : pipeFromPeer();
    Background reader([&] { caller.readSome(link.stream); });
    jitter.pause(200us);
    link.stream.close();
    const Link heirToTheDescriptor = unixLink();
    heirToTheDescriptor.peer.send("not for the closed stream");
    BOOST_REQUIRE_EQUAL(reader.outcome(), "system_error");
  }
}

TEST_CASE(destroying_or_replacing_a_stream_closes_it) {
  Link destroyed = unixLink();
  Link replaced = unixLink();
  {
    const io::Stream owner = std::move(destroyed.stream);
  }
  replaced.stream = io::Stream();
  BOOST_CHECK_EQUAL(destroyed.peer.receiveToEnd(), "");
  BOOST_CHECK_EQUAL(replaced.peer.receiveToEnd(), "");
  CHECK_OUTCOME(replaced.stream.readLine(1).get(), "logic_error");
  CHECK_OUTCOME(replaced.stream.writeAll("text").get(), "logic_error");
}

TEST_CASE(adopt_takes_the_descriptor_and_refuses_a_bad_one) {
  const Link link = unixLink();
  const int descriptor = dup(link.peer.descriptor());
  const auto stream = io::Stream::adopt(descriptor);
  BOOST_CHECK_EQUAL(stream.nativeHandle(), descriptor);
  BOOST_CHECK_NE(fcntl(descriptor, F_GETFL) & O_NONBLOCK, 0);
  CHECK_ERROR(io::Stream::adopt(-1), bad_file_descriptor, "-1");
}

TEST_EACH_CALLER(interrupted_read_leaves_its_buffer_alone_afterwards) {
  forEachLink(Direction::FromPeer, [&](io::Stream& stream, Peer& peer) {
    std::string buffer = "....";
    Background reader([&] { caller.wait(stream.readSome(bytesOf(buffer))); });
    BOOST_CHECK_EQUAL(reader.interruptedOutcome(), "interrupted");
    peer.send("data");
    settle();
    BOOST_CHECK_EQUAL(buffer, "....");
    BOOST_CHECK_EQUAL(caller.readSome(stream), "data");
  });
}

TEST_EACH_CALLER(reads_that_end_early_keep_their_bytes_in_order) {
  forEachLink(Direction::FromPeer, [&](io::Stream& stream, Peer& peer) {
    std::string buffer(32, '.');
    peer.send("one ");
    CHECK_OUTCOME(caller.waitAtMost(stream.readExact(bytesOf(buffer)), 1ms), "timeout");
    peer.send("two ");
    CHECK_OUTCOME(caller.waitAtMost(stream.readLine(64), 1ms), "timeout");
    peer.send("three ");
    Background reader([&] { caller.readExact(stream, 32); });
    BOOST_CHECK_EQUAL(reader.interruptedOutcome(), "interrupted");
    peer.send("four\n");
    BOOST_CHECK_EQUAL(caller.readLine(stream), "one two three four");
  });
}

TEST_EACH_FORM(task_that_was_asked_to_stop_neither_reads_nor_writes) {
  Link link = unixLink();
  link.peer.send("first\nsecond\n");
  BOOST_CHECK_EQUAL(nextLine(link.stream).get(), "first");
  whileStopped([&] {
    CHECK_OUTCOME(waitOn(form, link.stream.readLine(64)), "interrupted");
    CHECK_OUTCOME(waitOn(form, link.stream.writeAll("unsent")), "interrupted");
    shield(link.stream.writeAll("shielded")).get();
  });
  BOOST_CHECK_EQUAL(nextLine(link.stream).get(), "second");
  link.stream.close();
  BOOST_CHECK_EQUAL(link.peer.receiveToEnd(), "shielded");
}

TEST_EACH_CALLER(zero_timeout_delivers_what_is_ready) {
  forEachLink(Direction::FromPeer, [&](io::Stream& stream, Peer& peer) {
    std::string buffer = "..";
    CHECK_OUTCOME(caller.waitAtMost(stream.readSome(bytesOf(buffer)), 0us), "timeout");
    peer.send("abline\ncd");
    waitReadable(stream);
    BOOST_CHECK_EQUAL(caller.waitAtMost(stream.readSome(bytesOf(buffer)), 0us), 2U);
    BOOST_CHECK_EQUAL(caller.waitAtMost(stream.readLine(64), 0us).value(), "line");
    caller.waitAtMost(stream.readExact(bytesOf(buffer)), -1us);
    BOOST_CHECK_EQUAL(buffer, "cd");
  });
  forEachLink(Direction::ToPeer, [&](io::Stream& stream, Peer& peer) {
    caller.waitAtMost(stream.writeAll("room"), 0us);
    BOOST_CHECK_EQUAL(peer.receive(4), "room");
  });
}

TEST_EACH_CALLER(read_that_loses_a_race_loses_no_byte) {
  std::array links{unixLink(), unixLink()};
  std::array<std::string, 2> buffers{"....", "...."};
  const auto race = [&] {
    return whenAny(links[0].stream.readSome(bytesOf(buffers[0])), links[1].stream.readLine(64));
  };
  for (int round = 0; round < rounds(1000); ++round) {
    Background sender([&] {
      links[round % 2].peer.send("abc\n");
      links[1 - round % 2].peer.send("abc\n");
    });
    const auto winner = caller.wait(race());
    const bool lineWon = winner.index() == 1;
    BOOST_REQUIRE_EQUAL(lineWon ? std::get<1>(winner).value() + '\n' : buffers[0], "abc\n");
    BOOST_REQUIRE_EQUAL(caller.readSome(links[lineWon ? 0 : 1].stream), "abc\n");
    buffers[0] = "....";
  }
}

TEST_EACH_CALLER(read_that_loses_a_race_does_not_turn_a_reset_into_a_clean_end) {
  Link ready = unixLink();
  Link broken = tcpLink();
  std::string buffer = "....";
  ready.peer.send("data");
  broken.peer.reset();
  waitReadable(broken.stream);
  const auto error = errorOf([&] {
    caller.wait(whenAny(ready.stream.readSome(bytesOf(buffer)), broken.stream.readLine(64)));
    caller.readLine(broken.stream);
  });
  checkError(error, std::errc::connection_reset, broken.stream.peerAddress(), __LINE__);
}

TEST_EACH_CALLER(loser_of_a_named_race_lets_the_next_read_begin) {
  Link ready = unixLink();
  Link idle = unixLink();
  std::string buffer = "....";
  ready.peer.send("data");
  auto race = whenAny(ready.stream.readSome(bytesOf(buffer)), idle.stream.readLine(64));
  const auto winner = caller.wait(std::move(race));
  BOOST_CHECK_EQUAL(winner.index(), 0U);
  idle.peer.send("line\n");
  CHECK_OUTCOME(caller.readLine(idle.stream), "ok");
}

// A cancellation that came late and hit the next read would end that one with an error.
TEST_EACH_CALLER(read_that_succeeds_as_its_time_runs_out_loses_no_byte) {
  Link link = unixLink();
  const std::string sent = pattern(rounds(5000));
  Background sender([&] {
    Jitter jitter;
    for (const char& byte : sent) {
      std::this_thread::sleep_for(1us);
      jitter.pause(200us);
      link.peer.send({&byte, 1});
    }
    link.peer.close();
  });
  std::string received;
  std::string buffer(8, '\0');
  for (int round = 0, got = -1; got != 0; ++round) {
    const auto outcome = outcomeOf([&] {
      got = static_cast<int>(caller.waitAtMost(link.stream.readSome(bytesOf(buffer)), round % 100 * 1us));
      received.append(buffer, 0, static_cast<std::size_t>(got));
    });
    BOOST_CHECK_MESSAGE(outcome == "ok" || outcome == "timeout", outcome);
  }
  BOOST_CHECK_EQUAL(received, sent);
}

TEST_CASE(stream_that_is_always_ready_does_not_keep_its_worker) {
  Link link = unixLink();
  bool othersRan = false;
  ThreadPoolExecutor pool({.corePoolSize = 1});
  const auto writer = [&]() -> Task<bool> {
    pool.execute([&] { othersRan = true; });
    for (int count = 0; count < 200; ++count) co_await link.stream.writeSome("y");
    co_return othersRan;
  };
  BOOST_CHECK(pool.submit(writer).get());
}

}  // namespace
}  // namespace coexec::test
