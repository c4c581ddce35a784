#!/usr/bin/env python3
"""Usage: load_with_wrk.py PROGRAM. Loads http-server on loopback, and expects no errors and flat memory."""

import re
import resource
import subprocess
import sys
import time
from pathlib import Path

from harness import LOOPBACK, PATIENCE, ServerTest, main, wait_until

CONNECTIONS = 10_000
DESCRIPTORS = CONNECTIONS + 1000
SECONDS = 8
SKIPPED = 77


class Load(ServerTest):
    def resident_kib(self):
        return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{self.server.pid}/status").read_text())[1])

    def test_many_connections(self):
        self.start("--max-connections", str(CONNECTIONS + 1))
        command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{SECONDS}s", "--timeout=4s", f"http://{LOOPBACK}:{self.port}/"]
        samples = []
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as wrk:
            for _ in range(SECONDS - 1):
                time.sleep(1)
                samples.append((self.descriptors(), self.resident_kib()))
            report = wrk.communicate(timeout=PATIENCE)[0]
        print(report, "Each second, descriptors and resident KiB:", *samples, sep="\n")

        self.assertEqual(wrk.returncode, 0)
        self.assertNotRegex(report, "Socket errors|Non-2xx")
        self.assertGreater(int(re.search(r"(\d+) requests in", report)[1]), 5 * CONNECTIONS)
        descriptors, memory = zip(*samples[len(samples) // 2 :])
        self.assertGreater(min(descriptors), CONNECTIONS)
        self.assertLess(max(memory), 1.05 * memory[0])
        wait_until(lambda: self.descriptors() <= descriptors[-1] - CONNECTIONS)


if __name__ == "__main__":
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if hard_limit < DESCRIPTORS:
        print(f"This needs {DESCRIPTORS} descriptors, and the hard limit is {hard_limit}.")
        sys.exit(SKIPPED)
    resource.setrlimit(resource.RLIMIT_NOFILE, (DESCRIPTORS, hard_limit))
    main()
