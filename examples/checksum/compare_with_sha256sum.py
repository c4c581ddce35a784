#!/usr/bin/env python3
"""Usage: compare_with_sha256sum.py PROGRAM. Checks checksum against sha256sum on generated trees."""

import os
import random

from harness import PROGRAMS, TreeTest, main, run


class Checksum(TreeTest):
    def assert_same_output(self, *folder, status=0, prefix=()):
        ours = run(*prefix, PROGRAMS[0], *folder, cwd=self.root)
        theirs = run("find", *folder, "-type", "f", "-exec", "sha256sum", "{}", "+", cwd=self.root)
        self.assertEqual((ours.returncode, theirs.returncode), (status, status), ours.stderr)
        self.assertEqual(ours.stdout, theirs.stdout)
        self.assertEqual(ours.stdout.count(b"\n"), len(self.readable))
        return os.fsdecode(ours.stderr)

    def test_empty_directory_prints_nothing(self):
        self.assert_same_output()

    def test_sizes_around_the_buffer(self):
        for size in [0, 1, 64, 2**17 - 1, 2**17, 2**17 + 1, 20_000_000]:
            self.add(str(size), random.Random(size).randbytes(size))
        self.assert_same_output()

    def test_odd_names_under_each_spelling_of_the_folder(self):
        self.add_odd_names()
        for folder in [".", "./", self.root, f"{self.root}/"]:
            self.assert_same_output(folder)

    def test_many_files_need_few_descriptors(self):
        for number in range(2000):
            self.add(f"{number % 7}/{number}", b"%d" % number)
        self.assert_same_output(prefix=["prlimit", "--nofile=64"])

    def test_links_and_pipes_are_passed_over(self):
        self.add_links_and_a_pipe()
        self.assert_same_output()

    def test_unreadable_file_and_folder_are_reported_and_the_rest_hashed(self):
        locked = self.add_locked_file_and_folder()
        errors = self.assert_same_output(self.root, status=1)
        for path in locked:
            self.assertEqual(errors.count(f"{path}: Permission denied"), 1, errors)

    def test_missing_directory_is_named(self):
        self.assertIn("absent: No such file or directory", self.assert_same_output("absent", status=1))

    def test_full_disk_is_an_error(self):
        self.add("file", b"")
        result = run("sh", "-c", '"$0" >/dev/full', PROGRAMS[0], cwd=self.root)
        self.assertEqual((result.returncode, result.stderr), (1, b"checksum: cannot write the output\n"))


if __name__ == "__main__":
    main()
