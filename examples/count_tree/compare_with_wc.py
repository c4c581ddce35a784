#!/usr/bin/env python3
"""Usage: compare_with_wc.py PROGRAM. Checks count_tree against wc on generated trees."""

import os
import random

from harness import PROGRAMS, TreeTest, main, run


class CountTree(TreeTest):
    def expected_totals(self):
        lines, size = run("wc", "-lc", os.devnull, *self.readable).stdout.splitlines()[-1].split()[:2]
        # wc's idea of a word in binary data varies with its version and locale.
        words = sum(len(path.read_bytes().split()) for path in self.readable)
        return [len(self.readable), int(lines), words, int(size)]

    def assert_totals(self, status=0, root=None):
        result = run(PROGRAMS[0], root or self.root)
        errors = os.fsdecode(result.stderr)
        self.assertEqual(result.returncode, status, errors)
        rows = [row.split() for row in result.stdout.decode().splitlines()[1:]]
        totals = {row[0]: [int(cell) for cell in row[1:]] for row in rows}
        self.assertEqual(totals, dict.fromkeys(["get()", "co_await"], self.expected_totals()))
        return errors

    def test_empty_directory_counts_nothing(self):
        self.assert_totals()

    def test_awkward_contents(self):
        self.add("empty", b"")
        self.add("no-final-newline", b"one two\nthree")
        self.add("crlf", b"one two\r\n\r\nthree\r\n")
        self.add("only-spaces", b" \t\v\f\r\n ")
        self.add("binary", random.Random(1).randbytes(200_000))
        self.add("exactly-one-buffer", b"x" * 65536)
        self.add("large", b"words straddle buffers\n" * 400_000)
        self.assert_totals()

    def test_odd_names(self):
        self.add_odd_names()
        self.assert_totals()

    def test_more_files_than_may_be_pending(self):
        for number in range(3000):
            self.add(f"{number % 7}/{number}", b"a line\n" * (number % 5))
        self.assert_totals()

    def test_links_and_pipes_are_passed_over(self):
        self.add_links_and_a_pipe()
        self.assert_totals()
        self.assert_totals(root=self.root / "to-folder")

    def test_unreadable_file_and_folder_are_reported_and_the_rest_counted(self):
        locked = self.add_locked_file_and_folder()
        errors = self.assert_totals(status=1)
        for path in locked:
            self.assertEqual(errors.count(f"{path}: Permission denied"), 1, errors)

    def test_bad_directory_is_named_with_the_reason(self):
        file = self.add("file", b"")
        for path, reason in [(self.root / "absent", "No such file or directory"), (file, "Not a directory")]:
            result = run(PROGRAMS[0], path)
            self.assertEqual((result.returncode, result.stdout), (2, b""))
            self.assertIn(f"'{path}': {reason}", result.stderr.decode())


if __name__ == "__main__":
    main()
