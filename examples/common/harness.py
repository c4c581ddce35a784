"""What the examples' test scripts share. A script's arguments are the programs to test."""

import os
import resource
import socket
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

PROGRAMS = [Path(argument).resolve() for argument in sys.argv[1:]]
LOOPBACK = "127.0.0.1"
PATIENCE = 30  # Seconds after which a wait counts as a hang.

# Root reads anything, whatever its mode, until it gives up these two capabilities.
OVERRIDES = "-dac_override,-dac_read_search"
OBEYING_MODES = ["setpriv", f"--bounding-set={OVERRIDES}", f"--inh-caps={OVERRIDES}"] if os.geteuid() == 0 else []


def run(*command, **settings):
    return subprocess.run([*OBEYING_MODES, *command], capture_output=True, timeout=100, check=False, **settings)


def main():
    unittest.main(argv=sys.argv[:1])


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("the condition never came true")
        time.sleep(0.01)


class TreeTest(unittest.TestCase):
    """Gives each test an empty folder to fill."""

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.root = Path(folder.name)
        self.readable = []

    def add(self, name, content):
        path = self.root / os.fsdecode(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        self.readable.append(path)
        return path

    def add_odd_names(self):
        escaped = ["new\nline", "carriage\rreturn", "back\\slash", "all\\n\n\r/three"]
        plain = ["with space ", "tab\t", "-", "-dash", "*star", ".hidden", "naïve/日本語", b"\xff\xfe", "d/" * 50 + "deep"]
        for name in escaped + plain:
            self.add(name, b"some text\n")

    def add_links_and_a_pipe(self):
        target = self.add("folder/file", b"seen once\n")
        (self.root / "to-file").symlink_to(target)
        (self.root / "to-folder").symlink_to(target.parent)
        (self.root / "folder/loop").symlink_to(self.root)
        (self.root / "dangling").symlink_to("nowhere")
        os.mkfifo(self.root / "pipe")

    def add_locked_file_and_folder(self):
        """Puts them among readable files, and returns their paths."""
        secrets = [self.add("locked-file", b"secret\n"), self.add("locked-folder/file", b"secret\n")]
        del self.readable[-2:]
        for name in ["a", "m/n", "z"]:
            self.add(name, b"open to all\n")
        locked = [secrets[0], secrets[1].parent]
        for path in locked:
            path.chmod(0)
        for secret in secrets:
            self.assertNotEqual(run("cat", secret).returncode, 0, f"{secret} is still readable")
        return locked


class ServerTest(unittest.TestCase):
    """Runs the first program as a server. Unless a test stops it, it must at last stop cleanly and silently."""

    def start(self, *options):
        self.errors = tempfile.TemporaryFile()
        self.addCleanup(self.errors.close)
        self.server = subprocess.Popen([PROGRAMS[0], *options], stdout=subprocess.PIPE, stderr=self.errors)
        self.addCleanup(self.reap)
        self.stopped = False
        self.port = int(self.server.stdout.readline().split()[-1])

    def reap(self):
        with self.server:
            try:
                if not self.stopped:
                    self.assertEqual(self.stop(), "")
            finally:
                self.server.kill()

    def stop(self):
        self.server.terminate()
        return self.wait_for_exit()

    def wait_for_exit(self):
        self.stopped = True
        self.assertEqual(self.server.wait(PATIENCE), 0, self.stderr())
        return self.stderr()

    def stderr(self):
        return os.pread(self.errors.fileno(), 1 << 16, 0).decode()

    def descriptors(self):
        return len(os.listdir(f"/proc/{self.server.pid}/fd"))

    def limit_descriptors(self, count):
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.prlimit(self.server.pid, resource.RLIMIT_NOFILE, (count, hard))

    def connect(self):
        """Returns a socket, and a buffered reader of it."""
        peer = socket.create_connection((LOOPBACK, self.port), timeout=PATIENCE)
        reader = peer.makefile("rb")
        self.addCleanup(peer.close)
        self.addCleanup(reader.close)
        return peer, reader
