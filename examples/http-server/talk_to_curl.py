#!/usr/bin/env python3
"""Usage: talk_to_curl.py PROGRAM. Checks http-server with curl, and with plain sockets for what curl will not send."""

import http.client
import os
import random
import select
import signal
import socket
import time
import unittest
from pathlib import Path

from harness import LOOPBACK, PATIENCE, PROGRAMS, ServerTest, main, run, wait_until

HELLO = b"Hello from coexec\n"
GET = b"GET / HTTP/1.1\r\nHost: test\r\n\r\n"


def post(body, headers=b""):
    return b"POST /echo HTTP/1.1\r\nHost: test\r\n%sContent-Length: %d\r\n\r\n%s" % (headers, len(body), body)


def receive(reader):
    """Returns a response's status, Connection header and body."""
    status = int(reader.readline().split()[1])
    headers = http.client.parse_headers(reader)
    return status, headers["Connection"], reader.read(int(headers.get("Content-Length", 0)))


class WithCurl(ServerTest):
    def setUp(self):
        self.start()
        self.url = f"http://{LOOPBACK}:{self.port}"

    def curl(self, *arguments, body=None):
        result = run("curl", "--disable", "--silent", "--show-error", "--noproxy", "*", *arguments, input=body)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout

    def status(self, *arguments, body=None):
        return int(self.curl("--write-out", "%{http_code}", *arguments, body=body)[-3:])

    def test_routes(self):
        self.assertEqual(self.curl(self.url + "/?query"), HELLO)
        self.assertEqual(self.status(self.url + "/absent"), 404)
        self.assertEqual(self.status(self.url + "/echo"), 405)
        self.assertEqual(self.status("--request", "DELETE", self.url), 405)

    def test_metrics_count_the_work_of_the_pool(self):
        self.assertEqual(self.curl("--data", "hello", self.url + "/sort"), b"ehllo")
        wait_until(lambda: b'coexec_pool_completed_tasks_total{pool="sort"} 1\n' in self.curl(self.url + "/metrics"))
        result = run("promtool", "check", "metrics", input=self.curl(self.url + "/metrics"))
        self.assertEqual(result.returncode, 0, result.stderr)

    def test_connection_is_kept_unless_the_client_says_otherwise(self):
        for options, connects in [
            ([], b"100"),
            (["--header", "Connection: close"], b"111"),
            (["--http1.0"], b"111"),
            (["--http1.0", "--header", "Connection: keep-alive"], b"100"),
        ]:
            output = self.curl(*options, "--write-out", "%{num_connects}", *[self.url] * 3)
            self.assertEqual(output.replace(HELLO, b""), connects, options)

    def test_largest_body_comes_back_however_it_is_sent(self):
        body = random.Random(1).randbytes(1 << 20)
        for header in ["Expect:", "Expect: 100-continue", "Transfer-Encoding: chunked"]:
            options = ["--header", header, "--expect100-timeout", "3600", "--data-binary", "@-"]
            self.assertTrue(self.curl(*options, self.url + "/echo", body=body) == body, header)

    def test_oversized_requests_are_refused(self):
        self.assertEqual(self.status("--header", "Long: " + "x" * 9000, self.url), 431)
        for header in ["Expect:", "Transfer-Encoding: chunked"]:
            options = ["--header", header, "--data-binary", "@-"]
            self.assertEqual(self.status(*options, self.url + "/echo", body=bytes(2**20 + 1)), 413)


