#!/usr/bin/env python3
"""Usage: talk_to_python.py SERVER CLIENT. Checks each against a peer made of plain sockets, and the two together."""

import contextlib
import socket
import struct
import subprocess
import unittest

from harness import LOOPBACK, PATIENCE, PROGRAMS, ServerTest, main, run, wait_until

FOR_EVER = str(1000 * 3600)


def frame(number, text):
    return b"%d %d\n%s" % (number, len(text), text)


def receive(reader):
    number, size = map(int, reader.readline().split())
    return number, reader.read(size)


def client_command(mode, port, timeout, calls):
    return [PROGRAMS[1], mode, LOOPBACK, str(port), timeout, *calls]


class PythonClient(ServerTest):
    def setUp(self):
        self.start()
        self.peer, self.reader = self.connect()

    def call(self, text):
        self.peer.sendall(frame(7, text))
        number, reply = receive(self.reader)
        self.assertEqual(number, 7)
        return reply

    def test_methods(self):
        for below, count in [(0, 0), (2, 0), (3, 1), (100, 25), (100_000, 9592)]:
            self.assertEqual(self.call(b"primes %d" % below), b"ok %d" % count)
        for text in [b"", b"two\r\nlines \0\xff", b"x" * 65530]:
            self.assertEqual(self.call(b"echo " + text), b"ok " + text)
        self.assertEqual(self.call(b"sleep 1"), b"ok slept")

    def test_bad_call_fails_alone(self):
        self.assertEqual(self.call(b"dance"), b"error there is no method dance")
        for text in [b"", b"primes -1", b"primes 4294967296", b"sleep 1s", b"x" * 65535]:
            self.assertRegex(self.call(text), b"^error ")
        self.assertEqual(self.call(b"echo on"), b"ok on")

    def test_slow_calls_hold_up_neither_others_nor_the_stop(self):
        self.peer.sendall(frame(1, b"sleep " + FOR_EVER.encode()) + frame(2, b"primes 4000000000") * 64)
        self.assertEqual(self.call(b"echo overtakes"), b"ok overtakes")
        self.assertEqual(self.stop(), "")
        self.assertEqual(self.reader.read(), b"")

    def test_more_calls_than_may_run_are_all_answered_after_a_half_close(self):
        self.peer.sendall(b"".join(frame(n, b"sleep 20" if n % 2 else b"echo %d" % n) for n in range(1000)))
        self.peer.shutdown(socket.SHUT_WR)
        replies = dict(receive(self.reader) for _ in range(1000))
        self.assertEqual(replies, {n: b"ok slept" if n % 2 else b"ok %d" % n for n in range(1000)})
        self.assertEqual(self.reader.read(), b"")

    def test_broken_framing_ends_only_that_connection(self):
        broken = [b"hello\n", b"1 65536\n", b"1" * 100, b"1 10\necho cut"]
        for data in broken:
            peer, reader = self.connect()
            peer.sendall(data)
            peer.shutdown(socket.SHUT_WR)
            with contextlib.suppress(ConnectionResetError):
                self.assertEqual(reader.read(), b"")
        self.assertEqual(self.call(b"echo on"), b"ok on")
        wait_until(lambda: self.stderr().count("\n") == len(broken))
        self.assertIn("65536 is not a number from 0 to 65535", self.stop())

    def test_our_client_gets_the_same_by_blocking_and_awaiting(self):
        for mode in ["get", "await"]:
            result = run(*client_command(mode, self.port, FOR_EVER, ["sleep 20", "primes 1000", "dance", "echo a b"]))
            self.assertEqual((result.returncode, result.stderr), (1, b""))
            self.assertRegex(result.stdout, rb"^slept\n168\nfailed: .*there is no method dance\na b\n$")


class PythonServer(unittest.TestCase):
    def accept(self, mode, calls, timeout=FOR_EVER):
        with socket.create_server((LOOPBACK, 0)) as listener:
            listener.settimeout(PATIENCE)
            command = client_command(mode, listener.getsockname()[1], timeout, calls)
            self.client = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
            self.addCleanup(self.client.kill)
            self.peer, _ = listener.accept()
        self.peer.settimeout(PATIENCE)
        self.reader = self.peer.makefile("rb")
        self.addCleanup(self.hang_up)

    def hang_up(self):
        self.reader.close()
        self.peer.close()

    def assert_printed(self, status, patterns):
        output, errors = self.client.communicate(timeout=PATIENCE)
        self.assertEqual((self.client.returncode, errors, output.count("\n")), (status, "", len(patterns)), output)
        for line, pattern in zip(output.splitlines(), patterns):
            self.assertRegex(line, f"^{pattern}$")

    def test_replies_in_reverse_order_find_their_calls(self):
        self.accept("await", [f"call {n}" for n in range(1000)])
        for number, text in reversed([receive(self.reader) for _ in range(1000)]):
            self.peer.sendall(frame(number, b"ok " + text.upper()))
        self.assert_printed(0, [f"CALL {n}" for n in range(1000)])

    def test_reply_after_the_deadline_is_not_taken_for_the_next(self):
        self.accept("get", ["slow", "prompt"], timeout="2000")
        (slow, _), (prompt, _) = receive(self.reader), receive(self.reader)
        self.peer.sendall(frame(slow, b"ok late") + frame(prompt, b"ok in time"))
        self.assert_printed(1, ["failed: .*timed out", "in time"])

    def test_awaited_deadline_fails_only_the_unanswered_call(self):
        self.accept("await", ["slow", "prompt"], timeout="2000")
        numbers = {text: number for number, text in [receive(self.reader), receive(self.reader)]}
        self.peer.sendall(frame(numbers[b"prompt"], b"ok in time"))
        self.assert_printed(1, ["failed: .*timed out", "in time"])

    def test_lost_connection_fails_every_pending_call(self):
        endings = {
            "closed the connection": lambda: None,
            "reset by peer": lambda: self.peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)),
            "not a number": lambda: self.peer.sendall(b"nonsense\n"),
            LOOPBACK: lambda: self.peer.sendall(frame(1, b"ok cut short")[:-1]),
        }
        for reason, ending in endings.items():
            with self.subTest(reason):
                self.accept("await", ["call"] * 50)
                for _ in range(50):
                    receive(self.reader)
                ending()
                self.hang_up()
                self.assert_printed(1, [f"failed: .*{reason}.*"] * 50)

    def test_calls_after_the_loss_fail_too(self):
        self.accept("get", ["first", "second", "third"])
        self.peer.sendall(frame(receive(self.reader)[0], b"ok fine"))
        receive(self.reader)
        self.hang_up()
        self.assert_printed(1, ["fine"] + ["failed: .*closed the connection"] * 2)

    def test_refused_connection_is_named(self):
        with socket.socket() as not_listening:
            not_listening.bind((LOOPBACK, 0))
            port = not_listening.getsockname()[1]
            result = run(*client_command("get", port, FOR_EVER, ["call"]), text=True)
        self.assertEqual(result.returncode, 2)
        self.assertIn(f"{LOOPBACK}:{port}: Connection refused", result.stderr)


if __name__ == "__main__":
    main()