class WithSockets(ServerTest):
    def assert_served(self, peer, reader):
        peer.sendall(GET)
        self.assertEqual(receive(reader), (200, "keep-alive", HELLO))

    def listening_addresses(self):
        rows = [row.split() for row in Path("/proc/net/tcp").read_text().splitlines()]
        ours = [row[1].split(":")[0] for row in rows if row[3] == "0A" and row[1].endswith(f":{self.port:04X}")]
        return [socket.inet_ntoa(socket.htonl(int(address, 16)).to_bytes(4, "big")) for address in ours]

    def test_listens_only_on_loopback(self):
        self.start()
        self.assertEqual(self.listening_addresses(), [LOOPBACK])

    def test_pipelined_requests_are_answered_in_order(self):
        self.start()
        peer, reader = self.connect()
        bodies = [b"%d" % number * number for number in range(100)]
        peer.sendall(b"".join(map(post, bodies)) + GET.replace(b"GET", b"HEAD"))
        peer.shutdown(socket.SHUT_WR)
        self.assertEqual([receive(reader)[2] for _ in bodies], bodies)
        self.assertRegex(reader.read(), rb"(?s)^HTTP/1.1 200 .*Content-Length: 18\r\n.*\r\n\r\n\Z")

    def test_request_may_come_a_byte_at_a_time(self):
        self.start()
        peer, reader = self.connect()
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in post(b"slowly"):
            peer.sendall(bytes([byte]))
            time.sleep(0.001)
        self.assertEqual(receive(reader), (200, "keep-alive", b"slowly"))

    def test_bad_request_is_answered_and_ends_the_connection(self):
        self.start()
        chunked = b"POST /echo HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
        for request, status in [
            (b"not http\r\n\r\n" + GET, 400),
            (post(b"cut short")[:-1], 400),
            (post(b"two sizes", b"Content-Length: 1\r\n"), 400),
            (post(b"", b"Many: fields\r\n" * 1000), 431),
            (chunked + b"1;" + b"x" * 2**21, 413),
        ]:
            peer, reader = self.connect()
            peer.sendall(request)
            peer.shutdown(socket.SHUT_WR)
            self.assertEqual((receive(reader)[:2], reader.read()), ((status, "close"), b""), request[:60])

    def test_idle_connection_is_closed(self):
        self.start("--timeout-ms", "300")
        started = time.monotonic()
        _, reader = self.connect()
        self.assertEqual(reader.read(), b"")
        self.assertGreaterEqual(time.monotonic() - started, 0.3)

    def test_trickling_does_not_extend_the_timeout(self):
        self.start("--timeout-ms", "1000")
        peer, reader = self.connect()
        peer.sendall(b"GET /")
        wait_until(lambda: peer.sendall(b"x") or select.select([peer], [], [], 0)[0])
        self.assertEqual(receive(reader)[:2], (408, "close"))

    def test_client_that_never_reads_is_dropped(self):
        self.start("--timeout-ms", "1000")
        peer, _ = self.connect()
        with self.assertRaises(ConnectionError):
            for _ in range(1000):
                peer.sendall(post(bytes(1 << 18)))

    def test_client_past_the_limit_waits_for_a_place(self):
        self.start("--max-connections", "2")
        first, second, (third, reader) = self.connect(), self.connect(), self.connect()
        third.sendall(GET)
        self.assert_served(*first)
        self.assert_served(*second)
        self.assertEqual(select.select([third], [], [], 0.3)[0], [])
        first[0].shutdown(socket.SHUT_WR)
        self.assertEqual(receive(reader), (200, "keep-alive", HELLO))

    @unittest.skipIf("undefined" in os.getenv("SANITIZERS", ""), "UBSan's vptr check fails unless it can open a pipe")
    def test_server_outlives_a_shortage_of_descriptors(self):
        self.start()
        self.assert_served(*self.connect())
        self.limit_descriptors(self.descriptors() + 5)
        clients = [self.connect() for _ in range(20)]
        wait_until(lambda: "Too many open files" in self.stderr())
        for peer, reader in clients:
            self.assert_served(peer, reader)
            peer.shutdown(socket.SHUT_WR)
        self.stop()

    def test_signal_closes_idle_connections_and_finishes_begun_requests(self):
        for number in [signal.SIGTERM, signal.SIGINT]:
            with self.subTest(number):
                self.start("--timeout-ms", str(PATIENCE * 10_000))
                idle, (busy, reader) = self.connect(), self.connect()
                self.assert_served(*idle)
                busy.sendall(post(b"body", b"Expect: 100-continue\r\n")[:-4])
                self.assertEqual(receive(reader)[0], 100)

                self.server.send_signal(number)
                self.assertEqual(idle[1].read(), b"")
                wait_until(lambda: not self.listening_addresses())
                busy.sendall(b"body")
                self.assertEqual((receive(reader), reader.read()), ((200, "close", b"body"), b""))
                busy.shutdown(socket.SHUT_WR)
                self.assertEqual(self.wait_for_exit(), "")
                self.doCleanups()

    def test_bad_options_and_a_taken_port_are_explained(self):
        self.start()
        for options, status, message in [
            (["--port", str(self.port)], 1, f"{self.port}: Address already in use"),
            (["--port", "65536"], 2, "65536 is not a number from 0 to 65535"),
            (["--max-connections", "0"], 2, "0 is not a number from 1"),
            (["--port"], 2, "--port needs a value"),
            (["--help"], 2, "Usage:"),
        ]:
            result = run(PROGRAMS[0], *options, text=True)
            self.assertEqual(result.returncode, status)
            self.assertIn(message, result.stderr)


if __name__ == "__main__":
    main()
